"""A variable as a few bounded functions of it, which together show most kinds of dependence.

A number gets its normal score, and cosines of its rank: the eigenfunctions of the distance kernel
on ranks. A category gets the indicators of its levels.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray, lazy
from covaria.data.classes import ClassFlags
from covaria.data.variables import Kind, Variables
from covaria.kernels import scratch
from covaria.kernels.cpu.rank_scores import longest_ties, put_in_order, write_scores
from covaria.kernels.cpu.sorting import sort_columns

TREND, BEND, WAVE, LEVEL = range(4)
"""The shapes of feature: a clipped normal score, cos 2 pi u, cos 3 pi u, and an indicator."""
NORMAL_SCORE, RAMP = 3, 4
"""Two other trends: the normal score unclipped, for fitting; and -cos pi u."""
END_SHAPES = (5, 6)
"""Two functions that die away from the low and from the high end. Faster cosines follow them."""
SHAPES = (TREND, BEND, WAVE)
UNFITTED = (RAMP, BEND, WAVE)
"""Of a series that rises steadily, the ramp fills one cosine term, and a normal score many."""
MOST_LEVELS = 32
"""Rarer levels share indicators."""

_CLIP, _END = 2.5, 0.04
_MOST_STEPS = 1 << 16
_LARGEST = np.finfo(np.float64).max
_ROUNDING = 1e-12
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Features:
    values: FloatArray
    """(variables, features, rows), with mean 0; 0 in a missing row, and in a spare feature."""
    shapes: IntArray
    """Each feature has one."""
    present: BoolArray | None = None
    """(variables, rows), if any cell is missing."""
    spent: FloatArray | None = None
    """(variables, features): the degrees of freedom of any fit that was made for this one alone."""
    normal: BoolArray | None = None
    """(variables, features): those that are about normal, as a finely graded number's trend is."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n(self) -> int:
        return self.values.shape[2]

    @property
    def flat(self) -> FloatArray:
        return self.values.reshape(-1, self.values.shape[2])

    @lazy
    def counts(self) -> FloatArray:
        """The rows that each variable has."""
        k, n = len(self), self.n
        return np.full(k, float(n)) if self.present is None else self.present.sum(axis=1) * 1.0

    @lazy
    def gram(self) -> FloatArray:
        """(variables, features, features)"""
        values = self.values
        if len(self.shapes) > len(SHAPES):
            return values @ values.swapaxes(1, 2)
        return np.vecdot(values[:, :, None], values[:, None])  # a third of the time, for so few

    @lazy
    def squares(self) -> FloatArray:
        """Each feature's sum of squares; exactly 0 where only rounding is left of it."""
        return without_rounding(np.vecdot(self.values, self.values), self.n)

    def crossed(self, right: FloatArray) -> FloatArray:
        return crossed(self.values, right)

    def squares_crossed(self, right: FloatArray) -> FloatArray:
        return crossed(self.values**2, right)

    def select(self, which: IntArray) -> "Features":
        figures = self.present, self.spent, self.normal
        chosen: list[Any] = [None if one is None else one[which] for one in figures]
        return Features(self.values[which], self.shapes, *chosen)

    def with_values(self, values: FloatArray) -> "Features":
        """The same features after a change, which may be given flat."""
        return replace(self, values=values.reshape(len(self), len(self.shapes), -1))


def without_rounding(squares: FloatArray, n: int) -> FloatArray:
    return np.where(squares > _ROUNDING * n, squares, 0.0)


def crossed(left: FloatArray, right: FloatArray) -> FloatArray:
    """(x, its feature, y, its feature): sums over the last axis of two such (k, r, n) arrays."""
    n = left.shape[2]
    if len(right) * right.shape[1] <= 3:  # a matrix product would spend longer in packing
        return np.vecdot(left[:, :, None, None], right)
    return (left.reshape(-1, n) @ right.reshape(-1, n).T).reshape(*left.shape[:2], *right.shape[:2])


class RankScores:
    """Sorted columns of numbers, given as (k, n) with NaN in the gaps."""

    def __init__(
        self,
        values: FloatArray,
        present: BoolArray | None = None,
        order: RowArray | None = None,
        hidden: int = 0,
    ) -> None:
        """Complete columns may come with their `order`, which saves the sort.

        Sparse ones have `hidden` more zeros than they show.
        """
        (k, self.n), self.hidden = values.shape, hidden
        self.counts = np.full(k, self.n) if present is None else present.sum(axis=1)
        if present is not None:  # gaps go last, but not far out, which would slow the sort
            greatest = np.fmax.reduce(values, axis=1, keepdims=True, initial=0.0)
            values = np.where(present, values, np.nextafter(greatest, _LARGEST))
        values = Variables(Kind.NUMBER, values).values
        if order is None:
            self.rising, self.order = sort_columns(values)
        else:
            self.rising, self.order = scratch.empty(values.shape), order
            put_in_order(values, np.arange(k), order, self.rising)
        self.ties = np.empty(k, np.int64)
        """The most rows that share one value."""
        longest_ties(self.rising, self.counts, self.ties)

    def of(self, functions: tuple[int, ...] = SHAPES, which: IntArray | None = None) -> FloatArray:
        """(columns, functions, rows). Tied values share the mean over their ranks."""
        which = np.arange(len(self.counts)) if which is None else which
        scores = scratch.empty((len(which), len(functions), self.n))
        running = running_sums(self.n + self.hidden, functions)
        columns = self.rising, self.order, self.counts, self.ties, which, self.hidden
        write_scores(*columns, running, scores)
        return scores


