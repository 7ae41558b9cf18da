"""A run's copy in an object store, which can only put, get, list and delete whole objects.

At `URL/runs/<name>/`, `journal/` has the journal in pieces, `media/` the media, `files/` the attempts' files, and
`manifests/` says which of those make up the run. Every writer puts its objects under names of its own, and may only
extend the journal that it found. So no writer can change another's history, and no store has to offer a lock.
"""
