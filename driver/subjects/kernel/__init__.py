"""A kernel whose header says how to launch it."""
