"""Run folders: making them, holding them for one writer, and reading them."""
