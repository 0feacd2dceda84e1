"""SciPy sparse matrices, of which only a block of columns is ever made dense."""

from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.data.columns import quieted
from covaria.data.in_memory import ArraySource, as_slice
from covaria.data.memory import check_room
from covaria.data.sources import Source
from covaria.data.variables import Block, Kind, Variables
from covaria.kernels import scratch
from covaria.kernels.cpu.rank_scores import put_in_order

WIDEST = 1 << 16
"""The compact form of a column has at most this many entries."""
_DENSE_BYTES = 32
"""A dense cell takes so much in a task that needs whole rows, which makes a few copies."""


class SparseVariables(Variables):
    """Complete numbers of which most are zero, in a compact form.

    `values` holds each variable's other entries, at `rows`, and then enough zeros to make 0 the
    median. It leaves the remaining zeros out.
    """

    __slots__ = ("length", "rows")

    def __init__(self, values: FloatArray, rows: RowArray, length: int) -> None:
        super().__init__(Kind.NUMBER, values)
        self.rows, self.length = rows, length

    @property
    def n(self) -> int:
        return self.length

    def select(self, which: Any) -> "SparseVariables":
        return SparseVariables(self.values[which], self.rows[which], self.length)

    def dense(self) -> Variables:
        values, stored = np.zeros((len(self), self.length)), np.nonzero(self.values)
        values[stored[0], self.rows[stored]] = self.values[stored]
        return Variables(Kind.NUMBER, values)

    def rows_at(self, order: RowArray, which: IntArray | None = None) -> RowArray:
        """Turn the places of some variables' entries into their rows."""
        rows = scratch.empty(order.shape, np.uint32)
        put_in_order(self.rows, np.arange(len(self)) if which is None else which, order, rows)
        return rows

    def with_values(self, values: FloatArray) -> "SparseVariables":
        return SparseVariables(values, self.rows, self.length)

    def usable_rows(self) -> IntArray:
        return np.full(len(self), self.length)


class SparseSource(Source):
    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix.tocsc()
        # Repeated entries add up, and the user's matrix must not change.
        if not self.matrix.has_canonical_format:
            self.matrix = self.matrix.copy() if self.matrix is matrix else self.matrix
            self.matrix.sum_duplicates()
        if (cells := quieted(self.matrix.data)) is not self.matrix.data:
            self.matrix = type(self.matrix)(
                (cells, self.matrix.indices, self.matrix.indptr), matrix.shape
            )
        self.n_rows, self.names = matrix.shape[0], range(matrix.shape[1])

    def read(self, positions: IntArray) -> Block:
        subject = f"making {len(positions):,} sparse columns of {self.n_rows:,} rows dense"
        check_room(_DENSE_BYTES * self.n_rows * len(positions), subject, "pass fewer columns")
        dense = self.matrix[:, as_slice(positions)].toarray(order="F")
        return ArraySource(dense).read(np.arange(len(positions)))

    def on_rows(self, rows: IntArray) -> Source:
        return SparseSource(self.matrix[rows])

    def compact_cells(self, positions: IntArray) -> IntArray:
        starts, stops = self.matrix.indptr[positions], self.matrix.indptr[positions + 1]
        # Widths rise by steps, so that a block falls into few batches with little padding.
        least = 2 * (stops - starts).astype(np.int64) + 4
        step = 1 << np.maximum(np.frexp(least)[1] - 3, 3)
        widths = -(-least // step) * step
        return np.where(
            (widths <= min(self.n_rows // 2, WIDEST)) & ~self._gappy(starts, stops),
            widths,
            self.n_rows,
        )

    def _gappy(self, starts: IntArray, stops: IntArray) -> BoolArray:
        first = starts.min()
        gaps = first + np.flatnonzero(np.isnan(self.matrix.data[first : stops.max()]))
        return np.searchsorted(gaps, stops) > np.searchsorted(gaps, starts)

    def read_compact(self, positions: IntArray) -> Block:
        widths, parts = self.compact_cells(positions), []
        for width in np.unique(widths).tolist():
            places = np.flatnonzero(widths == width)
            if width == self.n_rows:
                parts += [(places[at], part) for at, part in self.read(positions[places]).parts]
                continue
            values, rows = np.zeros((len(places), width)), np.zeros((len(places), width), np.uint32)
            some = self.matrix[:, positions[places]]
            stored = np.arange(width // 2) < np.diff(some.indptr)[:, None]
            values[:, : width // 2][stored], rows[:, : width // 2][stored] = some.data, some.indices
            parts.append((places, SparseVariables(values, rows, self.n_rows)))
        return Block(len(positions), parts, {})
