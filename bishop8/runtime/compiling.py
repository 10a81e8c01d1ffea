"""How functions become numba kernels: free of the GIL, compiled once and cached on disk."""

import hashlib
import pickle
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import caching, cgutils, codegen, compiler, event
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, register_jitable

from . import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate: Python passes them every array. That lets numba drop reference counting,
# which is most of the cost of a small call, and shortens compilation.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Enough for sums to vectorise. The other fast-math flags would break tests for infinity.
_REORDER_SUMS = {"reassoc", "contract"}

_RELATIVE_IMPORT = re.compile(r"^from (\.[\w.]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    # numba keys its cache on the kernel's own file only, and names the entry after __qualname__.
    function.__qualname__ += f"_{_digest_of_imports(function.__module__)}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        compiled._cache = _OptionalCache(function)  # where cache=True would put numba's own
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Let kernels call a function. Unlike a kernel, it is not compiled again for each constant passed to it."""
    return cast(Function, register_jitable(fastmath=False, **_OPTIONS)(function))


def vector_helper(function: Function) -> Function:
    """A `helper` whose sums may be reordered, so that they vectorise."""
    return cast(Function, register_jitable(fastmath=_REORDER_SUMS, **_OPTIONS)(function))


def inline_helper(function: Function) -> Function:
    """A `vector_helper` that is merged into its caller, for work too short to bear a call with many arrays.

    Its arguments go by position. numba's own inlining would optimise it, and make machine code of it, again at
    every level of nesting.
    """

    @cache
    def compiled(*given: Any) -> Any:
        flags, context = compiler.Flags(), cpu_target.target_context
        options = {**_OPTIONS, "nopython": True, "fastmath": _REORDER_SUMS, "forceinline": True}
        cpu_target.options.parse_as_flags(flags, options)
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _Unoptimised(context.codegen(), function.__name__)
        return compiler.compile_extra(context.typing_context, context, function, given, None, flags, {}, library)

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        callee = compiled(*signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, arguments)

    declare(function, lambda *given: compiled(*given).signature.return_type)
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


def declare(function: Callable[..., Any], result_of: Callable[..., Any]) -> None:
    """Tell numba the type of a function's result from those of its arguments. None means that they do not suit."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            given = [types.unliteral(argument) for argument in arguments]
            result = None if keywords else result_of(*given)
            return None if result is None else result(*given)

    infer_global(function, types.Function(Template))


class _Unoptimised(codegen.JITCodeLibrary):
    """Code that is only ever merged into other code."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@intrinsic
def _rarely(_typing: Any, _condition: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        flag = arguments[0].type
        expect = cgutils.get_or_insert_function(builder.module, ir.FunctionType(flag, [flag, flag]), "llvm.expect.i1")
        return builder.call(expect, [arguments[0], flag(0)])

    return types.boolean(types.boolean), generate


# The condition itself, with a hint that keeps the code behind it out of the hot path.
rarely: Callable[[bool], bool] = _rarely


@cache
def _digest_of_imports(module_name: str) -> str:
    """A hash of our modules that this one imports, directly or not, and of numba's bounds checking."""
    digest = hashlib.sha256(str(numba.config.BOUNDSCHECK).encode())
    module = sys.modules[module_name]
    imported = {value.__name__ for value in vars(module).values() if isinstance(value, ModuleType)}
    for relative in _RELATIVE_IMPORT.findall(Path(str(module.__file__)).read_text("utf-8")):
        imported.add(resolve_name(relative, module.__package__))
    for name in sorted(imported):
        if name.startswith("bishop8.") and not hasattr(sys.modules[name], "__path__"):
            digest.update(Path(str(sys.modules[name].__file__)).read_bytes())
            digest.update(_digest_of_imports(name).encode())
    return digest.hexdigest()[:10]


class _CheckedFiles(caching.IndexDataCacheFile):
    """Cache files in which each entry proves that it is whole, and that it is the one asked for.

    numba would run damaged machine code. It also writes the index first and reuses file names, so after a failed
    write the index can point to the code of another signature or of an older source.
    """

    def save(self, key: Any, data: Any) -> None:
        entry = self._dump(((self._version, self._source_stamp, key), data))
        super().save(key, (zlib.crc32(entry), entry))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling a damaged file can raise anything
            checksum, entry = super().load(key)
            if checksum == zlib.crc32(entry):
                label, data = pickle.loads(entry)
                return data if label == (self._version, self._source_stamp, key) else None
        return None

    def _load_index(self) -> Any:
        with suppress(Exception):
            return super()._load_index()
        return {}


class _OptionalCache(caching.FunctionCache):
    """A cache that only ever saves time: what cannot be read or written is compiled again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(
            self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


class _CompilationReporter(event.Listener):
    def on_start(self, _event: Any) -> None:
        progress.report("Compiling (first use only)")

    def on_end(self, _event: Any) -> None:
        pass


event.register("numba:compile", _CompilationReporter())
