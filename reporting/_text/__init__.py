"""Warnings, terminal layout and tables, and the masking of secrets."""
