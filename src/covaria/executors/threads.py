"""Threads for one call of a task.

A task opens `running(n_jobs)`. Any code beneath it may then call `parallel_map`, which uses the
threads if they are free and is a plain loop inside a worker. So many small columns and one long
pair share one mechanism, and every `parallel_map` is a point at which Ctrl-C takes effect.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from math import ceil
from numbers import Integral
from typing import TypeVar

from numba.core import event

from covaria.basics import InputError
from covaria.executors.blas import limit_worker, single_threaded_blas
from covaria.executors.progress import CompileNotice, ProgressBar
from covaria.kernels import scratch

Item = TypeVar("Item")
Result = TypeVar("Result")

_QUEUED_PER_THREAD = 4
WAKE_SECONDS = 0.1


class running:
    """The threads and progress bar of one task. Inside another task, it joins that one.

    Threads live only as long as the call, so concurrent callers and forked children share nothing.
    """

    def __init__(self, n_jobs: int | None = None, progress: bool | None = None) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(f"n_jobs must be a number of threads, or -1 for all, not {n_jobs!r}")
        self.n_jobs = n_jobs
        self.bar = ProgressBar(progress)
        self.owner = threading.get_ident()
        self.stopped = False
        self.pool: ThreadPoolExecutor | None = None
        self.held: ExitStack | None = None

    def __enter__(self) -> None:
        self.token = _current.set(_current.get() or self)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _current.reset(self.token)
        self.stopped = True
        try:
            if self.pool is not None:
                self.pool.shutdown(cancel_futures=True)
        finally:
            if self.held is not None:
                self.held.close()
            self.bar.close()
        if isinstance(error, MemoryError):
            way_out = "pass fewer rows or columns, or raise the limit on this process"
            raise InputError(f"there is not enough memory for this task; {way_out}") from error

    def begin_work(self) -> None:
        if self.held is None and threading.get_ident() == self.owner:
            self.held = ExitStack()
            self.held.enter_context(working())

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        if len(items) > 1 and threading.get_ident() == self.owner:
            self.begin_work()
            threads = thread_count(self.n_jobs)
            if threads > 1:
                # Cancelled work lingers in the pool's queue, and must not keep arrays alive.
                held = [function]
                try:
                    yield from self._map_on_pool(lambda item: held[0](item), items, threads)
                finally:
                    held.clear()
                return
        for item in items:
            heed_stop()
            yield function(item)

    def _start_worker(self) -> None:
        _current.set(self)
        scratch.buffers.set([])
        limit_worker()

    def _map_on_pool(
        self, function: Callable[[Item], Result], items: Iterable[Item], threads: int
    ) -> Iterator[Result]:
        """The caller is one of the threads: its core is awake already, which a short task feels."""
        if self.pool is None:
            self.pool = ThreadPoolExecutor(threads - 1, "covaria", self._start_worker)
        submitted = ((self.pool.submit(function, item), item) for item in items)
        # A short queue bounds the memory held by results that wait for their turn.
        queue = deque(islice(submitted, threads * _QUEUED_PER_THREAD))
        while queue:
            while not queue[0][0].done():
                for place, (future, item) in enumerate(queue):
                    if future.cancel():  # no worker has begun it
                        queue[place] = _finished(function(item)), item
                        break
                else:  # on Windows, a wait without a limit would not notice Ctrl-C
                    wait([queue[0][0]], WAKE_SECONDS)
            result = queue.popleft()[0].result()
            queue.extend(islice(submitted, 1))
            yield result


@contextmanager
def working() -> Iterator[None]:
    """This thread is about to work through many blocks, beside others."""
    token = scratch.buffers.set([])
    try:
        with single_threaded_blas():
            yield
    finally:
        scratch.buffers.reset(token)


def begin_work() -> None:
    """Be `working` until the task ends. Its first `parallel_map` does this too."""
    if (run := _current.get()) is not None:
        run.begin_work()


def _finished(result: Result) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_result(result)
    return future


_current: ContextVar[running | None] = ContextVar("covaria_running", default=None)


def _may_speak() -> bool:
    return (run := _current.get()) is not None and run.bar.wanted is not False


event.register("numba:compile", CompileNotice(_may_speak))


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core that this process may use; -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, min(cores, _quota(os.getpid()) or cores) + 1 + (n_jobs or -1))


@cache
def _quota(process: int) -> int | None:
    """The cores' worth of time that a container or a batch job allows this process."""
    import proclimits

    return ceil(cores) if (cores := proclimits.get_cpu_limit()) else None


def threads_at_hand() -> int:
    """How many threads the running task may use."""
    run = _current.get()
    return 1 if run is None else thread_count(run.n_jobs)


def heed_stop() -> None:
    """In a worker, give up if the task has ended, as it does on Ctrl-C."""
    run = _current.get()
    if run is not None and run.stopped:
        raise CancelledError


def parallel_imap(
    function: Callable[[Item], Result], items: Sequence[Item], label: str = ""
) -> Iterator[Result]:
    """`map`, in order, on the running task's threads. With a label, it shows progress."""
    run = _current.get()
    results = map(function, items) if run is None else run.map(function, items)
    return tracked(results, len(items), label) if label else results


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], label: str = ""
) -> list[Result]:
    """`parallel_imap`, collected into a list."""
    return list(parallel_imap(function, items, label))


def tracked(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Show the progress of a loop, unless a loop around it is already shown."""
    run = _current.get()
    if run is None or threading.get_ident() != run.owner:
        return iter(items)
    return run.bar.track(items, total, label)
