"""The few names that every layer shares: array types, the input error and lazy attributes."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
RowArray = NDArray[np.uint32]
"""Row numbers, in half the memory of an `IntArray`."""

Value = TypeVar("Value")


class InputError(ValueError):
    """The data or the options cannot be used. The message names the cause and the way out."""


class lazy(Generic[Value]):
    """An attribute computed on first use.

    On Python 3.11, `functools.cached_property` holds one lock for all instances, which would
    make worker threads take turns. Here two threads may both compute the same value.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value
