"""Compiled functions on plain arrays.

Kernels are serial and release the GIL; `parallel` spreads them over fixed blocks of rows. A kernel calls
only those of its own file and of `primitives`, because numba's cache notices no change in any other.
That goes for imported constants too: after changing one, delete `__pycache__` here.

Sum into a local variable, never into an array's element: such a loop is compiled twice, with two orders of
addition, and the addresses of the arrays choose between them.
"""
