"""The one way that CUDA kernels are compiled and launched, and the one import of numba-cuda.

A kernel's annotations are its only signature. Each launch is held to them, so the types that the
simulator saw are those that the compiler gets. Kernels loop over their work in strides of the
grid, and use no atomics, so their results repeat.
"""

import inspect
import threading
import warnings
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np
from numba import cuda as cuda, from_dtype
from numba.core.types import Array

from covaria.kernels.cache import keep_on_disk
from covaria.kernels.cuda.arrays import SIMULATED

Function = TypeVar("Function", bound=Callable[..., Any])

TILE_BITS = 2 if SIMULATED else 6
TILE = 1 << TILE_BITS
"""Threads in a block. The simulator takes milliseconds for each."""
_MOST_BLOCKS = 2 if SIMULATED else 1 << 20

# C-ordered arrays, with their item types and dimensions.
Floats1 = Annotated[Any, np.float64, 1]
Floats2 = Annotated[Any, np.float64, 2]
Floats3 = Annotated[Any, np.float64, 3]
Floats4 = Annotated[Any, np.float64, 4]
Indices = Annotated[Any, np.int64, 1]
Keys = Annotated[Any, np.int64, 2]
Rows = Annotated[Any, np.int32, 2]

_launching = threading.Lock()
"""The simulator runs one kernel at a time, and a filter on warnings is process-wide."""


class kernel:
    """Compiled on its first launch, and kept on disk for later processes."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function, self.compiled = function, cuda.jit(function)
        if not SIMULATED:
            keep_on_disk(self.compiled, "numba.cuda.dispatcher:CUDACache")
        self.parameters = {
            name: getattr(parameter.annotation, "__metadata__", parameter.annotation)
            for name, parameter in inspect.signature(function).parameters.items()
        }

    @property
    def signature(self) -> tuple[Any, ...]:
        return tuple(
            Array(from_dtype(np.dtype(kind[0])), kind[1], "C")
            if isinstance(kind, tuple)
            else from_dtype(np.dtype(kind))
            for kind in self.parameters.values()
        )

    def launch(self, threads: int, *values: Any) -> None:
        """Queue the kernel, with work for this many threads."""
        arguments = [
            _argument(name, kind, value)
            for (name, kind), value in zip(self.parameters.items(), values, strict=True)
        ]
        if threads:
            with _launching, warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*Grid size")  # small data is no mistake
                self.compiled[min(-(-int(threads) // TILE), _MOST_BLOCKS), TILE](*arguments)


def subroutine(function: Function) -> Function:
    """A function that only kernels call."""
    return cuda.jit(device=True)(function)


def _argument(name: str, kind: Any, value: Any) -> Any:
    if not isinstance(kind, tuple):
        return kind(value)
    if (value.dtype, value.ndim) != kind or not value.flags.c_contiguous:
        raise TypeError(f"{name} must be a C-ordered array of {kind[0].__name__} in {kind[1]}-D")
    return _view(value)


def _view(array: Any) -> Any:
    return array if SIMULATED else cuda.as_cuda_array(array, sync=False)
