"""Iterative screening (after Zhong and Zhu, 2015): rank what the columns chosen so far leave.

Each round replaces every remaining column by its least-squares residual on the chosen ones, and
chooses the residuals that depend most on the target. So a copy of a chosen column has nothing left,
while a column that matters only together with the chosen ones comes to light.
"""

from collections.abc import Callable

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.sources import Source
from covaria.data.variables import Block, Kind, Variables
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
    score: Callable[[Source, IntArray], FloatArray],
    strength: Callable[[FloatArray], FloatArray],
) -> tuple[IntArray, FloatArray]:
    """Choose `size` columns, in rounds that double, starting from their marginal `scores`.

    Returns the ranking, and each column's score when it was chosen or else in the last round.
    """
    scores, basis = scores.copy(), np.empty((0, source.n_rows))
    waiting = np.flatnonzero(~np.isnan(scores))
    chosen: list[int] = []
    size = min(size, MOST_CHOSEN)
    rounds = max(size - 1, 0).bit_length() + 1
    for _ in tracked(range(rounds), rounds, "Screening what is left"):
        earlier, goal = basis, min(size, max(1, 2 * len(chosen)))
        for place in _best_first(waiting, strength(scores))[: 4 * goal].tolist():
            if len(chosen) == goal or np.isnan(scores[place]):
                break
            directions = _directions(source.variable(positions[place : place + 1]))
            left = _residual(directions, basis)
            if (left**2).sum() >= (1 - _EXPLAINED) * (_residual(directions, earlier) ** 2).sum():
                chosen.append(place)
                basis = np.vstack([basis, _orthonormal(_residual(left, basis))])
        waiting = np.setdiff1d(waiting, chosen)
        if not len(waiting):
            break
        scores[waiting] = score(_Residuals(source, basis), positions[waiting])
    rest = _best_first(waiting, strength(scores))
    return np.concatenate([chosen, rest]).astype(np.int64), scores


def _best_first(places: IntArray, strengths: FloatArray) -> IntArray:
    return places[np.argsort(-strengths[places], kind="stable")]


def _units(values: FloatArray) -> FloatArray:
    """Rows centred and of length 1, with a missing cell at the mean."""
    missing = np.isnan(values)
    if not missing.any():
        return unit_rows(values)
    units = np.zeros(values.shape)
    for unit, row, gaps in zip(units, values, missing, strict=True):
        unit[~gaps] = unit_rows(row[~gaps])
    return units


def _directions(variable: Variables) -> FloatArray:
    if variable.kind is Kind.CATEGORY and np.nanmax(variable.values) >= _MOST_LEVELS:
        return np.empty((0, variable.n))
    return _units(variable.coordinates().T)


def _residual(rows: FloatArray, basis: FloatArray) -> FloatArray:
    return rows - (rows @ basis.T) @ basis


def _orthonormal(rows: FloatArray) -> FloatArray:
    _, lengths, directions = np.linalg.svd(rows, full_matrices=False)
    return directions[lengths**2 > _NOTHING_LEFT]


class _Residuals(Source):
    """A source less its projection on a basis. A category stays whole while any of it is left."""

    def __init__(self, source: Source, basis: FloatArray) -> None:
        self.source, self.basis, self.names, self.n_rows = (
            source,
            basis,
            source.names,
            source.n_rows,
        )

    def read(self, positions: IntArray) -> Block:
        block = self.source.read(positions)
        parts = [(places, self._left_of(variables)) for places, variables in block.parts]
        return Block(block.width, parts, block.skipped)

    def _left_of(self, variables: Variables) -> Variables:
        """What has nothing left becomes constant, and so gets no score."""
        if variables.kind is Kind.CATEGORY:
            shares = [_directions(variables.select([index])) for index in range(len(variables))]
            left = [
                not len(d) or (_residual(d, self.basis) ** 2).sum() > _NOTHING_LEFT for d in shares
            ]
            return Variables(Kind.CATEGORY, variables.values * np.array(left)[:, None])
        by_row = np.moveaxis(variables.values, 1, -1)
        residuals = _residual(_units(by_row.reshape(-1, variables.n)), self.basis)
        residuals[(residuals**2).sum(axis=1) <= _NOTHING_LEFT] = 0.0
        residuals = np.where(np.isnan(by_row), np.nan, residuals.reshape(by_row.shape))
        return Variables(variables.kind, np.moveaxis(residuals, -1, 1))
