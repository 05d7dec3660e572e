"""The back end that needs no GPU: the host's compiler, and the emulator's process."""
