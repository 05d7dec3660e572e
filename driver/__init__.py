"""Verify and time HIP GPU kernels. The command line is the public interface; the submodules are private."""

__version__ = "0.1.0"
