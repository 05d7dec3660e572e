"""One thin click command for each file."""
