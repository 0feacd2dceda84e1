"""A stand-in for CuPy that refuses what CuPy refuses and NumPy lets pass.

Its arrays do not mix with NumPy's, and it has only the few calls that Covaria makes, so the host
code that runs on a GPU runs under the simulator too.
"""

import operator
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np


def _unwrapped(value):
    if isinstance(value, np.ndarray | list):
        raise TypeError("a host array was mixed with a device array")
    if isinstance(value, tuple):
        return tuple(map(_unwrapped, value))
    return value.memory if isinstance(value, ndarray) else value


def _on_device(function):
    def call(*arguments, **options):
        return ndarray(function(*map(_unwrapped, arguments), **options))

    return call


class ndarray:
    __array_ufunc__ = None
    device = SimpleNamespace(id=0)

    def __init__(self, memory):
        self.memory = np.asarray(memory)

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def __len__(self):
        return len(self.memory)

    def __int__(self):
        return int(self.memory)

    def set(self, arr, stream=None):
        assert type(arr) is np.ndarray and (arr.shape, arr.dtype) == (self.shape, self.dtype)
        self.memory[...] = arr

    __cuda_array_interface__ = property(lambda self: self.memory.__array_interface__)
    T = property(_on_device(np.transpose))
    __getitem__, __ne__ = _on_device(operator.getitem), _on_device(operator.ne)
    __add__, __iadd__, __mul__ = map(_on_device, [operator.add, operator.iadd, operator.mul])


for _name in ("dtype", "flags", "ndim", "shape", "size"):
    setattr(ndarray, _name, property(operator.attrgetter(f"memory.{_name}")))
for _name in ("max", "min", "reshape", "sum", "take", "transpose"):
    setattr(ndarray, _name, _on_device(getattr(np.ndarray, _name)))


def _empty(shape, dtype=float):
    """Full of what would spoil a result, as a GPU's memory may be."""
    return ndarray(np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 99, dtype))


def _asarray(a, *, blocking=False):
    return ndarray(np.array(a))


class _Current(nullcontext):
    """A device or a stream."""

    id, mem_info = 0, (1 << 30, 1 << 30)

    def __init__(self, device=None, non_blocking=False):
        super().__init__(self)

    def synchronize(self):
        """Simulated work has finished by the time its call returns."""


class OutOfMemoryError(MemoryError):
    pass


_Current.null = _Current()
_POOL = SimpleNamespace(free_bytes=int, used_bytes=int, get_limit=int)
_SAME = ("argsort", "ascontiguousarray", "isnan", "minimum", "sort", "zeros")

cupy = SimpleNamespace(
    **{name: _on_device(getattr(np, name)) for name in _SAME},
    ndarray=ndarray,
    empty=_empty,
    asarray=_asarray,
    asnumpy=lambda a: a.memory.copy(),
    from_dlpack=lambda array: ndarray(np.from_dlpack(array)),
    get_default_memory_pool=lambda: _POOL,
    cuda=SimpleNamespace(
        Device=_Current, Stream=_Current, memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError)
    ),
)
cupyx = SimpleNamespace(empty_pinned=np.empty)
