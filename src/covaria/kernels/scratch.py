"""Arrays for one block of work, in memory that the next block uses again.

The C library hands a large array back to the system when it is freed, and faults the next one in
page by page, which would add half to the time of a wide screen. Its settings belong to the host
program, so each thread of a task keeps a few buffers instead, until the task ends.
"""

import weakref
from contextvars import ContextVar
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_LEAST_ITEMS, _MOST_BYTES, _MOST_BUFFERS = 1 << 13, 1 << 24, 16
_PAGE = 1 << 21

buffers: ContextVar[list[tuple[memoryview, weakref.ref[Any]]] | None] = ContextVar(
    "covaria_buffers", default=None
)
"""Those of this thread, each with the array that was last lent it. Set a list to keep some."""


def empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """As `numpy.empty`. The memory is lent again only once this array and its views are gone."""
    if (count := prod(shape)) < _LEAST_ITEMS:
        return np.empty(shape, dtype)
    kept, size = buffers.get(), count * np.dtype(dtype).itemsize
    if kept is None or size > _MOST_BYTES:
        return (
            np.empty(shape, dtype) if size < 2 * _PAGE else _paged(size).view(dtype).reshape(shape)
        )
    size += -size % min(_PAGE, 1 << size.bit_length() - 2)  # blocks differ by a column or so
    for place, (buffer, borrower) in enumerate(kept):
        if borrower() is None and size <= len(buffer) < 1.5 * size:
            del kept[place]
            break
    else:
        buffer = _paged(size).data
    # Views name this array as their base, since its own base is no array.
    array = np.frombuffer(buffer, dtype, count)
    kept.append((buffer, weakref.ref(array)))
    del kept[:-_MOST_BUFFERS]
    return array.reshape(shape)


def _paged(size: int) -> NDArray[np.uint8]:
    """Bytes that lie within whole huge pages, which NumPy asks Linux for from 4 MB on. In small
    pages, the first block of a wide screen would take twice as long as the next."""
    if size < _PAGE // 2:
        return np.empty(size, np.uint8)
    raw = np.empty(size + -size % _PAGE + _PAGE, np.uint8)
    start = -raw.ctypes.data % _PAGE
    return raw[start : start + size]
