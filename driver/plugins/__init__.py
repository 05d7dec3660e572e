"""Finding users' operators, loading them, and shipping them to workers."""
