"""Keeps BLAS to one thread while Covaria's own threads call it, and then restores it."""

import os
import threading
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


class _SharedLimit:
    """The limit is process-wide, so the last of several concurrent callers lifts it."""

    def __init__(self) -> None:
        self.limiter: Any = None
        self.forget_holders()

    def forget_holders(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0

    def acquire(self) -> None:
        with self.lock:
            if not self.holders:
                self.limiter = _controller().limit(limits=1, user_api="blas")
            self.holders += 1

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.limiter.restore_original_limits()


single_threaded_blas = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=single_threaded_blas.forget_holders)
