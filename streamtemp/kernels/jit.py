"""How every kernel is compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_PRIMITIVES = f"{zlib.crc32(Path(__file__).with_name('primitives.py').read_bytes()):08x}"
# These two let sums vectorise. Full fastmath would make the bits depend on more than the input.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk if any cache folder is writable."""
    # The cache is filed under this name, so a change to the primitives retires it.
    function.__qualname__ += f"_{_PRIMITIVES}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A small step of a kernel, compiled into its callers."""
    return cast(Function, numba.njit(**_OPTIONS, forceinline=True)(function))
