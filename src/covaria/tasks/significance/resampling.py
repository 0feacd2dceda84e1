"""The permutation test, written once for every measure and every null.

Many pairs are permuted in growing rounds, as in Besag and Clifford's (1991) sequential Monte Carlo
test: a pair stops once its p-value is known well enough, so the resamples go to the few that lead.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, slices
from covaria.data.sources import OneVariable, Source
from covaria.data.stored import Columns
from covaria.data.usable import BATCH_CELLS
from covaria.data.variables import Kind, Variables, by_gaps
from covaria.executors.jobs import Job, executor, map_job
from covaria.inference.resampling import at_least_as_extreme
from covaria.measures.protocol import Measure, Pairs
from covaria.tasks.batches import Scores
from covaria.tasks.scoring import CALL_SECONDS
from covaria.tasks.shapes import is_estimated
from covaria.tasks.significance.nulls import Null

USUAL_RESAMPLES = 9_999
MOST_RESAMPLES = 9_999_999
_FIRST_ROUND, _GROWTH = 199, 5
_SETTLED = 30
"""With this many resamples at least as extreme as its score, a p-value is known to about 20%."""
USEFUL_QVALUE = 0.005
_CHEAP_SECONDS = 10.0
"""The estimated cost, on one core, above which a round is not run unless it was asked for."""
_SLOW_SECONDS = 1800.0
_SECONDS_PER_MOVED_CELL = 3e-8


@dataclass(frozen=True)
class ScoredPairs:
    """Flat arrays with an entry for each pair, and the tables that their columns lie in."""

    measure: Measure[Any]
    left_source: Source
    right_source: Source
    left: IntArray
    right: IntArray
    scores: Scores
    kinds: frozenset[Kind]


@dataclass(frozen=True)
class Resampler:
    null: Null
    seed: int
    limit: int | None
    """The most resamples of a pair. By default, as many as its q-value needs."""
    stops_early: bool = True

    def run(
        self, pairs: ScoredPairs, pending: IntArray, tests: int, insisted: bool
    ) -> tuple[IntArray, IntArray, bool]:
        """Resamples at least as extreme as each score, resamples drawn, and whether cost ended it.

        Unless `insisted`, a test that would be slow is not begun.
        """
        limit = self.null.available(self.limit or MOST_RESAMPLES)
        counts = np.zeros((2, len(pending)), np.int64)
        alive, done = np.arange(len(pending)), 0
        while len(alive) and done < limit:
            goal = min(limit, (done + 1) * _GROWTH - 1 if done else _FIRST_ROUND)
            goal = min(goal, USUAL_RESAMPLES) if done < USUAL_RESAMPLES else goal
            goal = goal if self.stops_early else limit
            extra = done >= USUAL_RESAMPLES and not self.limit
            if extra and tests / (len(alive) * done) <= USEFUL_QVALUE:
                break
            # Stopping after a few hundred resamples would hide every discovery among many tests.
            planned = goal - done if done else min(limit, USUAL_RESAMPLES // 10)
            optional = extra or not (insisted or done)
            seconds = _seconds_per_resample(pairs, pending[alive])
            if optional and planned * seconds > _CHEAP_SECONDS:
                return counts[0], counts[1], True
            if not done:
                _warn_if_slow((planned if self.stops_early else limit) * seconds)
            found = self._round(pairs, pending[alive], range(done, goal))
            exact = found[2] > 0
            counts[:, alive] = np.where(exact, 0, counts[:, alive]) + found[:2]
            alive, done = alive[(counts[0, alive] < _SETTLED) & ~exact], goal
        return counts[0], counts[1], False

    def _round(self, pairs: ScoredPairs, chosen: IntArray, resamples: range) -> IntArray:
        job = _Round(pairs.measure, pairs.left_source, pairs.right_source, self)
        runs = list(pieces(pairs, chosen))
        items = [
            (pairs.left[at], int(pairs.right[at[0]]), pairs.scores.values[at], resamples)
            for at in (chosen[run] for run in runs)
        ]
        # A lone pair that is at hand shares out its resamples instead.
        at_hand = isinstance(pairs.left_source, OneVariable)
        counts = np.empty((3, len(chosen)), np.int64)
        results = map(job, items) if at_hand else map_job(job, items, "Resampling")
        for run, found in zip(runs, results, strict=True):
            counts[:, run] = found
        return counts


def _warn_if_slow(seconds: float) -> None:
    if seconds > _SLOW_SECONDS:
        warnings.warn(
            f"These permutations will take about {seconds / 3600:,.1f} hours on one core. The "
            "default test needs none: name no measure or method, or else ask for fewer resamples.",
            stacklevel=2,
        )


def _seconds_per_resample(pairs: ScoredPairs, chosen: IntArray) -> float:
    n = int(pairs.scores.n[chosen].max())
    own_rows = np.count_nonzero(pairs.scores.n[chosen] < pairs.scores.n.max())
    moved = len(np.unique(pairs.right[chosen])) + own_rows
    scoring = len(chosen) * pairs.measure.seconds_per_pair(n, pairs.kinds)
    return scoring + moved * n * _SECONDS_PER_MOVED_CELL


def pieces(pairs: ScoredPairs, chosen: IntArray) -> Iterator[IntArray]:
    """Places in `chosen`, in runs that share their right column and fit one batch."""
    by_right = np.argsort(pairs.right[chosen], kind="stable")
    starts = np.flatnonzero(np.diff(pairs.right[chosen][by_right])) + 1
    width = min(512, BATCH_CELLS // pairs.left_source.n_rows)
    for run in np.split(by_right, starts):
        yield from (run[piece] for piece in slices(len(run), width))


_Run = tuple[IntArray, int, FloatArray, range]
"""Left columns, the right one that they share, their scores and the resamples to draw."""


@dataclass(frozen=True)
class _Round(Job[_Run, IntArray]):
    measure: Measure[Any]
    left_source: Source
    right_source: Source
    resampler: Resampler

    def reads(self, item: _Run) -> list[Columns]:
        return [(self.left_source, item[0]), (self.right_source, np.array([item[1]]))]

    def __call__(self, item: _Run) -> IntArray:
        """(3, columns): the resamples at least as extreme as each score, those drawn, and whether
        they are all the other orders of the rows, and so replace those of earlier rounds."""
        left, right, observed, resamples = item
        y = self.right_source.variable(np.array([right]))
        counts = np.zeros((3, len(left)), np.int64)
        for places, xs in self.left_source.read(left).parts:
            shared = xs.present() & y.present()
            for indices in by_gaps(shared):
                rows = np.flatnonzero(shared[indices[0]])
                null, at = self.resampler.null.on_rows(rows), places[indices]
                drawn = range(resamples.start, null.available(resamples.stop))
                x_cut, y_cut = xs.select(indices).take_rows(rows), y.take_rows(rows)
                if exact := (orders := null.orders()) <= drawn.stop + 1:
                    drawn = range(int(orders))
                extreme = self._count(null, x_cut, y_cut, observed[at], drawn, exact)
                counts[0, at] = np.maximum(extreme - exact, 0)
                counts[1, at], counts[2, at] = len(drawn) - exact, exact
        return counts

    def _count(
        self,
        null: Null,
        xs: Variables,
        y: Variables,
        observed: FloatArray,
        resamples: range,
        exact: bool,
    ) -> IntArray:
        measure, given = self.measure, (xs, y)
        xs, y = null.compared(xs), null.compared(y)
        if xs is not given[0] or y is not given[1] or is_estimated(measure, {xs.kind, y.kind}, y.n):
            varies = (xs.validity_flags() | y.validity_flags()) == 0
            if not varies.all():
                counts = np.full(len(xs), len(resamples))
                if varies.any():
                    some = given[0].select(varies), given[1], observed[varies]
                    counts[varies] = self._count(null, *some, resamples, exact)
                return counts
            observed = measure.score(measure.prepare(xs), measure.prepare(y), Pairs(len(xs), 1))[
                :, 0
            ]
        xs, y = null.arrange(xs, y)
        seconds = len(xs) * measure.seconds_per_pair(y.n, frozenset([xs.kind, y.kind]))
        size = min(
            BATCH_CELLS // 4 // y.values.size, BATCH_CELLS // len(xs), CALL_SECONDS / seconds
        )
        prepared = measure.prepare(xs), y, measure.prepare(y), measure.strength(observed)
        job = _Resampling(measure, null, self.resampler.seed, *prepared, exact)
        stride = max(1, int(size)) * executor().scale
        runs = [resamples[start : start + stride] for start in range(0, len(resamples), stride)]
        return sum(map_job(job, runs, "Resampling"), np.zeros(len(xs), np.int64))


@dataclass(frozen=True)
class _Resampling(Job[range, IntArray]):
    measure: Measure[Any]
    null: Null
    seed: int
    xs: Any
    y: Variables
    prepared_y: Any
    observed: FloatArray
    exact: bool

    def __call__(self, run: range) -> IntArray:
        measure = self.measure
        if self.exact:
            ys = measure.permute(self.y, self.prepared_y, self.null.listed(run))
        else:
            ys = self.null.resample(measure, self.y, self.prepared_y, self.seed, run)
        scores = measure.score(self.xs, ys, Pairs(len(self.observed), len(run)))
        extreme = at_least_as_extreme(measure.strength(scores), self.observed[:, None])
        return (extreme | np.isnan(scores)).sum(axis=1)
