"""From flags and files to the active hooks and their typed options."""
