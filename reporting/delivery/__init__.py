"""Takes a journal's entries to the hooks.

The `dispatcher` has a `follower` for each hook, which reads the journal and calls the hook with what its `position`
says is due. A driver runs each follower: on the loop's thread, on one of its own, or in the `companion` process.
"""
