"""Many runs at once: finding, choosing, grouping and comparing them."""
