"""Compiles kernels with numba, and caches them on disk.

A kernel is a serial function on plain arrays that releases the GIL. `threads` spreads kernels over fixed blocks
of rows, so the number of threads never changes a result.

In a kernel, sum into a local variable and never into an array's element. LLVM compiles the latter loop twice,
with two orders of addition, and the arrays' addresses then decide which one runs.
"""

import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# These two flags let sums vectorise. Full fastmath would make the bits depend on more than the input.
_OPTIONS = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_CONSTANTS = int | float | np.generic | np.dtype


def kernel(function: Function) -> Function:
    """Compile a function on first use, and keep the result on disk if any cache folder is writable."""
    # numba notices changes to a kernel's own file only, but it files the cache under this name.
    function.__qualname__ += f"_{_checksum(function.__module__):08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def subkernel(function: Function, **options: bool) -> Function:
    """Compile a function that only kernels call. Python cannot: the wrapper for that would take long to compile."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, **options)(function))


def inline(function: Function) -> Function:
    """Compile a small `subkernel` into its callers. It cannot allocate or return an array.

    In return it counts no references to its arguments, which would cost more than most such functions do.
    """
    return subkernel(function, forceinline=True, _nrt=False)


@cache
def _checksum(module: str) -> int:
    """A checksum of all that a module's kernels can compile in, however it was imported."""
    imported = tuple(vars(sys.modules[module]).values())
    return zlib.crc32(b"".join(_ingredients(imported, set())), zlib.crc32(Path(__file__).read_bytes()))


def _ingredients(value: Any, visited: set[ModuleType]) -> Iterator[bytes]:
    """The bytes of a constant, or else the source of the module that a compiled function comes from."""
    if isinstance(value, _CONSTANTS | np.ndarray):
        yield value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item, visited)
    elif type(value).__module__.startswith("numba.core") and hasattr(value, "__wrapped__"):
        yield from _ingredients(sys.modules[value.__wrapped__.__module__], visited)
    elif isinstance(value, ModuleType) and value.__name__.startswith("streamtemp") and value not in visited:
        visited.add(value)
        yield Path(value.__file__ or "").read_bytes()
        for item in list(vars(value).values()):
            yield from _ingredients(item, visited)
