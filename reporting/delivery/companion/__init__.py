"""The one process in which a run's `own_process` hooks run. It reads the journal's file itself.

In the job, `supervisor` keeps it alive, and a `driver` stands for each of its hooks. In the companion, `main` runs a
`host`, which drives the same followers on the same threads as the job would. `messages` is what passes between them.
"""
