"""The one way that CPU kernels are compiled.

A kernel compiles once for each combination of dtype, layout and writeable state, so callers pass
exactly one.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit
from numba.extending import register_jitable

from covaria.kernels.cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and keep the machine code for later processes."""
    compiled = njit(nogil=True, **_COMMON)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        keep_on_disk(compiled, "numba.core.caching:FunctionCache")
    return compiled


def subroutine(function: Function) -> Function:
    """A function that only kernels call. It skips the Python wrapper, so it compiles sooner."""
    return njit(no_cpython_wrapper=True, **_COMMON)(function)


def also_in_kernels(function: Function) -> Function:
    """A plain function, of numbers or of arrays, that kernels may call too."""
    return register_jitable(error_model="numpy")(function)


def inlined(function: Function) -> Function:
    """A subroutine for inner loops. It counts no references, so it must allocate nothing."""
    return njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_COMMON)(function)


def fused(function: Function) -> Function:
    """An `inlined` polynomial, whose products and sums may be rounded together."""
    options = {"forceinline": True, "fastmath": {"contract"}, "_nrt": False}
    return njit(no_cpython_wrapper=True, **options, **_COMMON)(function)
