"""Polars' threads do not survive a fork, and a child that calls on them waits for ever."""

import os
import sys
import threading
from functools import cache

_PATIENCE_SECONDS = 2.0
_importer = os.getpid()


def check_polars() -> None:
    """In a forked child whose parent has used Polars, fail rather than hang."""
    if "polars" in sys.modules and _is_forked() and not _polars_answers(os.getpid()):
        raise RuntimeError(
            "Polars cannot run in this process, which was forked after Polars had started its "
            'threads; start workers with multiprocessing.get_context("spawn"), or give them '
            "NumPy arrays or pandas frames"
        )


def _is_forked() -> bool:
    """Covaria may also have been imported only after the fork."""
    processes = sys.modules.get("multiprocessing")
    is_worker = processes is not None and processes.parent_process() is not None
    return os.getpid() != _importer or (is_worker and processes.get_start_method(True) == "fork")  # type: ignore[union-attr]


@cache
def _polars_answers(process: int) -> bool:
    """Polars does not tell whether it has started its threads, so give them a trifle to do."""
    import polars as pl

    probe = threading.Thread(target=pl.read_csv, args=(b"a,b\n1,2\n",), daemon=True)
    probe.start()
    probe.join(_PATIENCE_SECONDS)
    return not probe.is_alive()
