"""Tables that are fetched a piece at a time: files, Dask arrays, and any table on a cluster.

A job reads a few columns at a time, which would be slow from a file and impossible from another
machine. So an executor fetches many columns as one `Piece`, and holds it while the job reads.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import IntArray
from covaria.data.in_memory import ArraySource, FrameSource, as_slice
from covaria.data.names import Names
from covaria.data.sources import ColumnSource, Source
from covaria.data.sparse import SparseSource
from covaria.data.variables import Block

Columns = tuple[Source, IntArray]
Recipe = Callable[[], Source]
"""A recipe makes a piece in memory. It can be pickled, and holds nothing of the other columns."""


@dataclass(frozen=True)
class Piece:
    key: int
    """The key of the table that the piece is from."""
    positions: IntArray
    """They are in rising order."""
    source: Source


_held: ContextVar[Sequence[Piece]] = ContextVar("covaria_pieces", default=())


@contextmanager
def holding(pieces: Sequence[Piece]) -> Iterator[None]:
    """In this thread, stored tables read from these pieces where they can."""
    token = _held.set(pieces)
    try:
        yield
    finally:
        _held.reset(token)


class Stored(Source):
    """A table whose columns are not at hand."""

    @abstractmethod
    def recipe(self, positions: IntArray) -> Recipe:
        """Say how to fetch the columns at these rising positions."""

    @property
    def key(self) -> int:
        return id(self)

    def read(self, positions: IntArray) -> Block:
        source, places = self._locate(positions)
        return source.read(places)

    def read_compact(self, positions: IntArray) -> Block:
        source, places = self._locate(positions)
        return source.read_compact(places)

    def cells(self, position: int) -> NDArray[Any] | None:
        source, places = self._locate(np.array([position]))
        return source.cells(int(places[0]))

    def _locate(self, positions: IntArray) -> Columns:
        for piece in _held.get():
            if piece.key == self.key:
                places = np.searchsorted(piece.positions, positions)
                if (piece.positions.take(places, mode="clip") == positions).all():
                    return piece.source, places
        rising, places = np.unique(positions, return_inverse=True)
        return self.recipe(rising)(), places


class RemoteSource(Stored):
    """What a worker has of a table: its shape, and the pieces that come with each task."""

    def __init__(self, key: int, names: Names, n_rows: int) -> None:
        self._key, self.names, self.n_rows = key, names, n_rows

    @property
    def key(self) -> int:
        return self._key

    def recipe(self, positions: IntArray) -> Recipe:
        raise LookupError("a job read columns that its `reads` did not name")


class Staged(Stored):
    """A table in memory whose pieces are worth fetching ahead, as they go to another device."""

    def __init__(self, source: ArraySource) -> None:
        self.source, self.names, self.n_rows = source, source.names, source.n_rows

    def recipe(self, positions: IntArray) -> Recipe:
        return partial(cut, self.source, positions)


dask_client: ContextVar[Any] = ContextVar("covaria_dask_client", default=None)
"""The client of the running task, if it was given one."""


class DaskSource(Stored):
    """A two-dimensional Dask array."""

    def __init__(self, array: Any) -> None:
        self.array, self.n_rows, self.names = array, array.shape[0], range(array.shape[1])

    def columns(self, positions: IntArray) -> Any:
        tile = self.array[:, as_slice(positions)]
        if isinstance(tile._meta, np.ndarray):
            return tile
        # Only this piece of a sparse matrix becomes dense.
        return tile.map_blocks(methodcaller("toarray"), meta=np.empty((0, 0), tile.dtype))

    def recipe(self, positions: IntArray) -> Recipe:
        return lambda: ArraySource(self.columns(positions).compute(scheduler=dask_client.get()))


CUTTABLE = (ArraySource, ColumnSource, FrameSource, SparseSource)


def cut(table: Source, positions: IntArray) -> Source:
    """Cut columns from a table in memory. They keep its class, so that they read the same."""
    if isinstance(table, ArraySource):
        return ArraySource(table.array[:, as_slice(positions)])
    if isinstance(table, SparseSource):
        return SparseSource(table.matrix[:, as_slice(positions)])
    if isinstance(table, FrameSource):
        return FrameSource(table.frame[:, positions.tolist()], range(len(positions)))
    assert isinstance(table, ColumnSource)
    return ColumnSource({at: table.sources[at] for at in positions.tolist()})
