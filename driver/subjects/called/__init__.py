"""What launchers and Python functions share. Both are understood by calling them with no device."""
