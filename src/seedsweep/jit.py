"""Decorators that compile with Numba, and cheap ways to call what they compile.

Compiled code neither allocates nor counts references: Python owns every array.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, cast

import numba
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

from seedsweep.kernel_cache import CACHE as CACHE
from seedsweep.kernel_cache import in_use

OPTIONS = {"_nrt": False, "error_model": "numpy"}
INLINE_OPTIONS = OPTIONS | {"forceinline": True, "no_cfunc_wrapper": True}


class _Announcer(event.Listener):
    def on_start(self, compilation: event.Event) -> None:
        function = compilation.data["dispatcher"].py_func
        if getattr(function, "is_kernel", False):
            print(f"Compiling {function.__name__} (once; it is cached)...", file=sys.stderr)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls."""
    function.is_kernel = True  # type: ignore[attr-defined]
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE)
    dispatcher = numba.njit(cache=True, **OPTIONS)(function)
    numba.config.CACHE_DIR = previous
    unlocked = dispatcher.compile

    def compile_locked(signature: Any) -> Any:
        with in_use(function):
            return unlocked(signature)

    dispatcher.compile = compile_locked
    return cast(Function, dispatcher)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled code call a small function. It stays an ordinary one for Python."""
    return cast(Function, register_jitable(**INLINE_OPTIONS)(function))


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


def compiled[Class: type](cls: Class) -> Class:
    """Let compiled code call a NamedTuple's methods.

    Methods of the same name in two such classes must have the same parameter names.
    """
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
    overload_method(_TupleWithMethods, name, strict=False, jit_options=INLINE_OPTIONS)(find)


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


@intrinsic
def call_python(typing_context: Any, identity: Any) -> Any:
    """Call the Python function that has this `id`, with no arguments. What it raises is passed on.

    Something in Python must keep the function alive.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        python = context.get_python_api(builder)
        result = python.call_function_objargs(builder.inttoptr(arguments[0], python.pyobj), ())
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            context.call_conv.return_exc(builder)
        python.decref(result)

    return types.void(types.int64), emit
