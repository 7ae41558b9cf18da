"""Turns what a program hands over, metrics and configs, into plain data."""
