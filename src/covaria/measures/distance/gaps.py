"""Forms of variables on some of their rows, with no new sort.

A point at the median adds nothing to any sum over a kernel. So a sorted variable leaves rows out by
moving them to the median of the rest, and a partner with few values need only count without them.
"""

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray, lazy
from covaria.data.variables import Kind, Variables
from covaria.kernels import scratch
from covaria.kernels.cpu.missing import keep_sorted
from covaria.kernels.cpu.sorting import sort_columns
from covaria.kernels.cpu.steps import count_levels
from covaria.measures.distance.categories import Categories
from covaria.measures.distance.forms import Summable
from covaria.measures.distance.scalars import Scalars
from covaria.measures.distance.steps import Steps, find_levels


class Maskable:
    """Numbers or categories, prepared as far as they can be before their rows are known."""

    def __init__(self, variables: Variables, complete: bool, diagonal: float) -> None:
        self.variables, self.complete, self.diagonal = variables, complete, diagonal
        self.is_category = variables.kind is Kind.CATEGORY
        self.levels = None if self.is_category else find_levels(variables)

    def _filled(self) -> Variables:
        return self.variables if self.complete else self.variables.filled()

    @lazy
    def _sorted(self) -> tuple[FloatArray, RowArray]:
        return sort_columns(self._filled().values)

    @property
    def order(self) -> RowArray:
        return self._sorted[1]

    @lazy
    def _categories(self) -> Categories:
        return Categories(self._filled(), self.diagonal)

    def in_order(self, which: IntArray, kept: BoolArray, sizes: IntArray) -> "Masked":
        values, order = scratch.empty(kept.shape), scratch.empty(kept.shape, np.uint32)
        keep_sorted(*self._sorted, which, kept, sizes, (values, order))
        varies = values[:, 0] < values[:, -1]
        return Scalars.of_sorted(values, order, sizes, self.diagonal), varies

    def counted(self, which: IntArray, kept: BoolArray) -> "Masked":
        if self.levels is not None:
            (levels, _, codes), counts = self.levels, np.empty((len(which), 3), np.int64)
            count_levels(codes, which, kept, counts)
            return Steps(levels[which], counts, codes[which], self.diagonal), _vary(counts)
        whole, (pairs, rows) = self._categories, np.divmod(np.flatnonzero(~kept), kept.shape[1])
        left = whole.counts[which]
        lost = pairs * left.shape[1] + whole.codes[which[pairs], rows]
        left -= np.bincount(lost, minlength=left.size).reshape(left.shape)
        return whole.with_counts(which, left), _vary(left)


def _vary(counts: FloatArray | IntArray) -> BoolArray:
    return np.count_nonzero(counts, axis=1) > 1


Masked = tuple[Summable, BoolArray]
"""A form with a variable for each pair, and which of those vary on their rows."""


def on_kept_rows(
    xs: Maskable, ys: Maskable, pairs: tuple[IntArray, IntArray], kept: BoolArray, sizes: IntArray
) -> tuple[Masked, Masked]:
    """Aligned forms, for pairs with `sizes` kept rows. At most one side is of categories."""
    counts_x = xs.is_category or (xs.levels is not None and not ys.is_category)
    counts_y = not counts_x and (ys.is_category or ys.levels is not None)
    return (
        xs.counted(pairs[0], kept) if counts_x else xs.in_order(pairs[0], kept, sizes),
        ys.counted(pairs[1], kept) if counts_y else ys.in_order(pairs[1], kept, sizes),
    )
