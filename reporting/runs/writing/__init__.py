"""A run in the hands of the job that writes it, from claiming its folder to saying how it ended."""
