"""The allocator of the command's own process. The library leaves that of its host alone."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_KEPT_BYTES, _LARGEST_MMAP_BYTES = 1 << 29, 1 << 25


def share_freed_memory() -> None:
    """One heap that keeps what is freed, so that each step and thread reuses the last's memory."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, _KEPT_BYTES)
        mallopt(_MMAP_THRESHOLD, _LARGEST_MMAP_BYTES)
        mallopt(_ARENA_MAX, 1)
