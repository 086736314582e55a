"""Numerical building blocks that two or more folders share: compilation, threads, SIMD and array products."""
