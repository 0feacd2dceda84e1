"""Each column as a small block of features, the plainest first, for a regression to choose from.

They are the features of the conditional test, with the value itself in front, so that a straight
line is fitted exactly, and a missing cell as one more level.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.data.scaling import unit_rows
from covaria.data.variables import Block, Kind, Variables
from covaria.executors.products import sums_of_products
from covaria.inference.features import MOST_LEVELS, RankScores, features_of

CURVES = np.array([0.6, 0.5, 0.3, 0.3, 0.08])
"""The prior size of the trend, bend, wave, and squares of the first two, beside 1 for the value."""
NUMBER_WIDTH = 1 + len(CURVES)
_FIRST_WAVE, _LAST_WAVE, _WAVE_SIZE = 5, 16, 3.0
"""A long table adds faster cosines, whose prior size is `_WAVE_SIZE` over their order squared."""
_MOST_WAVE_CELLS = 1 << 23
FLAG, NUMBER, LEVELS, MANY_LEVELS, GROUP = range(5)


@dataclass(frozen=True)
class Part:
    """Columns whose blocks have one layout."""

    places: IntArray
    form: int
    values: FloatArray
    """(columns, features, rows), centred."""
    plain: int
    """How many features the plainer of a column's two models has."""


class Blocks:
    """The blocks of some columns, end to end, with their Gram matrices."""

    def __init__(self, parts: Sequence[Part]) -> None:
        count, n = sum(len(part.places) for part in parts), parts[0].values.shape[2]
        self.raw = np.concatenate([part.values.reshape(-1, n) for part in parts])
        self.starts, self.corners, self.widths, self.plain, self.forms = (
            np.empty(count, np.int64) for _ in range(5)
        )
        self._shapes, start, corner = [part.values.shape for part in parts], 0, 0
        for part in parts:
            (k, width, _), at = part.values.shape, part.places
            self.starts[at] = start + width * np.arange(k)
            self.corners[at] = corner + width**2 * np.arange(k)
            self.widths[at], self.plain[at], self.forms[at] = width, part.plain, part.form
            start, corner = start + k * width, corner + k * width**2
        self.values = self.raw
        self._crosses: dict[int, FloatArray] = {}

    def changed(self, change: Callable[[FloatArray], FloatArray]) -> "Blocks":
        """The same blocks with `change` applied to their raw features, as it is to the target."""
        blocks = copy(self)
        blocks.values, blocks._crosses = np.ascontiguousarray(change(self.raw)), {}
        vars(blocks).pop("grams", None)
        return blocks

    @lazy
    def grams(self) -> FloatArray:
        edges = np.cumsum([k * width for k, width, _ in self._shapes])
        parts = map(np.reshape, np.split(self.values, edges[:-1]), self._shapes)
        return np.concatenate([(values @ values.swapaxes(1, 2)).ravel() for values in parts])

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def layout(self) -> tuple[IntArray, IntArray, IntArray]:
        return self.corners, self.starts, self.widths

    def rows(self, place: int, width: int | None = None) -> slice:
        return slice(self.starts[place], self.starts[place] + (width or self.widths[place]))

    def crosses(self, rows: slice) -> FloatArray:
        """The products of a block's first features with all features. They serve every target."""
        if len(self._crosses.get(rows.start, ())) < rows.stop - rows.start:
            self._crosses[rows.start] = sums_of_products(self.values[rows], self.values)
        return self._crosses[rows.start][: rows.stop - rows.start]

    def largest(self, by_feature: FloatArray) -> FloatArray:
        """The largest entry of each block."""
        order = np.argsort(self.starts)
        return np.maximum.reduceat(by_feature, self.starts[order])[np.argsort(order)]