def cosine(order: int) -> int:
    """Return the number of the function cos(order pi u), for an order of 2 or more."""
    return order - 1 if order < 4 else order + 3


@lru_cache(16)
def running_sums(n: int, functions: tuple[int, ...]) -> FloatArray:
    """Sum these functions over equal steps of rank: one for each row, up to a limit."""
    from scipy.special import ndtri

    steps = min(n, _MOST_STEPS)
    u = (np.arange(steps) + 0.5) / steps

    def values(function: int) -> FloatArray:
        if function in (TREND, NORMAL_SCORE):
            return ndtri(u).clip(-_CLIP, _CLIP) if function == TREND else ndtri(u)
        if function in END_SHAPES:
            near = np.exp(-u / _END)[:: 1 if function == END_SHAPES[0] else -1]
            return (near - near.mean()) / near.std()
        if function == RAMP:
            return -np.sqrt(2) * np.cos(np.pi * u)
        return np.sqrt(2) * np.cos(np.pi * (function + 1 if function <= WAVE else function - 3) * u)

    return np.pad(np.cumsum(list(map(values, functions)), axis=1), [(0, 0), (1, 0)])


def gaps_of(variables: Variables) -> BoolArray | None:
    """`present`, or None if no cell is missing."""
    return None if (present := variables.present()).all() else present


def features_of(variables: Variables, order: RowArray | None = None) -> Features:
    """With nothing fitted. A vector has the features of each of its coordinates."""
    if variables.kind is Kind.CATEGORY:
        return indicators(variables)
    if isinstance(variables, ClassFlags):
        return _of_flags(variables)
    present = gaps_of(variables)
    numbers, rows = as_numbers(variables, present)
    return of_numbers(RankScores(numbers, rows, order).of(UNFITTED), len(variables), present)


def _of_flags(flags: ClassFlags) -> Features:
    """A flag needs no sort: each of its two values has the functions' means over its ranks."""
    running = running_sums(flags.n, UNFITTED)
    steps = running.shape[1] - 1
    edges = (flags.n - flags.sizes) * (steps / flags.n)
    below = np.array([np.interp(edges, np.arange(steps + 1), sums) for sums in running])
    values = np.repeat((below / edges).T[..., None], flags.n, axis=2)
    members = np.flatnonzero(flags.codes < len(flags))
    above = (running[:, -1:] - below) / (steps - edges)
    values[flags.codes[members], :, members] = above.T[flags.codes[members]]
    return Features(values, np.array(SHAPES))


def as_numbers(
    variables: Variables, present: BoolArray | None
) -> tuple[FloatArray, BoolArray | None]:
    """Each coordinate of each variable as a row, and where it is present."""
    if variables.kind is not Kind.VECTOR:
        return variables.values, present
    numbers = variables.values.swapaxes(1, 2).reshape(-1, variables.n)
    return numbers, None if present is None else present.repeat(variables.values.shape[2], axis=0)


def of_numbers(values: FloatArray, k: int, present: BoolArray | None, *figures: Any) -> Features:
    """Gather the features of `as_numbers`, and any figures about them, by variable again."""
    values = values.reshape(k, -1, values.shape[-1])
    shapes = np.resize(SHAPES, values.shape[1])
    return Features(values, shapes, present, *(one.reshape(k, -1) for one in figures))


def row_places(n: int, *keys: FloatArray) -> IntArray:
    """Return each row's place in the order of the keys, or else in a fixed scramble.

    The table's own order will not do, since it may be that of the target.
    """
    scrambled = np.arange(n) * _GOLDEN
    scrambled -= np.floor(scrambled)
    places = np.empty(n, np.int64)
    places[np.lexsort((scrambled, *keys)) if keys else np.argsort(scrambled)] = np.arange(n)
    return places


def by_size(labels: FloatArray, places: IntArray | None = None) -> IntArray:
    """Number each row's level from the commonest down, so that the levels' names never matter.

    Levels of one size go by the least of their `row_places`. A gap is -1.
    """
    known, numbers = ~np.isnan(labels), np.full(len(labels), -1)
    codes = labels[known].astype(np.int64)
    sizes = np.bincount(codes)
    firsts = np.full(len(sizes), len(labels))
    np.minimum.at(firsts, codes, (row_places(len(labels)) if places is None else places)[known])
    numbers[known] = np.lexsort((firsts, -sizes)).argsort()[codes]
    return numbers


def indicators(categories: Variables, places: IntArray | None = None) -> Features:
    codes, present, own = categories.values, gaps_of(categories), MOST_LEVELS // 2
    places = row_places(categories.n) if places is None else places
    levels = np.array([by_size(column, places) for column in codes])
    slots = np.where(levels < own, levels, own + levels % own)
    marks = slots.astype(np.int8)[:, None] == np.arange(slots.max() + 1, dtype=np.int8)[:, None]
    counts = codes.shape[1] if present is None else present.sum(axis=1)[:, None, None]
    values = marks - np.count_nonzero(marks, axis=2, keepdims=True) / counts
    if present is not None:
        values *= present[:, None]
    return Features(values, np.full(values.shape[1], LEVEL), present)
