"""Compiled functions on plain arrays.

Kernels are serial and release the GIL; `parallel` spreads them over fixed blocks of rows. A kernel calls
only those of its own file and of `primitives`, because numba's cache notices no change in any other.
"""
