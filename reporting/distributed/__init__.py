"""Which process is rank 0, and sums over ranks."""
