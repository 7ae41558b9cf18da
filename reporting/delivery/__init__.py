"""Takes a journal's entries to the hooks.

The `dispatcher` gives each hook a `follower`, and one of the `drivers` to run that: on the loop's thread, on one of its
own, or in the `companion` process. At each turn the follower's `feed` reads the journal, asks the hook's `position`
what is due, and hands that over through the `caller`, which classifies the hook's errors.
"""
