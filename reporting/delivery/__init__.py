"""Takes a journal's entries to the hooks: a follower for each, on a thread of its own or inline."""
