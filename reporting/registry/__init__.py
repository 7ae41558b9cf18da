"""Finds plugins by name, and gives every shape of plugin one interface."""
