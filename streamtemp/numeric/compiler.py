"""numba's compiler, without the work that kernels do not need.

numba optimises every function and makes machine code of it, and then does both again inside each of its callers.
Here that is done once, for the kernel that Python calls. Its callees, numba's own among them, are only simplified,
and stay LLVM code until they are linked into it. This file and `shortcuts` rely on numba's internals.
"""

import gc
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from filelock import FileLock
from numba import types
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.untyped_passes import IRProcessing

from streamtemp.numeric.shortcuts import TakeShortcuts

_PATIENCE = 120  # Seconds to wait for another process to compile a kernel.


def _defining(names: Iterable[str]) -> Any:
    """An LLVM module with a null pointer under each name."""
    return llvm.parse_assembly("".join(f'@"{name}" = common global ptr null\n' for name in names))


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """One function's LLVM code."""

    def _optimize_functions(self, module: Any) -> None:
        """Loops vectorise only if they have been simplified once before. A wrapper has none."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not (function.is_declaration or module.name in ("wrapper", "cfunc_wrapper")):
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def serialize_using_object_code(self) -> Any:
        """Nothing links to a cached kernel. In place of its LLVM code, which is slow to read, go its symbols alone."""
        module = self._final_module
        names = [own.name for own in (*module.functions, *module.global_variables) if not own.is_declaration]
        return self.name, "object", (self._get_compiled_object(), _defining(names).as_bitcode())

    def finalize(self) -> None:
        """Make machine code only if the function has a wrapper for Python."""
        if any(function.name.startswith("_ZN7cpython") for function in self._final_module.functions):
            super().finalize()
            return
        environments = [own for own in self._final_module.global_variables if "NumbaEnv" in own.name]
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        for own in environments:  # A kernel then drops those that it does not read, and loads sooner.
            own.linkage = "linkonce_odr"
        # numba writes a pointer to each function's environment, so that much must exist in memory.
        self._codegen._add_module(_defining(own.name for own in environments))
        self._codegen._engine.finalize_object()
        self._finalized = True


class _Typing:
    """Remembers the types of one function's calls, which inference asks for again in each of its rounds."""

    def __init__(self, context: Any) -> None:
        self._context, self._calls = context, dict[Any, Any]()

    def resolve_function_type(self, function: Any, arguments: Any, named: Any) -> Any:
        if (key := (function, *arguments, *dict(named).items())) not in self._calls:
            self._calls[key] = self._context.resolve_function_type(function, arguments, named)
        return self._calls[key]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


class _Compiler(Compiler):  # type: ignore[misc]
    """numba's passes and the shortcuts, with `_Typing` and `_Library` in the place of numba's own."""

    def define_pipelines(self) -> Any:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(TakeShortcuts, IRProcessing)
        passes.finalize()
        self.state.typingctx = _Typing(self.state.typingctx)
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        """numba's global lock is held, so no other thread's code is compiled with these settings."""
        codegen = self.state.targetctx.codegen()
        with ExitStack() as undo:
            undo.callback(setattr, codegen, "_library_class", codegen._library_class)
            codegen._library_class = _Library
            if gc.isenabled():  # Compiling makes millions of objects, and keeps most of them.
                undo.callback(gc.enable)
                gc.disable()
            return super().compile_extra(function)


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Machine code needs numba's runtime alone. The rest of the compiler takes half a second to import."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


class _Callee(CPUDispatcher):  # type: ignore[misc]
    """A kernel as other kernels see it."""

    def get_call_template(self, arguments: Any, named: Any) -> Any:
        """numba would compile a function anew for each constant that it is given."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), named)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """Python calls a kernel's machine code, which is kept on disk. Other kernels link in a copy of its LLVM code."""

    def __init__(self, function: Any, local_types: Any = None, options: Any = None) -> None:
        super().__init__(function, local_types, options, _Compiler)

    def compile(self, signature: Any) -> Any:
        """Of several processes that need a kernel, one compiles it, and the others wait and load it."""
        with global_compiler_lock, ExitStack() as stack:
            with suppress(RuntimeError, OSError):  # No cache folder is writable, or the other has stalled.
                self._cache = _Cache(self.py_func)
                lock = Path(self._cache.cache_path, f"{self.py_func.__name__}.lock")
                stack.enter_context(FileLock(lock, timeout=_PATIENCE))
            return super().compile(signature)

    @cached_property
    def _callee(self) -> _Callee:
        return _Callee(self.py_func, None, self.targetoptions | {"no_cpython_wrapper": True}, _Compiler)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._callee)


def awaits_cache(kernel: Any) -> bool:
    """Whether a kernel could be in the cache on disk, and is not."""
    try:
        return not _Cache(kernel.py_func)._cache_file._load_index()
    except (RuntimeError, OSError):
        return False
