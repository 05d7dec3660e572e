"""HIP sources: one folder for each operator, and `include` for the portability headers and the emulator."""
