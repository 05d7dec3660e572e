"""Running PTX on the emulator. kernels/include/hipdriver/ptx/ has the C++ that the translation calls."""
