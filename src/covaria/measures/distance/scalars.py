"""Scalar variables: sorted once, then crossed on a prefix tree in O(n log n)."""

from typing import Self

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, lazy
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.moments import Invariants
from covaria.kernels import scratch
from covaria.kernels.cpu.direct import DIRECT_ROWS, cross_directly
from covaria.kernels.cpu.distance import cross_sums
from covaria.kernels.cpu.folding import (
    POWER,
    ROWS,
    TOTAL,
    VARIANCE,
    Records,
    Sorted,
    fold,
    fold_long,
    key_count,
    key_of,
    write_records,
)
from covaria.kernels.cpu.invariants import scalar_invariants
from covaria.kernels.cpu.lanes import WIDTH
from covaria.kernels.cpu.sorting import sort_columns
from covaria.kernels.cpu.tree import WORD, WORD_BITS, aligned_empty, depth_for
from covaria.measures.distance.bounds import Features
from covaria.measures.distance.forms import Summable
from covaria.measures.distance.partition import Lookup, cross_long

ONE_TREE_ROWS = 1 << 16
"""Longer variables are partitioned, since one tree over all their ranks would miss the cache."""


class Scalars(Summable):
    """Sorted variables, folded about their medians: see `kernels.cpu.folding`."""

    values: FloatArray
    order: RowArray
    places: RowArray | None = None
    """The order of the stored values. It differs from that of the rows in a sparse variable."""

    def __init__(self, variables: Variables, diagonal: float) -> None:
        self.n, self.diagonal = variables.n, diagonal
        self.values, self.order = sort_columns(variables.values)
        self.places = self.order
        if isinstance(variables, SparseVariables):
            self.order = variables.rows_at(self.order)
        self._fold(self.n)

    @classmethod
    def of_sorted(
        cls, values: FloatArray, order: RowArray, rows: IntArray, diagonal: float
    ) -> Self:
        """Variables of so many `rows` each, whose other points lie at their medians."""
        scalars = cls.__new__(cls)
        scalars.n, scalars.diagonal = values.shape[1], diagonal
        scalars.values, scalars.order = values, order
        scalars._fold(rows)
        return scalars

    def _fold(self, rows: int | IntArray) -> None:
        self.summary = summary = np.empty((4, len(self.values)))
        summary[ROWS] = rows
        (fold_long if self.values.shape[1] > ONE_TREE_ROWS else fold)(
            self.values, self.diagonal, summary
        )
        self.rows, self.power = summary[ROWS], summary[POWER]
        self.total, self.variance = summary[TOTAL], summary[VARIANCE]

    @property
    def is_compact(self) -> bool:
        """Whether points at the median are left out. They add nothing to any sum over K."""
        return self.values.shape[1] < self.n

    def permuted(self, permutations: IntArray) -> Self:
        copies = self._copies(len(permutations), "values")
        copies.order = permutations.take(self.order[0], axis=1).astype(np.uint32)
        return copies

    @lazy
    def invariants(self) -> Invariants:
        sums = np.empty((len(Invariants._fields), len(self.values)))
        scalar_invariants(self.values, self.summary, self.diagonal, sums)
        return Invariants(*sums)

    @lazy
    def heights(self) -> FloatArray:
        """(k, 2, n and spare places): by row, the values below and above the median, or 0."""
        heights = np.zeros((len(self.values), 2, self.n + WIDTH))
        keys, _, by_key = self.records
        values, upper = np.take_along_axis(by_key, keys, axis=1), keys >> WORD_BITS & 1
        heights[:, 1, : self.n] = values * upper
        heights[:, 0, : self.n] = values - heights[:, 1, : self.n]
        return heights

    @lazy
    def records(self) -> Records:
        records = _blank_records(*self.values.shape)
        write_records(self.values, self.order, self.diagonal, records)
        return records

    @lazy
    def features(self) -> Features:
        return Features.of(self.values, self.order, self.total, self.variance, self.diagonal)

    @lazy
    def lookups(self) -> list[Lookup]:
        """What stands in for `records` where the variables are long."""
        return [Lookup(*one, self.diagonal) for one in zip(self.values, self.order, strict=True)]


def _blank_records(k: int, n: int) -> Records:
    return scratch.empty((k, n), np.uint32), scratch.empty((k, n)), _by_key(k, n - n // 2)


def _by_key(variables: int, ranks: int) -> FloatArray:
    keys = key_count(ranks)
    if 2 * ranks <= DIRECT_ROWS:  # only the tree reads whole lines
        return np.empty((variables, keys))
    return aligned_empty(variables * keys, np.float64).reshape(variables, keys)


def cross_scalars(xs: Scalars, ys: Scalars, left: IntArray, right: IntArray) -> FloatArray:
    """(2, pairs): sum K_ij L_ij, and the sum of the products of row sums."""
    if xs.n > ONE_TREE_ROWS:
        pairs, lookups = zip(left, right, strict=True), ys.lookups
        return np.transpose([cross_long(xs.values[i], xs.order[i], lookups[j]) for i, j in pairs])
    if len(xs.values) == 1 < len(ys.values):  # as in a permutation test: y should change seldom
        xs, ys, left, right = ys, xs, right, left
    x, y = (xs.values, xs.order), (ys.values, ys.order)
    return _cross(x, y, _blank_records(1, xs.n), left, right, xs.diagonal)


def cross_compact(xs: Scalars, ys: Scalars, left: IntArray, right: IntArray) -> FloatArray:
    """`cross_scalars` in a time that follows x's own points: y is ranked anew on their rows."""
    (k, width), pairs = xs.values.shape, np.arange(len(left))
    cells = right[:, None] * ys.n + xs.order[left]
    old_keys, row_sums = ys.records[0].take(cells), ys.records[1].take(cells)
    as_floats, places = sort_columns(Variables(Kind.NUMBER, old_keys.astype(np.float64)).values)
    rising, keys, by_key = (
        as_floats.astype(np.int64),
        np.empty_like(old_keys),
        _by_key(len(left), width),
    )
    new_keys = key_of(np.arange(width), rising >> WORD_BITS & 1)  # type: ignore[arg-type]
    keys[pairs[:, None], places] = new_keys
    by_key[pairs[:, None], new_keys] = ys.records[2][right[:, None], rising]
    in_place = np.tile(np.arange(width, dtype=np.uint32), (k, 1))
    no_ys, records = (ys.values[:0], ys.order[:0]), (keys, row_sums, by_key)
    return _cross((xs.values, in_place), no_ys, records, left, pairs, xs.diagonal)


def _cross(
    xs: Sorted, ys: Sorted, records: Records, left: IntArray, right: IntArray, diagonal: float
) -> FloatArray:
    sums = np.empty((2, len(left)))
    if xs[0].shape[1] <= DIRECT_ROWS:
        cross_directly(xs, ys, records, left, right, diagonal, sums)
    else:
        depth = depth_for(records[2].shape[1] // (2 * WORD))
        cross_sums(xs, ys, records, left, right, diagonal, depth, sums)
    return sums