def waves_for(n: int, width: int) -> int:
    """Count the faster cosines that so many rows can fit, and that so many columns have room for.

    Where a curve is fitted too coarsely, any noisy copy of its column seems to add something.
    """
    wanted = min(round(n ** (1 / 3)), _LAST_WAVE) + 1 - _FIRST_WAVE
    return max(min(wanted, _MOST_WAVE_CELLS // (n * width)), 0)


def parts_of(block: Block, waves: int) -> Iterator[Part]:
    """A category with many levels gets one blank feature, since a fit must `encode` it."""
    for places, variables in block.parts:
        if variables.kind is Kind.NUMBER:
            yield from _of_numbers(places, variables.values, waves)
            continue
        for index, values in enumerate(variables.values):
            at = places[index : index + 1]
            if variables.kind is Kind.VECTOR:
                each = list(_of_numbers(np.arange(values.shape[1]), values.T, 0))
                firsts = [part.values[:, 0] for part in each]
                rest = [part.values[:, 1:].reshape(-1, len(values)) for part in each]
                yield Part(at, GROUP, np.vstack(firsts + rest)[None], values.shape[1])
            elif (codes := level_codes(values)).max() >= MOST_LEVELS:
                yield Part(at, MANY_LEVELS, np.zeros((1, 1, len(codes))), 1)
            elif codes.max() < 2:
                yield Part(at, FLAG, 2 * (codes - codes.mean())[None, None], 1)
            else:
                levels = features_of(Variables(Kind.CATEGORY, codes[None].astype(float))).values
                yield Part(at, LEVELS, sqrt(2) * levels, levels.shape[1])


def level_codes(values: FloatArray) -> IntArray:
    """0, 1, ... for the levels that occur, of which a missing cell is one."""
    codes = np.where(np.isnan(values), 0, values + 1).astype(np.int64)
    return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]


def encode(
    codes: IntArray, errors: FloatArray, subjects: IntArray | None, known: BoolArray | None = None
) -> FloatArray:
    """Give each row the shrunken mean of its level's (outputs, rows) errors in other subjects."""
    own = np.arange(len(codes))
    if subjects is not None:
        own = np.unique(subjects * (codes.max() + 1) + codes, return_inverse=True)[1]

    def of_others(weights: Any) -> Any:
        return np.bincount(codes, weights)[codes] - np.bincount(own, weights)[own]

    counts = of_others(np.ones(len(codes)) if known is None else known * 1.0)
    return unit_rows(np.array(list(map(of_others, errors))) / (counts + 2)) * sqrt(len(codes))


def _of_numbers(places: IntArray, values: FloatArray, waves: int) -> Iterator[Part]:
    missing = np.isnan(values)
    low, high = np.fmin.reduce(values, axis=1)[:, None], np.fmax.reduce(values, axis=1)[:, None]
    is_flag, has_gaps = ((values == low) | (values == high) | missing).all(axis=1), missing.any(1)
    for flags, gaps in [(True, False), (True, True), (False, False), (False, True)]:
        if not len(which := np.flatnonzero((is_flag == flags) & (has_gaps == gaps))):
            continue
        some, absent = values[which], missing[which]
        out = np.empty((len(which), (1 if flags else NUMBER_WIDTH + waves) + gaps, values.shape[1]))
        if flags:  # not standardised: a rare flag's effect is no larger than a common one's
            out[:, 0] = 2.0 * (some == high[which])
        else:
            out[:, 1:4] = RankScores(some, ~absent if gaps else None).of()
            np.square(out[:, 1:3], out=out[:, 4:6])
            out[:, 0] = unit_rows(np.where(absent, low[which], some) if gaps else some)
            _write_waves(out[:, 0], out[:, 1], out[:, NUMBER_WIDTH:][:, :waves])
            out[:, 1:NUMBER_WIDTH] *= CURVES[:, None]
        if gaps:
            known = ~absent[:, None]
            out[:, -1] = 0.0
            out -= (out * known).sum(axis=2, keepdims=True) / np.maximum(known.sum(2)[..., None], 1)
            out *= known
            out[:, -1] = 2.0 * absent
        out -= out.mean(axis=2, keepdims=True)
        if not flags:
            out[:, 0] /= out[:, 0].std(axis=1, keepdims=True) + 1e-300
        yield Part(places[which], FLAG if flags else NUMBER, out, 1)


def _write_waves(values: FloatArray, scores: FloatArray, out: FloatArray) -> None:
    """Their argument lies halfway between rank and value, to resolve the bulk and the tails."""
    from scipy.special import ndtr

    if not out.size:
        return
    spans = np.ptp(values, axis=1, keepdims=True) + 1e-300
    angles = np.pi * (ndtr(scores) + (values - values.min(axis=1, keepdims=True)) / spans) / 2
    before, wave = 1.0, (first := np.cos(angles))
    for order in range(2, _FIRST_WAVE + out.shape[1]):
        before, wave = wave, 2 * first * wave - before
        if order >= _FIRST_WAVE:
            out[:, order - _FIRST_WAVE] = _WAVE_SIZE / order**2 * wave


def are_copies(variables: Variables, column: Variables) -> BoolArray:
    """Whether each is the column in other units or labels, and has a cell only where that has."""
    own, others = column.values[0], variables.values
    present = ~np.isnan(others)
    shared = present & ~np.isnan(own)
    counts = shared.sum(axis=1)
    if column.kind is Kind.CATEGORY:
        pairs = ((own[rows], other[rows]) for other, rows in zip(others, shared, strict=True))
        sizes = [[len(np.unique(one)) for one in (a, b, a * len(own) + b)] for a, b in pairs]
        is_same = np.ptp(np.reshape(sizes, (-1, 3)), axis=1) == 0
    else:  # a gap takes the value of a shared row in both, which keeps a line a line
        filler = shared.argmax(axis=1)
        a = unit_rows(np.where(shared, own, own[filler, None]))
        b = unit_rows(np.where(shared, others, others[np.arange(len(others)), filler, None]))
        is_same = np.abs(np.einsum("ij,ij->i", a, b)) > 1 - 1e-12
    return np.asarray(is_same & (counts >= 0.98 * present.sum(axis=1)))
