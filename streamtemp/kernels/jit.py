"""How every kernel is compiled and cached."""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# These two let sums vectorise. Full fastmath would make the bits depend on more than the input.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk if any cache folder is writable."""
    # numba notices changes to a kernel's own file only. It files the cache under this name.
    function.__qualname__ += f"_{_imported(Path(function.__code__.co_filename)):08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A small step of a kernel, compiled into its callers. It can neither make nor return an array.

    In return it counts no references to its arguments, which would cost more than most such steps.
    """
    return cast(Function, numba.njit(**_OPTIONS, forceinline=True, _nrt=False)(function))


@cache
def _imported(file: Path) -> int:
    """A checksum of the files in this folder that a file imports from, directly or not."""
    checksum = 0
    for name in re.findall(r"^from streamtemp\.kernels\.(\w+) import", file.read_text("utf-8"), re.MULTILINE):
        other = Path(__file__).with_name(f"{name}.py")
        checksum = zlib.crc32(other.read_bytes(), checksum ^ _imported(other))
    return checksum
