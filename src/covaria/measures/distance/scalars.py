"""Scalar variables: sorted once, then crossed on a prefix tree in O(n log n)."""

from typing import Self

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, lazy
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.moments import Invariants
from covaria.kernels.cpu import distance as kernels
from covaria.kernels.cpu.folding import KEY, VALUE, fold, write_records
from covaria.kernels.cpu.invariants import scalar_invariants
from covaria.kernels.cpu.lanes import WIDTH
from covaria.kernels.cpu.sorting import sort_columns
from covaria.measures.distance.forms import Summable
from covaria.measures.distance.partition import Lookup, cross_long

ONE_TREE_ROWS = 1 << 16
"""Longer variables are partitioned, since one tree over all their ranks would miss the cache."""


class Scalars(Summable):
    """Sorted variables, folded about their medians: see `kernels.cpu.folding`."""

    values: FloatArray
    order: RowArray

    def __init__(self, variables: Variables, diagonal: float) -> None:
        self.n, self.diagonal = variables.n, diagonal
        self.values, self.order = sort_columns(variables.values)
        if isinstance(variables, SparseVariables):
            self.order = np.take_along_axis(variables.rows, self.order, axis=1)
        summary = np.empty((3, len(variables)))
        fold(self.values, self.n, diagonal, summary)
        self.power, self.total, self.variance = summary[0], summary[1], summary[2]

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
        scalar_invariants(self.values, self.n, self.total, self.diagonal, sums)
        return Invariants(*sums)

    @lazy
    def heights(self) -> FloatArray:
        """(k, 2, n and spare places): by row, the values below and above the median, or 0."""
        heights = np.zeros((len(self.values), 2, self.n + WIDTH))
        values, upper = self.records[..., VALUE], self.records[..., KEY].astype(np.int32) & 1
        heights[:, 1, : self.n] = values * upper
        heights[:, 0, : self.n] = values - heights[:, 1, : self.n]
        return heights

    @lazy
    def records(self) -> FloatArray:
        """(k, n, 3): what the cross sums look up, by row, in the variable that plays y."""
        records = np.empty((*self.values.shape, 3))
        write_records(self.values, self.order, self.diagonal, records)
        return records

    @lazy
    def lookups(self) -> list[Lookup]:
        """What stands in for `records` where the variables are long."""
        return [Lookup(*one, self.diagonal) for one in zip(self.values, self.order, strict=True)]


def cross_scalars(xs: Scalars, ys: Scalars, left: IntArray, right: IntArray) -> FloatArray:
    """(2, pairs): sum K_ij L_ij, and the sum of the products of row sums."""
    if xs.n > ONE_TREE_ROWS:
        pairs, lookups = zip(left, right, strict=True), ys.lookups
        return np.transpose([cross_long(xs.values[i], xs.order[i], lookups[j]) for i, j in pairs])
    sums = np.empty((2, len(left)))
    shape = kernels.tree_shape(xs.n - xs.n // 2)
    kernels.cross_sums(xs.values, xs.order, ys.records, left, right, xs.diagonal, shape, sums)
    return sums


def cross_compact(xs: Scalars, ys: Scalars, left: IntArray, right: IntArray) -> FloatArray:
    """`cross_scalars` in a time that follows x's own points: y is ranked anew on their rows."""
    width, pairs = xs.values.shape[1], np.arange(len(left))
    records = ys.records.reshape(-1, 3).take(right[:, None] * ys.n + xs.order[left], axis=0)
    keys, by_key = sort_columns(Variables(Kind.NUMBER, records[..., KEY]).values)
    records[pairs[:, None], by_key, KEY] = 2 * np.arange(width) + (keys.astype(np.int64) & 1)
    in_place = np.tile(np.arange(width, dtype=np.uint32), (len(xs.values), 1))
    sums = np.empty((2, len(left)))
    shape = kernels.tree_shape(width)
    kernels.cross_sums(xs.values, in_place, records, left, pairs, xs.diagonal, shape, sums)
    return sums
