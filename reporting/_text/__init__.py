"""What the library says: warnings, made safe for a terminal and rid of secrets."""
