"""Covariates as the columns of a regression.

Every variable loses its least-squares fit on a small *base*. Penalised *terms* hold what only some
variables need: a fine spline of each covariate, products of two, the joint cells of the
categories, and a Gaussian kernel over all.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, islice
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.data.variables import Kind, Variables
from covaria.inference.features import by_size, row_places

_MOST_DUMMIES = 24
"""A category with more levels is absorbed: its means are subtracted, and it gets no columns."""
_MOST_COSINES, _MOST_PIECES, _MOST_KNOTS = 4, 48, 800
_MOST_PRODUCTS, _MOST_CENTRES, _MOST_MODIFIERS = 120, 128, 10
_MOST_CELLS, _ROWS_PER_CELL = 400, 8
"""Joint cells form a term. If there are more, they are absorbed, as far as the rows allow."""
_DENSE_CELLS = 1 << 24
"""One term may have so many, so longer tables get fewer products and centres."""


@dataclass(frozen=True)
class Term:
    columns: Any
    """(rows, coefficients), dense or sparse."""
    prior: FloatArray | None = None
    """A root of the coefficients' covariance, up to a factor. By default they are independent."""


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
        found = [
            (column.kind is Kind.NUMBER, *np.unique(self._cells(column), False, True, True))
            for column in columns
        ]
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
        extra = int(np.clip(room, 0, 1 + _MOST_COSINES))
        parts = [np.ones(self.n), *self.dummies]
        for number in self.numbers:
            cosines = np.cos(
                np.pi * np.outer(np.r_[2, 1, 3, 4][: max(extra - 1, 0)], number.shares)
            )
            smooth = np.vstack([number.standard, number.normal, cosines])[: 1 + extra]
            parts.append(smooth[:, number.codes])
        return np.vstack(parts)

    def terms(self) -> list[Term]:
        from scipy.sparse import csr_array

        pieces = min(
            max(self.n // 10, min(self.n // 4, 24)),
            _MOST_PIECES,
            _MOST_KNOTS // max(len(self.numbers), 1),
        )
        terms = [number.spline(max(pieces, 2)) for number in self.numbers]
        if self.cells is not None:
            terms.append(Term(csr_array((np.ones(self.n), self.cells, np.arange(self.n + 1)))))
        if len(self._coordinates) > 1:
            terms += [self._products(), self._kernel()]
        return terms

    def modifiers(self) -> FloatArray:
        """(functions, rows). An effect whose sign changes with a covariate shows against these."""
        ramps = [np.cos(np.pi * number.shares)[number.codes] for number in self.numbers]
        return np.vstack([np.empty((0, self.n)), *ramps, *self.dummies])[:_MOST_MODIFIERS]

    @lazy
    def _coordinates(self) -> list[FloatArray]:
        return [number.tamed[None, number.codes] for number in self.numbers] + self.dummies

    def _products(self) -> Term:
        pairs = combinations(self._coordinates, 2)
        products = (a * b for first, second in pairs for a in first for b in second)
        most = min(_MOST_PRODUCTS, max(16, _DENSE_CELLS // self.n))
        return Term(np.array(list(islice(products, most))).T)

    def _kernel(self) -> Term:
        points = np.vstack(self._coordinates)
        count = min(_MOST_CENTRES, max(2, self.n // 4), max(16, _DENSE_CELLS // self.n))
        middles = ((np.arange(count) + 0.5) * self.n / count).astype(np.int64)
        centres = points[:, np.lexsort(points.round(9)[::-1])[middles]]
        kernel = 2 * points.T @ centres
        kernel -= np.square(points).sum(axis=0)[:, None]
        kernel -= np.square(centres).sum(axis=0)
        kernel /= points.var(axis=1).sum()
        return Term(np.exp(kernel, out=kernel))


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

    def spline(self, pieces: int) -> Term:
        """Cubic, with knots at even steps of the normal score, so that the tails get their share.

        Its prior favours coefficients that change slowly, as in Eilers and Marx's (1996) P-splines.
        """
        from scipy.interpolate import BSpline

        steps = np.linspace(self.normal[0], self.normal[-1], pieces + 1)
        inner = np.unique(np.interp(steps, self.normal, self.standard))
        knots = np.r_[inner[[0] * 3], inner, inner[[-1] * 3]]
        columns = BSpline.design_matrix(self.standard[self.codes], knots, 3)
        count = columns.shape[1]
        waves = np.arange(1, count)
        return Term(
            columns, np.cos(np.pi * np.outer(np.arange(count) + 0.5, waves) / count) / waves**1.5
        )
