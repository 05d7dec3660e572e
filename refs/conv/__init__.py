"""Convolution and its two gradients: the sums, their blocks, and their error bound.

A transposed convolution is the data gradient of a plain one, so it needs no mathematics of its own.
"""
