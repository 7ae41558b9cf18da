"""What a Reporter does behind its calls: setting a run up, writing to it, and ending it."""
