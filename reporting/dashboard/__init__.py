"""The pages about runs: live from `reporting ui`, or with their data in the one file of a report."""
