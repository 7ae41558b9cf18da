"""Meters: weighted means, throughput and progress for a loop."""
