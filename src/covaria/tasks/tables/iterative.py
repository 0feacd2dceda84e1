"""Iterative screening (after Zhong and Zhu, 2015): rank what the columns chosen so far leave.

Each round replaces every remaining column by its least-squares residual on the chosen ones, and
chooses the residuals that depend most on the target. So a copy of a chosen column has nothing left,
while a column that matters only together with the chosen ones comes to light.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.sources import Source
from covaria.data.variables import Block, Kind, Variables, by_gaps
from covaria.executors.threads import tracked
from covaria.measures.shared.scaling import unit_rows

MOST_CHOSEN = 128
"""Later columns are ranked by what these leave of them. It bounds the time and the memory."""
_EXPLAINED = 0.95
_NOTHING_LEFT = 1e-12
_MOST_LEVELS = 64
"""A category with more levels is ranked, but not projected out."""


def iterate(
    source: Source,
    positions: IntArray,
    scores: FloatArray,
    size: int,
    given: Variables | None,
    score: Callable[[Source, IntArray], FloatArray],
    strength: Callable[[FloatArray], FloatArray],
) -> tuple[IntArray, FloatArray]:
    """Choose `size` columns, in rounds that double, starting from their marginal `scores`.

    Returns the ranking, and each column's score when it was chosen or else in the last round.
    """
    n, scores = source.n_rows, scores.copy()
    span = _Span(np.full((1, n), n**-0.5), np.ones(n, np.bool_))
    span = span if given is None else span.adding(_directions(given))
    waiting = np.flatnonzero(~np.isnan(scores))
    chosen: list[int] = []
    size = min(size, MOST_CHOSEN)
    rounds = max(size - 1, 0).bit_length() + 1
    for _ in tracked(range(rounds), rounds, "Screening what is left"):
        earlier, goal = span, min(size, max(1, 2 * len(chosen)))
        for place in _best_first(waiting, strength(scores))[: 4 * goal].tolist():
            if len(chosen) == goal or np.isnan(scores[place]):
                break
            directions = _directions(source.variable(positions[place : place + 1]))
            left, before = (one.residuals(directions)[1].sum() for one in (span, earlier))
            if not len(directions) or left > max(_NOTHING_LEFT, (1 - _EXPLAINED) * before):
                chosen.append(place)
                span = span.adding(directions)
        waiting = np.setdiff1d(waiting, chosen)
        if not len(waiting):
            break
        scores[waiting] = score(_Residuals(source, span), positions[waiting])
    rest = _best_first(waiting, strength(scores))
    return np.concatenate([chosen, rest]).astype(np.int64), scores


def _best_first(places: IntArray, strengths: FloatArray) -> IntArray:
    return places[np.argsort(-strengths[places], kind="stable")]


def _units(values: FloatArray) -> FloatArray:
    """Rows centred and of length 1, which keep their missing cells."""
    missing = np.isnan(values)
    gappy = missing.any(axis=1)
    units = np.full(values.shape, np.nan)
    units[~gappy] = unit_rows(values[~gappy])
    for row in np.flatnonzero(gappy & ~missing.all(axis=1)):
        units[row, ~missing[row]] = unit_rows(values[row, ~missing[row]])
    return units


def _directions(variable: Variables) -> FloatArray:
    if variable.kind is Kind.CATEGORY and np.nanmax(variable.values) >= _MOST_LEVELS:
        return np.empty((0, variable.n))
    return _units(variable.coordinates().T)


@dataclass(frozen=True)
class _Span:
    """A constant and the chosen columns, as an orthonormal basis. Their gaps lie at the mean."""

    basis: FloatArray
    known: BoolArray
    """The rows on which none of them has a gap."""

    def adding(self, units: FloatArray) -> "_Span":
        new = np.nan_to_num(units)
        for _ in range(2):  # once more, for what rounding left
            new -= (new @ self.basis.T) @ self.basis
        _, lengths, directions = np.linalg.svd(new, full_matrices=False)
        basis = np.vstack([self.basis, directions[lengths**2 > _NOTHING_LEFT]])
        return _Span(basis, self.known & ~np.isnan(units).any(axis=0))

    def residuals(self, units: FloatArray) -> tuple[FloatArray, FloatArray]:
        """What is left of each row of `units`, and its share of the row's square.

        The fit uses rows without gaps, if there are enough, so that a copy leaves exactly nothing.
        """
        residuals, shares = np.empty(units.shape), np.empty(len(units))
        present = ~np.isnan(units)
        for indices in by_gaps(present):
            rows = present[indices[0]] & self.known
            if rows.sum() < 2 * len(self.basis) + 10:
                rows = present[indices[0]]
            fitted, unused = np.where(rows, units[indices], 0.0), self.basis[:, ~rows]
            gram = np.eye(len(unused)) - unused @ unused.T
            weights = fitted @ self.basis.T @ np.linalg.pinv(gram, 1e-10, hermitian=True)
            residuals[indices] = units[indices] - weights @ self.basis
            left, whole = residuals[indices][:, rows], fitted[:, rows]
            spread = ((whole - whole.mean(axis=1, keepdims=True)) ** 2).sum(axis=1)
            # Constant on those rows, it varies only where the chosen columns cannot speak.
            varies = spread > _NOTHING_LEFT
            ratio = (left**2).sum(axis=1) / np.where(varies, spread, 1.0)
            shares[indices] = np.where(varies, ratio, units[indices][:, present[indices[0]]].any(1))
        return residuals, shares

    def explains_by_chance(self, units: FloatArray) -> FloatArray:
        """A share that unrelated columns would seldom explain: four deviations above theirs."""
        k, rows = len(self.basis) - 1, (~np.isnan(units) & self.known).sum(axis=1)
        return np.minimum((k + 4 * np.sqrt(2 * k) + 4) / np.maximum(rows, 1), 0.5)


class _Residuals(Source):
    """A source less its projection on a span. A category stays whole while any of it is left."""

    def __init__(self, source: Source, span: _Span) -> None:
        self.source, self.span, self.names, self.n_rows = source, span, source.names, source.n_rows

    def read(self, positions: IntArray) -> Block:
        block = self.source.read(positions)
        parts = [(places, self._left_of(variables)) for places, variables in block.parts]
        return Block(block.width, parts, block.skipped)

    def _left_of(self, variables: Variables) -> Variables:
        """What has nothing left becomes constant, and so gets no score."""
        if variables.kind is Kind.CATEGORY:
            each = [_directions(variables.select([index])) for index in range(len(variables))]
            left = [not len(d) or self.span.residuals(d)[1].max() > _NOTHING_LEFT for d in each]
            return Variables(Kind.CATEGORY, variables.values * np.array(left)[:, None])
        by_row = np.moveaxis(variables.values, 1, -1)
        values = by_row.reshape(-1, variables.n)
        units = _units(values)
        residuals, shares = self.span.residuals(units)
        # A chance fit would only mix the chosen columns into a rare flag's long run of zeros.
        unrelated = 1 - shares < self.span.explains_by_chance(units)
        residuals[unrelated] = units[unrelated]
        residuals[shares <= _NOTHING_LEFT] *= 0.0
        if variables.kind is Kind.VECTOR:  # its coordinates keep their units
            ranges = [
                np.nanmax(one, axis=1) / 2 - np.nanmin(one, axis=1) / 2 for one in (values, units)
            ]
            residuals *= (ranges[0] / np.where(ranges[1] > 0, ranges[1], 1.0))[:, None]
        return Variables(variables.kind, np.moveaxis(residuals.reshape(by_row.shape), -1, 1))
