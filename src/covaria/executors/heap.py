"""Has glibc reuse freed memory, instead of handing each scratch array back to the system and
faulting the next one in page by page."""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_USUAL_MMAP_BYTES, _LARGEST_MMAP_BYTES = 1 << 17, 1 << 25

_KEPT_BYTES = 1 << 29

_lock = threading.Lock()
_holders: set[int] = set()


def share_freed_memory() -> None:
    """For a process of Covaria's own: one heap, so that each step and thread reuses the last's."""
    if platform.libc_ver()[0] == "glibc":
        _set_thresholds(_KEPT_BYTES, _LARGEST_MMAP_BYTES)
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """For a Dask worker, which starts with MALLOC_TRIM_THRESHOLD_ set: raise the thresholds as far
    as glibc would itself. The last thread out restores them."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    is_dasks = trim.isdigit() and "MALLOC_MMAP_THRESHOLD_" not in os.environ
    if not is_dasks or platform.libc_ver()[0] != "glibc":
        yield
        return
    with _lock:
        _holders.add(threading.get_ident())
        _set_thresholds(2 * _LARGEST_MMAP_BYTES, _LARGEST_MMAP_BYTES)
    try:
        yield
    finally:
        with _lock:
            _holders.remove(threading.get_ident())
            if not _holders:
                _set_thresholds(int(trim), _USUAL_MMAP_BYTES)


def _set_thresholds(trim_bytes: int, mmap_bytes: int) -> None:
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_TRIM_THRESHOLD, trim_bytes)
    mallopt(_MMAP_THRESHOLD, mmap_bytes)
