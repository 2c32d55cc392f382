"""Decorators that compile with Numba, and a cache that is keyed on the source.

Compiled code neither allocates nor counts references: Python owns every array.
"""

import atexit
import contextlib
import functools
import hashlib
import inspect
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from filelock import FileLock
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import (
    intrinsic,
    models,
    overload_method,
    register_jitable,
    register_model,
    typeof_impl,
)

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

OPTIONS = {"_nrt": False, "error_model": "numpy"}


def source_key(package: Path) -> str:
    """A hash of every file with compiled code: Numba alone misses edits to callees."""
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    marks = b"seedsweep.jit", b"llvmlite", b"tracing.vectors"
    compiled_sources = b"".join(text for text in sources if any(mark in text for mark in marks))
    return hashlib.sha256(compiled_sources).hexdigest()[:16]


def _cache_folder() -> Path:
    """The user's cache folder or, where that is read-only, a private temporary one."""
    key = source_key(Path(__file__).parent)
    usual = Path(os.environ.get("SEEDSWEEP_CACHE") or platformdirs.user_cache_dir("seedsweep"), key)
    try:
        usual.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual).close()
    except OSError:
        os.environ["SEEDSWEEP_CACHE"] = temporary = tempfile.mkdtemp(prefix="seedsweep-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        return _cache_folder()
    return usual


CACHE = _cache_folder()


def _checksums(function: Callable[..., Any]) -> dict[Path, bytes]:
    """Numba's files for a function, each with the checksum that it has now."""
    name = f"{Path(inspect.getfile(function)).stem}.{function.__qualname__}-*.nb?"
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in CACHE.glob(f"*/{name}")}


@contextlib.contextmanager
def _sound_cache(function: Callable[..., Any]) -> Iterator[None]:
    """Numba would run damaged machine code, so files that have changed since it wrote them go."""
    before = _checksums(function)
    for path, checksum in list(before.items()):
        record = path.with_name(f"{path.name}.sha256")
        if not record.exists() or record.read_bytes() != checksum:
            path.unlink()
            del before[path]
    yield
    for path, checksum in _checksums(function).items() - before.items():
        path.with_name(f"{path.name}.sha256").write_bytes(checksum)


@functools.cache
def _lock(name: str, process: int) -> FileLock:
    """One per kernel and process, as a lock cannot cross a fork."""
    return FileLock(CACHE / f"{name}.lock")


class _Announcer(event.Listener):
    def on_start(self, compilation: event.Event) -> None:
        function = compilation.data["dispatcher"].py_func
        if getattr(function, "is_kernel", False):
            print(f"Compiling {function.__name__} (once; it is cached)...", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    function.is_kernel = True  # type: ignore[attr-defined]
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    dispatcher = numba.njit(cache=True, **OPTIONS)(function)
    numba.config.CACHE_DIR = previous
    unlocked = dispatcher.compile

    def compile_locked(signature: Any) -> Any:
        # Two processes that add to Numba's index at once can swap each other's entries.
        with _lock(function.__name__, os.getpid()), _sound_cache(function):
            return unlocked(signature)

    dispatcher.compile = compile_locked
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """Let compiled code call a small function. It stays an ordinary one for Python."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def _compiled_for(function: Any, arguments: tuple[Any, ...]) -> Any:
    signature = tuple(map(numba.typeof, arguments))
    if signature not in function.overloads:
        function.compile(signature)
    return function.overloads[signature]


class Bound(functools.partial[Any]):
    """A kernel with its arguments fixed. Calls skip Numba's slow look at their types."""


def bind(function: Any, *arguments: Any) -> Callable[[], Any]:
    return Bound(_compiled_for(function, arguments).entry_point, *arguments)


def address_of(function: Any, *arguments: Any) -> int:
    """Where `call` finds a kernel, so that other kernels need not compile it again."""
    found = _compiled_for(function, arguments)
    return int(found.library.get_pointer_to_function(found.fndesc.llvm_cfunc_wrapper_name))


class _TupleWithMethods(types.NamedTuple):  # type: ignore[name-defined]
    """A Numba type of our own, so that other people's named tuples are unaffected."""


register_model(_TupleWithMethods)(models.TupleModel)


def compiled(cls: Class) -> Class:
    """Let compiled code call a NamedTuple's methods. Namesakes need the same parameters."""
    typeof_impl.register(cls)(
        lambda value, _: _TupleWithMethods([numba.typeof(field) for field in value], cls)
    )
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            _register_method(name, tuple(inspect.signature(method).parameters))
    return cls


@functools.cache
def _register_method(name: str, parameters: tuple[str, ...]) -> None:
    def find(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)

    positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, positional) for name in parameters])
    find.__signature__ = signature  # type: ignore[attr-defined]
    options = {"forceinline": True, **OPTIONS}
    overload_method(_TupleWithMethods, name, strict=False, jit_options=options)(find)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        int32 = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])

    return types.void(array, types.int64), emit


@intrinsic
def pointer(typing_context: Any, address: Any, dtype: Any) -> Any:
    """An address as something to index."""
    kind = numba.types.CPointer(dtype.instance_type)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(types.int64, dtype), emit


@intrinsic
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call the kernel at an address with a tuple of arguments. It returns nothing."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        values = cgutils.unpack_tuple(builder, operands[1])
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.inttoptr(operands[0], kind.as_pointer()), values)

    return types.void(types.int64, arguments), emit
