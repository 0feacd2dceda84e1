"""Which way a relation goes: up, down or neither; or the class in which a variable is highest.

A number is cut into slices by rank, and the other side's trend is averaged in each. A relation
turns if those means surely go both up and down, which they cannot do along a flag.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.classes import ClassFlags
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.explained import Sorted
from covaria.inference.features import TREND, Features
from covaria.kernels.cpu.cells import sum_by_class
from covaria.kernels.cpu.slicing import read_slices

Directions = NDArray[np.int8]

_NOTICEABLE = 2.0
"""A trend, in standard errors."""


@dataclass(frozen=True)
class Trends:
    """The trends of some numbers, laid out for `read_slices`."""

    columns: NDArray[np.float32]
    totals: FloatArray
    variances: FloatArray

    @classmethod
    def of(cls, features: Features) -> Self:
        trends = features.values[:, TREND]
        parts = [trends] if features.present is None else [trends, features.present]
        columns = np.ascontiguousarray(np.vstack(parts).T, np.float32)
        variances = np.vecdot(trends, trends) / features.counts
        return cls(columns, columns.sum(axis=0, dtype=np.float64), variances)

    @classmethod
    def of_classes(cls, flags: ClassFlags) -> Self:
        shares, totals = flags.sizes / flags.n, np.append(flags.sizes, 0.0)
        return cls(flags.codes[:, None].astype(np.float32), totals, shares * (1 - shares))

    def along(self, x: Sorted) -> tuple[FloatArray, BoolArray]:
        """For each x and each of these: the trend in standard errors, and whether it turns."""
        shape = len(x[0]), len(self.variances)
        deviates, turns = np.empty(shape), np.empty(shape, np.bool_)
        read_slices(*x, self.columns, self.totals, self.variances, deviates, turns)
        return deviates, turns


def directions_against(x: Sorted, y: Trends, amounts: Trends | None = None) -> Directions:
    """Give +1 or -1 where a target rises or falls along x, and 0 where it turns or is flat.

    Where a lone target's ranks show no trend, its `amounts` may, as when only its tail grows.
    """
    deviates, turns = y.along(x)
    if (
        amounts is not None
        and (flat := (np.abs(deviates) <= _NOTICEABLE)[:, 0] & ~turns[:, 0]).any()
    ):
        deviates[flat], turns[flat] = amounts.along((x[0][flat], x[1][flat], x[2][flat]))
    return _signs(deviates, turns)


def directions_between(x: Sorted, y: Sorted, x_trends: Trends, y_trends: Trends) -> Directions:
    """Do the same with neither as the target. One of a pair that has two values cannot turn."""
    (forth, y_turns), (back, x_turns) = y_trends.along(x), x_trends.along(y)
    can_turn = np.outer(_has_middle(x), _has_middle(y))
    return _signs((forth + back.T) / 2, (y_turns | x_turns.T) & can_turn)


def _has_middle(x: Sorted) -> BoolArray:
    rising, _, counts = x
    highest = np.take_along_axis(rising, counts[:, None] - 1, 1)
    return np.asarray(((rising > rising[:, :1]) & (rising < highest)).any(axis=1))


def _signs(deviates: FloatArray, turns: BoolArray) -> Directions:
    return (np.sign(deviates) * ((np.abs(deviates) > _NOTICEABLE) & ~turns)).astype(np.int8)


def class_sums(x: Variables, codes: FloatArray | IntArray) -> FloatArray:
    """Give (3, variables, classes): the sums, and the counts of all values and of positive ones."""
    classes = codes.astype(np.uint32)
    sizes = np.bincount(classes)
    rows = x.rows if isinstance(x, SparseVariables) else np.empty((0, 0), np.uint32)
    sum_by_class(x.values, rows, classes, found := np.zeros((len(x), len(sizes), 3)))
    found[..., 1] = sizes - found[..., 1]
    return found.transpose(2, 0, 1)


def highest_classes(x: Variables, codes: FloatArray) -> IntArray:
    """For each variable, find the class with the greatest mean."""
    sums, counts, _ = class_sums(x, codes)
    return np.where(counts > 0, sums / np.maximum(counts, 1), -np.inf).argmax(axis=1)


def solid_levels(counts: Any) -> BoolArray:
    """Mark the levels that have the rows to count as the highest or the lowest: at least two."""
    return np.asarray(counts >= min(10, np.sort(counts)[-2], np.median(counts[counts > 0])))


def extreme_levels(codes: FloatArray, y: FloatArray) -> IntArray:
    """Find a row of the level in which y is highest, and one of that in which it is lowest."""
    known = np.flatnonzero(~np.isnan(codes))
    sums, counts, _ = class_sums(Variables(Kind.NUMBER, y[None, known]), codes[known])[:, 0]
    means = np.where(solid_levels(counts), sums / np.maximum(counts, 1), np.nan)
    return np.argmax(codes == np.array([[np.nanargmax(means)], [np.nanargmin(means)]]), axis=1)
