"""Looking at stored runs: what `reporting runs`, `show` and `export` read and draw."""
