"""Q-values for the strongest pairs that take the weaker ones into account.

A q-value is the least m t / R(t) over all t from its p-value up, where R(t) of the m pairs have
p-values of at most t. With few rows, or by resampling, the best pairs' p-values cannot fall far,
and that least value lies among pairs that were not kept. So R(t) is counted on a sample.
"""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.sources import Source
from covaria.data.stored import Columns
from covaria.executors.jobs import Job, map_job, map_lightly
from covaria.inference.fdr import qvalues
from covaria.inference.resampling import seed_of
from covaria.tasks.batches import Scores
from covaria.tasks.scoring import Scorer
from covaria.tasks.significance.resampling import (
    USEFUL_QVALUE,
    USUAL_RESAMPLES,
    ScoredPairs,
    pieces,
)
from covaria.tasks.significance.testing import Significance, Testing
from covaria.tasks.tables.tiles import Tiling

_SHORT = 100
"""From this many rows, analytic p-values fall as far as any q-value needs."""
_COLUMNS, _PARTNERS = 100, 100
"""A sample is some columns, each with partners of its own."""
_SECONDS, _USUAL_DRAWS = 2.0, 1000
"""It has fewer partners if so many resamples of each pair would take longer on one core."""
_STANDARD_ERRORS = 3.0
_SECONDS_PER_CALL = 1e-3


@dataclass(frozen=True)
class _ScoreRun(Job[tuple[IntArray, IntArray], Scores]):
    scorer: Scorer
    left: Source
    right: Source

    def reads(self, run: tuple[IntArray, IntArray]) -> list[Columns]:
        return [(self.left, run[0]), (self.right, run[1])]

    def __call__(self, run: tuple[IntArray, IntArray]) -> Scores:
        xs, ys = (self.scorer.check(source.read(columns)) for source, columns in self.reads(run))
        return self.scorer.score(xs, ys)


def rescored(pairs: ScoredPairs, scorer: Scorer) -> ScoredPairs:
    """The same pairs, with all that this scorer finds."""
    scores, groups = scorer.blank(pairs.left.shape), _groups(pairs, scorer)
    job = _ScoreRun(scorer, pairs.left_source, pairs.right_source)
    items = [(np.unique(pairs.left[at]), np.unique(pairs.right[at])) for at in groups]
    run: Any = map_lightly if scorer.null is None else map_job
    for at, (left, right), found in zip(groups, items, run(job, items, "Testing"), strict=True):
        cells = np.searchsorted(left, pairs.left[at]), np.searchsorted(right, pairs.right[at])
        for name, array in scores.arrays().items():
            array[at] = getattr(found, name)[cells]
    return replace(pairs, scores=scores)


def _groups(pairs: ScoredPairs, scorer: Scorer) -> list[IntArray]:
    """Pairs to be scored as one grid, where its other cells cost less than separate calls would."""
    groups: list[list[IntArray]] = []
    seconds = pairs.measure.seconds_per_pair(pairs.left_source.n_rows, pairs.kinds) + 1e-6
    spare, size = 0 if scorer.null and scorer.null.is_analytic else _SECONDS_PER_CALL / seconds, 0
    for run in filter(len, pieces(pairs, np.arange(len(pairs.left)))):
        if not groups or (size + len(run)) * len(groups[-1]) > spare:
            groups.append([])
            size = 0
        groups[-1].append(run)
        size += len(run)
    return list(map(np.concatenate, groups))


def with_weaker_pairs(
    found: Significance, kept: ScoredPairs, tests: int, tiling: Tiling, testing: Testing
) -> Significance:
    """Lower the q-values by what a sample shows, where that could matter and is affordable."""
    if found.qvalues is None or found.log_pvalues is None or len(kept.left) == tests:
        return found
    n, analytic = kept.scores.n, kept.scores.log_pvalues
    resampled = analytic is None or testing.options.method == "permutation" or np.isnan(analytic)
    if not ((found.qvalues > USEFUL_QVALUE) & ((n < _SHORT) | resampled)).any():
        return found
    seconds = kept.measure.seconds_per_pair(int(n.max()), kept.kinds) * _USUAL_DRAWS
    partners = min(_PARTNERS, int(_SECONDS / (seconds * min(_COLUMNS, tiling.shape[1]))))
    if partners < 2:
        return found
    left, right, is_all = _sample(tiling, partners, seed_of(testing.options.rng))
    scorer = replace(testing.scorer(tiling.scorer.min_rows), describes=False)
    sample = rescored(replace(kept, left=left, right=right), scorer)
    brief, limit = copy(testing), testing.options.n_resamples or USUAL_RESAMPLES
    brief.options = replace(testing.options, n_resamples=min(limit, USUAL_RESAMPLES))
    log_p = brief.run(sample, len(left)).log_pvalues
    if log_p is None:
        return found
    levels = np.sort(log_p[~np.isnan(log_p)])
    if is_all:
        counts = np.arange(1.0, len(levels) + 1)
    else:
        levels = levels[np.geomspace(1, len(levels), 50).astype(int) - 1] if len(levels) else levels
        pairs = tiling.shape[1] * (tiling.shape[0] - tiling.square) / (1 + tiling.mirrored)
        counts = np.minimum(pairs * _least_shares(log_p, len(np.unique(right)), levels), tests)
    lowered = qvalues(found.log_pvalues, tests, testing.options.fdr, (levels, counts))
    return replace(found, qvalues=lowered)


def _sample(tiling: Tiling, partners: int, seed: int) -> tuple[IntArray, IntArray, bool]:
    """Left and right columns of random pairs, grouped by the right; and whether they are all."""
    rows, columns = tiling.shape
    if columns <= _COLUMNS and rows - tiling.square <= partners:
        left, right = np.nonzero(tiling.distinct(slice(0, rows), slice(0, columns)))
        return left.copy(), right.copy(), True
    rng, others = np.random.default_rng(seed), rows - tiling.square
    chosen = np.sort(rng.choice(columns, min(columns, _COLUMNS), replace=False))
    left = np.concatenate(
        [np.sort(rng.choice(others, min(others, partners), replace=False)) for _ in chosen]
    )
    right = chosen.repeat(len(left) // len(chosen))
    return left + (tiling.square & (left >= right)), right, False


def _least_shares(log_p: FloatArray, columns: int, levels: FloatArray) -> FloatArray:
    """Lower confidence bounds on the share of pairs at or below each level.

    Pairs that share a column are alike, so the error is that between columns, if it is the larger.
    """
    shares = (log_p.reshape(columns, -1, 1) <= levels).mean(axis=1)
    share = shares.mean(axis=0)
    variance = np.maximum(shares.var(axis=0) / max(1, columns - 1), share / len(log_p))
    return np.maximum(share - _STANDARD_ERRORS * np.sqrt(variance), 0.0)
