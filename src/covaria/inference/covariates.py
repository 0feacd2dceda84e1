"""Covariates as the columns of a regression.

Every variable loses its least-squares fit on a small *base*. Penalised *terms* hold what only some
variables need: a fine spline of each covariate, products of two, the joint cells of the
categories, and a Gaussian kernel over all.
"""

from collections.abc import Iterable
from functools import reduce
from itertools import chain, combinations, islice, product, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, lazy, slices
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.inference.features import by_size, row_places
from covaria.inference.terms import ROWS_AT_ONCE, Terms
from covaria.kernels.cpu.terms import decay

_MOST_DUMMIES = 24
"""A category with more levels is absorbed: its means are subtracted, and it gets no columns."""
_MOST_COSINES, _MOST_PIECES, _MOST_KNOTS = 4, 48, 800
_MOST_PRODUCTS, _MOST_CENTRES, _MOST_MODIFIERS = 120, 128, 10
_MOST_CELLS, _ROWS_PER_CELL = 400, 8
"""Joint cells form a term. If there are more, they are absorbed, as far as the rows allow."""
_DENSE_CELLS = 1 << 24
"""One term may have so many, so longer tables get fewer products and centres."""


class Covariates:
    """Complete columns of any kind. Neither their units nor their levels' names matter."""

    def __init__(
        self, columns: Iterable[Variables], n: int, subjects: IntArray | None = None
    ) -> None:
        self.n = n
        self.absorbed = [] if subjects is None else [subjects]
        """The codes of each category with many levels."""
        self.dummies: list[FloatArray] = []
        self.numbers: list[_Number] = []
        self.ranked: list[IntArray] = []
        """For each numeric covariate, which of its distinct values each row has."""
        columns, levels_of = list(columns), []
        self._sort_keys = [one.values[0] for one in columns if one.kind is Kind.NUMBER]
        found = parallel_map(
            lambda one: (one.kind is Kind.NUMBER, *np.unique(self._cells(one), False, True, True)),
            columns,
        )
        few = _few_values(n, [len(one[1]) for one in found if one[0]])
        for is_number, distinct, codes, counts in found:
            if len(distinct) == 1:
                continue
            self.ranked += [codes] * is_number
            if is_number and len(distinct) > few:
                self.numbers.append(_Number(distinct, codes, counts))
            elif len(distinct) > _MOST_DUMMIES:
                self.absorbed.append(codes)
            else:
                levels = np.argsort(-counts, kind="stable")[int(len(counts) == 2) :]
                self.dummies.append((codes == levels[:, None]) - counts[levels, None] / n)
                levels_of.append(codes)
        self.cells = None
        """The joint cell of each row, if several categories may act together in any way."""
        if len(levels_of) > 1:
            cells = reduce(lambda a, b: np.unique(a * _MOST_DUMMIES + b, False, True)[1], levels_of)
            if cells.max() < min(_MOST_CELLS, 2 * n / 3):
                self.cells = cells
            elif cells.max() < n / _ROWS_PER_CELL:
                self.absorbed.append(cells)
        self.absorbed = _finest(self.absorbed)

    @lazy
    def places(self) -> IntArray:
        """Each row's place once sorted by the numbers, which orders levels of equal size."""
        return row_places(self.n, *self._sort_keys)

    def _cells(self, column: Variables) -> Any:
        cells = column.values[0]
        return cells if column.kind is Kind.NUMBER else by_size(cells, self.places)

    def __bool__(self) -> bool:
        return bool(self.numbers or self.dummies or self.absorbed)

    @property
    def least_width(self) -> int:
        """The columns that a linear fit would need."""
        return len(self.numbers) + sum(max(1, len(one) - 1) for one in self.dummies)

    def base(self) -> FloatArray:
        """(columns, rows). Each number gets more of them as the rows allow."""
        room = (self.n / 11 - self.least_width) / max(len(self.numbers), 1)
        each = 1 + int(np.clip(room, 0, 1 + _MOST_COSINES))
        plain = np.vstack([np.ones(self.n), *self.dummies])
        base = np.empty((len(plain) + each * len(self.numbers), self.n))
        base[: len(plain)] = plain
        outs = base[len(plain) :].reshape(-1, each, self.n)
        for number, out in zip(self.numbers, outs, strict=True):
            cosines = chebvander(number.ramp, _MOST_COSINES).T
            smooth = number.standard, number.normal, cosines[2], cosines[1], *cosines[3:]
            for line, values in zip(out, smooth, strict=False):
                values.take(number.codes, out=line, mode="clip")
        return base

    def terms(self) -> Terms | None:
        pieces = min(
            max(self.n // 10, min(self.n // 4, 24)),
            _MOST_PIECES,
            _MOST_KNOTS // max(len(self.numbers), 1),
        )
        bands = parallel_map(lambda number: number.spline(max(pieces, 2)), self.numbers)
        if self.cells is not None:
            levels = np.eye(self.cells.max() + 1)
            bands.append(Band(np.ones((self.n, 1)), self.cells.astype(np.int32), levels))
        if not bands and len(self.dummies) < 2:
            return None
        sparse, priors = side_by_side(bands, self.n), [band.prior for band in bands]
        del bands  # On a long table they are as large as the columns that come next.
        dense, widths = self._interactions()
        return Terms(sparse, dense, priors + [np.eye(width) for width in widths])

    @lazy
    def modifiers(self) -> FloatArray:
        """(functions, rows). An effect whose sign changes with a covariate shows against these."""
        ramps = [number.ramp[number.codes] for number in self.numbers]
        return np.vstack([np.empty((0, self.n)), *ramps, *self.dummies])[:_MOST_MODIFIERS]

    def _interactions(self) -> tuple[FloatArray, list[int]]:
        """Give the products of two covariates beside the Gaussian kernel, and how many of each."""
        coordinates = [number.tamed[None, number.codes] for number in self.numbers] + self.dummies
        if len(coordinates) < 2:
            return np.empty((self.n, 0)), []
        points, most = np.vstack(coordinates), max(16, _DENSE_CELLS // self.n)
        lines = np.split(np.arange(len(points)), np.cumsum([len(one) for one in coordinates[:-1]]))
        pairs = chain.from_iterable(starmap(product, combinations(lines, 2)))
        first, second = np.transpose(list(islice(pairs, min(_MOST_PRODUCTS, most))))
        count = min(_MOST_CENTRES, max(2, self.n // 4), most)
        middles = ((np.arange(count) + 0.5) * self.n / count).astype(np.int64)
        centres = points[:, _in_order(points.round(9))[middles]]
        # One product with these gives every squared distance, over the points' total variance.
        factors = np.vstack([-2 * centres, np.square(centres).sum(axis=0), np.ones(count)])
        factors /= points.var(axis=1).sum()
        columns = np.empty((self.n, len(first) + count))

        def fill(rows: slice) -> None:
            some, out = points[:, rows], columns[rows]
            out[:, : len(first)] = (some[first] * some[second]).T
            padded = np.vstack([some, np.ones(len(out)), np.square(some).sum(axis=0)])
            np.matmul(padded.T, factors, out=out[:, len(first) :])
            decay(out, len(first))

        parallel_map(fill, slices(self.n, ROWS_AT_ONCE))
        return columns, [len(first), count]


def _in_order(points: FloatArray) -> IntArray:
    """Sort by each coordinate in turn. The first is enough if it has no ties."""
    order = np.argsort(points[0])
    return order if np.diff(points[0, order]).all() else np.lexsort(points[::-1])


def _finest(categories: list[IntArray]) -> list[IntArray]:
    """Drop each category that another determines, as subjects do their sites.

    It would add nothing to the fit, but its levels would be counted against the rows again.
    """

    def determines(fine: IntArray, coarse: IntArray) -> bool:
        by_level = np.empty(fine.max() + 1, np.int64)
        by_level[fine] = coarse
        return np.array_equal(by_level[fine], coarse)

    kept: list[IntArray] = []
    for codes in categories:
        if not any(determines(other, codes) for other in kept):
            kept = [other for other in kept if not determines(codes, other)] + [codes]
    return kept


def _few_values(n: int, sizes: list[int]) -> int:
    """A number with at most so many values is fitted as a category, as it may be a batch's code.

    Many such numbers, like the items of a questionnaire, need more rows for that.
    """
    generous, sparing = np.clip([n // 12, n // 40], 2, 12).tolist()
    width = sum(size - 1 if size <= generous else 1 for size in sizes)
    return generous if width <= n / 8 else sparing


class _Number:
    """A numeric covariate. Its arrays have an entry for each distinct value."""

    def __init__(self, distinct: FloatArray, codes: IntArray, counts: IntArray) -> None:
        from scipy.special import ndtri

        self.codes, n = codes, len(codes)
        self.shares = (counts.cumsum() - counts / 2) / n
        self.normal = ndtri(self.shares)
        centred = distinct / 2 - distinct[np.searchsorted(self.shares, 0.5) - 1] / 2
        centred /= np.abs(centred).max()
        centred -= counts @ centred / n
        self.standard = centred / np.sqrt(counts @ centred**2 / n)
        is_tame = np.abs(self.standard - self.normal).max() < 2
        self.tamed = self.standard if is_tame else self.normal
        """The values, or where a long tail would crush them, their normal scores."""

    @property
    def ramp(self) -> FloatArray:
        return np.cos(np.pi * self.shares)

    def spline(self, pieces: int) -> "Band":
        """Cubic, with knots at even steps of the normal score, so that the tails get their share.

        Its prior favours coefficients that change slowly, as in Eilers and Marx's (1996) P-splines.
        The values follow de Boor's (1972) recurrence; SciPy's design matrix takes far longer.
        """
        steps = np.linspace(self.normal[0], self.normal[-1], pieces + 1)
        inner = np.unique(np.interp(steps, self.normal, self.standard))
        knots, x = np.r_[inner[[0] * 3], inner, inner[[-1] * 3]], self.standard
        piece = inner[1:-1].searchsorted(x, "right").astype(np.int32)
        near = [knots[shift:].take(piece) for shift in range(1, 7)]
        values = np.zeros((4, len(x)))
        values[0] = 1.0
        for degree in range(1, 4):
            for at in reversed(range(degree)):
                low, high = near[3 + at - degree], near[3 + at]
                rising = values[at] * (x - low) / (high - low)
                values[at + 1] += rising
                values[at] -= rising
        count = len(inner) + 2
        waves = np.arange(1, count)
        prior = np.cos(np.pi * np.outer(np.arange(count) + 0.5, waves) / count) / waves**1.5
        return Band(values.T.take(self.codes, axis=0), piece[self.codes], prior)


class Band(NamedTuple):
    """A term with a few entries in each row, which lie in consecutive columns."""

    entries: FloatArray
    first: NDArray[np.int32]
    prior: FloatArray


def side_by_side(bands: list[Band], n: int) -> Any:
    """Put the columns of some bands into one CSR matrix."""
    from scipy.sparse import csr_array

    places, width = [np.empty((n, 0), np.int32)], 0
    for entries, first, prior in bands:
        places.append(first[:, None] + np.arange(width, width + entries.shape[1], dtype=np.int32))
        width += len(prior)
    entries = np.hstack([np.empty((n, 0)), *(band.entries for band in bands)])
    starts = np.arange(n + 1, dtype=np.int32 if entries.size < 1 << 31 else None) * entries.shape[1]
    return csr_array((entries.ravel(), np.hstack(places).ravel(), starts), (n, width))
