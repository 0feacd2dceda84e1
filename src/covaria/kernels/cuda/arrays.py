"""The GPU's memory: the one place that speaks to CuPy. Under the simulator, NumPy stands in.

All work is queued on the default stream, which CuPy and numba-cuda share. Only `upload_aside`
uses another.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np
from numba import config
from numpy.typing import NDArray

from covaria.basics import InputError
from covaria.kernels.tensors import is_tensor, plain_tensor
from covaria.messages import Option

GpuArray: TypeAlias = Any

SIMULATED = bool(config.ENABLE_CUDASIM)
_LEAST_CUPY = "14.1"
_BROKEN_NUMPY = "2.5"
"""It removed `row_stack`, without which numba-cuda compiles nothing."""

in_session = ContextVar("covaria_on_gpu", default=False)
"""Whether this thread has the GPU's context and default stream, and so may launch kernels."""


class Gpu:
    """The device that is current in CuPy."""

    def __init__(self, cupy: Any, cupyx: Any) -> None:
        self.xp, self.cupyx = cupy, cupyx
        self.copy_streams: dict[int, Any] = {}
        """One for each device, kept, as CuPy reuses memory only within a stream."""

    def upload(self, array: NDArray[Any], dtype: type = np.float64) -> GpuArray:
        return self.xp.asarray(np.ascontiguousarray(array, dtype), blocking=True)

    def upload_aside(self, array: NDArray[Any], device: int) -> GpuArray:
        """Copy while kernels run, from any thread. Call `wait` before dropping the result."""
        with self.xp.cuda.Device(device):
            if device not in self.copy_streams:
                self.copy_streams[device] = self.xp.cuda.Stream(non_blocking=True)
            pinned = self.cupyx.empty_pinned(array.shape, array.dtype)
            pinned[...] = array
            with self.copy_streams[device] as stream:
                copy = self.xp.empty(array.shape, array.dtype)
                copy.set(pinned, stream=stream)
                stream.synchronize()
        return copy

    def download(self, array: GpuArray) -> NDArray[Any]:
        return self.xp.asnumpy(array)

    def adopt(self, array: Any, label: str) -> GpuArray:
        """A view of another library's array, once that library has finished writing it."""
        if is_tensor(array):
            array = self.xp.from_dlpack(plain_tensor(array))
        elif not isinstance(array, self.xp.ndarray):
            array = self.xp.asarray(array)
        if (home := array.device.id) != self.device():
            raise InputError(
                f"{label} lies on GPU {home}, but GPU {self.device()} is current; "
                f"make the call inside `with cupy.cuda.Device({home}):`"
            )
        self.xp.cuda.Device().synchronize()
        return array

    def device(self) -> int:
        return self.xp.cuda.Device().id

    def wait(self) -> None:
        self.xp.cuda.Stream.null.synchronize()

    def free_bytes(self) -> int:
        pool = self.xp.get_default_memory_pool()
        free = self.xp.cuda.Device().mem_info[0] + pool.free_bytes()
        return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free

    @contextmanager
    def session(self) -> Iterator[None]:
        token = in_session.set(True)
        try:
            with self._device_ready():
                yield
        finally:
            in_session.reset(token)

    @contextmanager
    def _device_ready(self) -> Iterator[None]:
        # This also makes the device's context current, which is how numba-cuda finds it.
        self.xp.cuda.Device().synchronize()
        try:
            with self.xp.cuda.Stream.null:
                yield
        except MemoryError as error:
            # A sort raises the plain class. NumPy's, for the host's memory, is a subclass.
            if type(error) not in (MemoryError, self.xp.cuda.memory.OutOfMemoryError):
                raise
            raise InputError(
                f"the GPU has too little memory for this ({error}); free some, or use ",
                Option("device", "cpu"),
            ) from None


class _Simulated(Gpu):
    def __init__(self) -> None:
        self.xp = np

    def upload(self, array: NDArray[Any], dtype: type = np.float64) -> GpuArray:
        return np.array(array, dtype, order="C")

    def upload_aside(self, array: NDArray[Any], device: int) -> GpuArray:
        return array.copy()

    def download(self, array: GpuArray) -> NDArray[Any]:
        return array.copy()

    def adopt(self, array: Any, label: str) -> GpuArray:
        raise InputError(f"{label} lies on a GPU, but NUMBA_ENABLE_CUDASIM is set; unset it")

    def device(self) -> int:
        return 0

    def wait(self) -> None:
        """A simulated launch has finished by the time it returns."""

    def free_bytes(self) -> int:
        return 1 << 30

    @contextmanager
    def _device_ready(self) -> Iterator[None]:
        yield


@cache
def gpu() -> Gpu:
    """The GPU, or an error that says what is missing."""
    if SIMULATED:
        return _Simulated()
    install = 'pip install "covaria[cuda13]", or "covaria[cuda12]" for a CUDA 12 driver'
    try:
        import cupy
        import cupyx
    except ImportError as error:
        raise InputError(Option("device", "cuda"), f" needs CuPy: {install}") from error
    if find_spec("numba_cuda") is None:
        raise InputError(Option("device", "cuda"), f" needs numba-cuda: {install}")
    if _release(cupy.__version__) < _release(_LEAST_CUPY):
        raise InputError(
            Option("device", "cuda"),
            f" needs CuPy {_LEAST_CUPY} or later, as older ones return a wrong order from a sort "
            f"that runs out of memory: {install}",
        )
    if _release(np.__version__) >= _release(_BROKEN_NUMPY):
        raise InputError(
            Option("device", "cuda"),
            f" needs numba-cuda, which does not work with NumPy {np.__version__}: "
            f'pip install "numpy<{_BROKEN_NUMPY}", on Python 3.14 or older',
        )
    try:
        found, why = cupy.cuda.runtime.getDeviceCount(), "none is visible"
    except RuntimeError as error:
        found, why = 0, str(error)
    if not found:
        raise InputError(f"there is no usable NVIDIA GPU ({why}); use ", Option("device", "cpu"))
    return Gpu(cupy, cupyx)


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]
