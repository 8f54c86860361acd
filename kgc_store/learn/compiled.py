"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

# Everything of fastmath but the promises that no NaN or infinity occurs: masks and divergence checks need both.
_FASTMATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
# Without reference counts, threads that slice one array do not fight over its counter. The price: callers allocate.
_OPTIONS = {"nogil": True, "fastmath": _FASTMATH, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile on first use, and cache. The cache misses edits to other files, so a kernel calls only its own file's."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no writable folder for the cache
        return cast(F, numba.njit(**_OPTIONS)(function))


def inlined(function: F) -> F:
    """A part of kernels, never called from Python."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


wide: Callable[[Any], int] = np.int64  # type: ignore[assignment]
"""Widens an integer in a kernel. There `int` would keep its width, and a literal would be compiled as a type."""
index: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
"""Spares an array access the test for a negative index."""


def _prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = context.make_array(array)(context, builder, arguments[0])
        at = [context.cast(builder, arguments[i], signature.args[i], numba.intp) for i in (1, 2)]
        address = cgutils.get_item_pointer(context, builder, array, values, at)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return numba.void(array, row, column), generate


prefetch: Callable[[Any, Any, Any], None] = intrinsic(_prefetch)
"""Ask the processor for `array[row, column]` ahead of its use."""
