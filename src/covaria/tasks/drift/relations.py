"""Pairs of columns whose relation differs between two tables.

A correlation is the mean of its influence function (Devlin, Gnanadesikan and Kettenring, 1975), so
the pair becomes one column, and a screen tests whether that column's mean differs. Ranks are taken
within each table, so a shift of either column alone is no change of their relation.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.plain import PlainColumn, PlainTable
from covaria.decisions import Decision, Remark
from covaria.inference.fdr import qvalues
from covaria.inference.features import BEND, TREND, RankScores
from covaria.inference.resampling import seed_of
from covaria.tasks.tables.screening import screen
from covaria.text import excerpt

_MOST_COLUMNS, _MOST_CELLS, _MOST_TESTED = 500, 1 << 23, 200
_MOST_LEVELS, _LEAST_ROWS = 4, 10
"""A level takes part if it is among the commonest, and so many rows of each table have it."""
_MINOR = 0.2
"""The weight of a bend, beside that of a trend."""


@dataclass(frozen=True)
class ChangedPair:
    left: Hashable
    right: Hashable
    parts: tuple[str, str]
    """What of each column is correlated: its name for its ranks, or a bend, or one level."""
    correlations: tuple[float, float]
    qvalue: float

    def in_words(self) -> str:
        return "The correlation of {} and {} went from {:z.2f} to {:z.2f}.".format(
            *self.parts, *self.correlations
        )


def changed_pairs(
    columns: list[PlainColumn], is_second: FloatArray, options: dict[str, Any]
) -> tuple[list[ChangedPair], list[Decision]]:
    """Test the pairs that look most changed. Their q-values allow for all pairs."""
    notes = []
    if len(columns) > _MOST_COLUMNS:
        columns = columns[:_MOST_COLUMNS]
        notes.append(f"Changed relations were sought among the first {_MOST_COLUMNS} columns.")
    most = _MOST_CELLS // max(len(columns), 64) // 2
    sides = [np.flatnonzero(is_second == side) for side in (0, 1)]
    if max(map(len, sides)) > most:
        rng = np.random.default_rng(seed_of(options["rng"]))
        sides = [np.sort(rng.permutation(rows)[:most]) for rows in sides]
        notes.append(f"Changed relations were sought on at most {most:,} rows of each table.")
    features = [(at, *one) for at, column in enumerate(columns) for one in _features(column, sides)]
    if len({one[0] for one in features}) < 2:
        return [], []
    owners, parts, weights, *values = map(np.array, zip(*features, strict=True))
    weights = weights / np.bincount(owners, weights)[owners]
    left, right = _most_changed(values, owners, weights)
    found = [
        _influence([side[[i, j]] for side in values]) for i, j in zip(left, right, strict=True)
    ]
    table = PlainTable([PlainColumn(at, "number", one[0]) for at, one in enumerate(found)])
    rows, subjects = np.concatenate(sides), options["clusters"]
    options = options | {"guard": False, "clusters": None if subjects is None else subjects[rows]}
    log_p = screen(table, is_second[rows], measure="pearson", pvalues=True, **options).log10_pvalues
    assert log_p is not None
    count = len(np.unique(owners))
    log_p = np.minimum(log_p * np.log(10) - np.log(weights[left] * weights[right]), 0)
    chances = qvalues(log_p, count * (count - 1) // 2, "bh").tolist()
    names = [columns[at].name for at in owners]
    pairs = [
        ChangedPair(names[i], names[j], (str(parts[i]), str(parts[j])), correlations, q)
        for i, j, (_, correlations), q in zip(left, right, found, chances, strict=True)
        if q == q
    ]
    return pairs, list(map(Remark, notes))


def _features(
    column: PlainColumn, sides: list[IntArray]
) -> list[tuple[str, float, FloatArray, FloatArray]]:
    """Give each feature's name, its weight, and its values in both tables, with NaN in gaps."""
    name, halves = excerpt(str(column.name)), [column.on_rows(rows) for rows in sides]
    if any(len(one.known) - one.tally[1].max(initial=0) < _LEAST_ROWS for one in halves):
        return []
    if column.type == "category":
        counts = [np.bincount(one.known.astype(np.int64), None, len(one.labels)) for one in halves]
        least = np.minimum(*counts)
        common = np.argsort(-least, kind="stable")[: 1 if len(least) == 2 else _MOST_LEVELS]
        return [
            (f"{name} = {excerpt(column.labels[code])}", 1.0, *flags)  # type: ignore[misc]
            for code in common[least[common] >= _LEAST_ROWS]
            for flags in [[(one.values == code) + 0 * one.values for one in halves]]
        ]
    scores = []
    for one in halves:
        values, present = one.values[None].clip(-1e300, 1e300), ~np.isnan(one.values[None])
        scores.append(np.where(present, RankScores(values, present).of((TREND, BEND))[0], np.nan))
    found = [(name, 1.0, scores[0][0], scores[1][0])]
    if min(one.distinct for one in halves) > _MOST_LEVELS:
        found.append((f"how extreme {name} is", _MINOR, scores[0][1], scores[1][1]))
    return found


def _most_changed(
    sides: list[FloatArray], owners: IntArray, weights: FloatArray
) -> tuple[IntArray, IntArray]:
    """By Fisher's z, find the best two features of each of the leading pairs of columns."""
    angles, variances = [], np.zeros((len(owners),) * 2)
    for values in sides:
        present = (~np.isnan(values)).astype(np.float32)
        centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True)).astype(
            np.float32
        )
        squares = centred**2 @ present.T + 1e-9
        angles.append(np.arctanh(0.999 * centred @ centred.T / np.sqrt(squares * squares.T)))
        variances += 1 / np.maximum(present @ present.T - 3, 0.1)
    evidence = (angles[1] - angles[0]) ** 2 / variances / 2 + np.log(np.outer(weights, weights))
    left, right = np.nonzero(owners[:, None] < owners)
    order = np.argsort(-evidence[left, right], kind="stable")
    firsts = np.unique((owners[left] * len(owners) + owners[right])[order], return_index=True)[1]
    best = order[np.sort(firsts)[:_MOST_TESTED]]
    return left[best], right[best]


def _influence(sides: list[FloatArray]) -> tuple[FloatArray, tuple[float, float]]:
    """Return each row's share in the pair's correlation, and the correlation in each table."""
    standard, correlations, counts = [], [], []
    for pair in sides:
        shared = ~np.isnan(pair).any(axis=0)
        if shared.sum() < 2 * _LEAST_ROWS or (spreads := pair[:, shared].std(axis=1)).min() < 1e-9:
            return np.full(sum(one.shape[1] for one in sides), np.nan), (np.nan, np.nan)
        standard.append((pair - pair[:, shared].mean(axis=1, keepdims=True)) / spreads[:, None])
        correlations.append(float(np.nanmean(standard[-1].prod(axis=0))))
        counts.append(shared.sum())
    x, y = np.hstack(standard)
    influence = x * y - np.average(correlations, weights=counts) * (x**2 + y**2) / 2
    return influence.round(9), (correlations[0], correlations[1])
