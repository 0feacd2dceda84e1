"""The flags of a category's classes, all crossed with a sorted number in one O(n) pass."""

import numpy as np

from covaria.basics import FloatArray, RowArray
from covaria.data.classes import ClassFlags
from covaria.kernels.cpu.classes import sum_within_classes
from covaria.measures.distance.scalars import Scalars
from covaria.measures.distance.steps import Steps


class Flags(Steps):
    """Each has one step. Against any partner but `Scalars` they are `Steps` like any others."""

    def __init__(self, flags: ClassFlags, diagonal: float) -> None:
        self.classes, k = flags.codes, len(flags)
        counts = np.column_stack([flags.n - flags.sizes, np.zeros(k, np.int64), flags.sizes])
        codes = 3 * flags.marks.view(np.uint8)
        super().__init__(np.tile([0.0, 0.0, 1.0], (k, 1)), counts, codes, diagonal)


def cross_flags(xs: Scalars, ys: Flags) -> FloatArray:
    """(2, pairs) of a grid: sum K_ij L_ij, and the sum of the products of row sums.

    A flag's kernel is its height between the rows beyond its median, and 0 elsewhere. Those are the
    rows of its class, unless that holds most rows.
    """

    def within(classes: RowArray, count: int) -> FloatArray:
        sums = np.empty((2, len(xs.values), count))
        sum_within_classes(xs.values, xs.order, classes, xs.diagonal, sums)
        return sums

    sums = within(ys.classes, len(ys.codes))
    for majority in np.flatnonzero(ys.median_codes).tolist():
        sums[..., majority] = within((ys.classes == majority).astype(np.uint32), 1)[..., 0]
    sums[0] *= ys.heights[:, 1]
    sums[1] *= ys.row_sums.max(axis=1)
    return sums.reshape(2, -1)
