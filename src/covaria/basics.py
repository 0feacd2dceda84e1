"""The few names that every layer shares: array types, the input error, and small helpers."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from covaria.messages import Message, Option

__version__ = "0.3.0"

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
RowArray = NDArray[np.uint32]
"""Row numbers, in half the memory of an `IntArray`."""

MISSING, INFINITE, CONSTANT = 1, 2, 4
"""The validity flags of a variable."""

Value = TypeVar("Value")


class InputError(ValueError):
    """The data or the options cannot be used. The message names the cause and the way out."""

    def __init__(self, *parts: str | Option) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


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


def slices(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into even pieces of at most `size`, whatever the number of workers."""
    count = -(-total // max(1, size))
    return [slice(total * piece // count, total * (piece + 1) // count) for piece in range(count)]
