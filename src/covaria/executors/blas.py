"""Keeps BLAS to one thread while Covaria's own threads call it, and then restores it."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

Limited = list[tuple[Any, int]]
"""Libraries that were set to one thread, each with the number that it had."""


@cache
def _libraries(per_thread: bool) -> list[Any]:
    """Those whose limit holds for the thread that sets it, or else for the whole process."""

    def is_per_thread(library: Any) -> bool:
        if library.internal_api == "openblas":
            return library.threading_layer == "openmp" and sys.platform != "win32"
        return library.internal_api == "mkl"

    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in found if is_per_thread(library) == per_thread]


def _set_threads(library: Any, count: int) -> None:
    # threadpoolctl lets only the first thread that sets OpenBLAS's limit set it again. The last
    # of our callers to leave is often another, and afterwards any of the user's threads may be.
    if is_owned := library.internal_api == "openblas":
        library.clear_controlling_thread(force=True)
    library.set_num_threads(count)
    if is_owned:
        library.clear_controlling_thread()


def _limit(per_thread: bool) -> Limited:
    counts = [(library, library.num_threads) for library in _libraries(per_thread)]
    limited = [(library, count) for library, count in counts if count not in (1, None)]
    for library, _ in limited:
        _set_threads(library, 1)
    return limited


def _restore(limited: Limited) -> None:
    for library, count in limited:
        if library.num_threads == 1:  # else the user has set a number meanwhile
            _set_threads(library, count)


def limit_worker() -> None:
    """Limit a thread that starts and ends within `single_threaded_blas`."""
    _limit(per_thread=True)


class _SharedLimit:
    """The last of several concurrent callers lifts a limit that holds for the whole process."""

    def __init__(self) -> None:
        self.limited: Limited = []
        self.forget_holders()

    def forget_holders(self) -> None:
        """A forked child has none of the other threads, and lifts their limit on its next call."""
        self.lock = threading.Lock()
        self.holders = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.holders:
                self.limited += _limit(per_thread=False)
            self.holders += 1
            own = _limit(per_thread=True)
        try:
            yield
        finally:
            with self.lock:
                _restore(own)
                self.holders -= 1
                if not self.holders:
                    _restore(self.limited)
                    self.limited = []


single_threaded_blas = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_threaded_blas.forget_holders)
