"""The MongoDB store, in xpctl's layout. Importing its modules loads pymongo."""
