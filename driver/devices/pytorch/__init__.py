"""Calling a Python function with PyTorch tensors: on a GPU, on the emulator, or with no device at all.

Only `call` and `rehearsals` are for the driver. The other modules import PyTorch, and run in processes of their own.
"""
