"""Jobs: the outermost loops of tasks, which may run on threads, on a cluster or on a GPU.

A task cuts its work into items by the data's shape alone. An executor may put items into bundles
as it likes, since no result depends on them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain
from typing import Any, Generic, TypeVar

import numpy as np

from covaria.basics import IntArray, slices
from covaria.data.memory import available_bytes
from covaria.data.sources import Source
from covaria.data.stored import Columns, Piece, Stored, holding
from covaria.data.usable import BATCH_CELLS
from covaria.executors.threads import parallel_imap, parallel_map, threads_at_hand

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_ITEMS = 64
"""An item takes up to about a tenth of a second, so a lost or cancelled bundle costs seconds."""
_BUNDLES_PER_THREAD = 6
_MOST_CELLS = 1 << 25
_BYTES_PER_CELL = 16 * 8
"""A bundle's columns take a sixteenth of the memory: decoding and scoring them needs the rest."""


class Job(ABC, Generic[Item, Result]):
    """A picklable function of small items, which says what columns each item reads."""

    @abstractmethod
    def __call__(self, item: Item) -> Result:
        """The result of one item."""

    def reads(self, item: Item) -> list[Columns]:
        """One entry for each side of the work, of which every item has equally many."""
        return []

    def merge(self, results: list[Result]) -> list[Result]:
        """The results of one bundle, made smaller before they travel."""
        return results

    def bundle(self, items: Sequence[Item], most_items: int, most_cells: int) -> list[list[Item]]:
        """Groups within the limits, but of at least one item. Results come in this order."""
        bundles: list[list[Item]] = []
        held = 0
        for item in items:
            cells = self.cells(item)
            if not bundles or len(bundles[-1]) == most_items or held + cells > most_cells:
                bundles.append([])
                held = 0
            bundles[-1].append(item)
            held += cells
        return bundles

    def cells(self, item: Item) -> int:
        read = (source.underlying(at) for source, at in self.reads(item))
        return sum(int(table.compact_cells(positions).sum()) for table, positions in read)

    def needs(self, bundle: Sequence[Item]) -> list[Columns]:
        """The columns of the underlying tables that a bundle reads, side by side, each once."""
        needs = {}
        for side in zip(*map(self.reads, bundle), strict=True):
            table, positions = side[0][0].underlying(np.concatenate([at for _, at in side]))
            positions = np.unique(positions)
            needs[id(table), positions.tobytes()] = table, positions
        return list(needs.values())

    def fetches(self, items: Sequence[Item]) -> bool:
        """Whether it reads a stored table."""
        first = self.reads(items[0]) if len(items) else []
        return any(isinstance(source.underlying(at)[0], Stored) for source, at in first)

    def run(self, bundle: Sequence[Item], pieces: Sequence[Piece]) -> list[Result]:
        with holding(pieces):  # one item at a time: only this thread holds the pieces
            return self.merge([parallel_map(self, [item])[0] for item in bundle])


def bundles_for(
    job: Job[Item, Any], items: Sequence[Item], threads: int, bytes_per_thread: float
) -> list[list[Item]]:
    """Bundles as large as memory allows, yet enough of them to keep every thread busy."""
    most_items = min(_MOST_ITEMS, max(1, len(items) // (threads * _BUNDLES_PER_THREAD)))
    return job.bundle(items, most_items, int(min(_MOST_CELLS, bytes_per_thread / _BYTES_PER_CELL)))


def fetch(job: Job[Item, Any], bundle: Sequence[Item]) -> list[Piece]:
    """The pieces of stored tables that a bundle reads."""
    return [
        Piece(table.key, positions, table.recipe(positions)())
        for table, positions in job.needs(bundle)
        if isinstance(table, Stored)
    ]


class Executor:
    """Runs jobs on the task's threads."""

    is_gpu = False
    scale = 1
    """How many times the work that suits one core an item should hold."""

    def block_cells(self, on_one_core: float) -> float:
        """The cells of a block of columns, given as many as would suit one core."""
        return on_one_core

    def stage(self, table: Any) -> Any:
        """A user's table, in the form in which this executor would read it."""
        return table

    def map(self, job: Job[Item, Result], items: Sequence[Item], label: str) -> Iterator[Result]:
        if not job.fetches(items):
            return parallel_imap(job, items, label)
        threads = threads_at_hand()
        bundles = bundles_for(job, items, threads, available_bytes() / threads)
        results = parallel_imap(lambda bundle: job.run(bundle, fetch(job, bundle)), bundles, label)
        return chain.from_iterable(results)


_THREADS = Executor()
_current: ContextVar[Executor] = ContextVar("covaria_executor", default=_THREADS)


def executor() -> Executor:
    """That of the running task."""
    return _current.get()


@contextmanager
def using(chosen: Executor) -> Iterator[None]:
    token = _current.set(chosen)
    try:
        yield
    finally:
        _current.reset(token)


def map_job(job: Job[Item, Result], items: Sequence[Item], label: str) -> Iterator[Result]:
    """`parallel_imap`, wherever the running task was asked to run."""
    return executor().map(job, items, label)


def map_columns(
    job: Job[IntArray, Result], source: Source, positions: IntArray, label: str
) -> Iterator[Result]:
    """`map_lightly`, over blocks of these columns."""
    blocks = [positions[at] for at in slices(len(positions), BATCH_CELLS // source.n_rows)]
    return map_lightly(job, blocks, label)


def map_lightly(job: Job[Item, Result], items: Sequence[Item], label: str) -> Iterator[Result]:
    """For a light pass, for which a table in memory is not worth sending anywhere."""
    return map_job(job, items, label) if job.fetches(items) else parallel_imap(job, items, label)
