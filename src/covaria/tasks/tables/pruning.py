"""Scorers for `top_pairs` that leave most pairs of complete scalars unscored.

A first pass scores the pairs that look strongest, and the k-th best of those is a bar that the
answer must clear. The second scores each pair whose bound reaches the bar.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from covaria.basics import IntArray, slices
from covaria.data.variables import Kind
from covaria.executors.threads import heed_stop
from covaria.measures.distance import DistanceCorrelation
from covaria.measures.distance.blas import tree_seconds
from covaria.measures.distance.bounds import MOST_FEATURES, Features, first_features, may_reach
from covaria.measures.distance.routes import as_scalars
from covaria.measures.protocol import Pairs
from covaria.tasks.batches import Batch, Scores
from covaria.tasks.scoring import CALL_SECONDS, Scorer

RULED_OUT = -np.inf
"""The score of a pair that has one, but was not worth scoring."""

_WIDEST, _BLOCK_CELLS, _STRIP, _SAMPLE = 1024, 1 << 20, 128, 32
_LEAST_SECONDS, _LEAST_GAIN = 0.2, 6
"""A search must cost this much, and this many times what its features do, to be pruned."""
_MOST_KEPT = 0.02
"""The share of pairs that the first pass may score."""
_SCALARS = frozenset([Kind.NUMBER])


def pruning_width(scorer: Scorer, n: int, shape: tuple[int, int], k: int) -> int | None:
    """The width of tiles that suits bounds, or None if this table would not repay them."""
    measure = scorer.measure  # the scores of a null have no bounds
    if scorer.null or not (isinstance(measure, DistanceCorrelation) and measure.sorts_on_host):
        return None
    width = max(1, min(_WIDEST, _BLOCK_CELLS // n, max(max(shape) // 4, _STRIP)))
    (rows, columns), pairs = (min(width, side) for side in shape), shape[0] * shape[1]
    seconds = measure.seconds_per_pair(n, _SCALARS)
    repays = rows * columns * seconds > _LEAST_GAIN * (rows + columns) * _feature_seconds(n)
    is_large = pairs * seconds > _LEAST_SECONDS and 4 * k < _MOST_KEPT * pairs
    return width if repays and is_large else None


def _feature_seconds(n: int) -> float:
    """Measured on one core, as `tree_seconds` is."""
    return 1e-5 + 2.5e-8 * n


def _product_seconds(n: int, rank: int) -> float:
    return rank * rank * (3e-10 + 1.5e-11 * n)


def _singly_seconds(n: int, rank: int) -> float:
    return rank * rank * (2e-9 + 1.5e-11 * n)


@dataclass(frozen=True, kw_only=True)
class _Selective(Scorer):
    mirrored: bool
    """Whether a batch that meets itself needs only the pairs above the diagonal."""

    def _score_listed(
        self, scores: Scores, xs: Batch, ys: Batch, left: IntArray, right: IntArray
    ) -> None:
        if xs is ys:
            distinct = left < right if self.mirrored else left != right
            left, right = left[distinct], right[distinct]
        for piece in slices(len(left), int(CALL_SECONDS / tree_seconds(xs.variables.n))):
            heed_stop()
            pairs = Pairs.listed(left[piece], right[piece])
            cells = xs.places[pairs.left], ys.places[pairs.right]
            scores.values[cells] = xs.measure.score(xs.prepared, ys.prepared, pairs)
            scores.n[cells] = xs.variables.n


@dataclass(frozen=True, kw_only=True)
class Scout(_Selective):
    """The first pass: it scores the pairs whose leading features agree best, and no others."""

    k: int

    def _score_incomplete(self, scores: Scores, xs: Batch, ys: Batch) -> None:
        return

    def _fill(self, scores: Scores, cells: Any, xs: Batch, ys: Batch, pairs: Pairs) -> None:
        if not _are_scalars(xs, ys):
            return
        forms = as_scalars(xs.prepared), as_scalars(ys.prepared)
        x, y = (first_features(form.values, form.order) for form in forms)
        estimates = np.abs(y @ x.T)
        if xs is ys:
            estimates = np.tril(estimates, -1)
        count = min(self.k, 1 + int(_MOST_KEPT * estimates.size))
        best = np.sort(np.argpartition(estimates, -count, axis=None)[-count:])
        right, left = np.divmod(best, len(xs.places))
        self._score_listed(scores, xs, ys, left, right)


@dataclass(frozen=True, kw_only=True)
class Pruner(_Selective):
    """The second pass: pairs that are surely below the bar are RULED_OUT."""

    bar: float

    def _fill(self, scores: Scores, cells: Any, xs: Batch, ys: Batch, pairs: Pairs) -> None:
        if not (pairs.is_grid and _are_scalars(xs, ys)):
            return super()._fill(scores, cells, xs, ys, pairs)
        n, square = xs.variables.n, self.bar * abs(self.bar)
        all_x, all_y = as_scalars(xs.prepared).features, as_scalars(ys.prepared).features
        seconds, ranks = _cheapest_ranks(all_y, all_x, square)
        in_grid = xs.measure.seconds_per_pair(n, _SCALARS)
        if in_grid < min(seconds, tree_seconds(n)):  # short columns, which BLAS takes whole
            return super()._fill(scores, cells, xs, ys, pairs)
        scores.values[cells] = RULED_OUT
        leading = all_x.leading(ranks[0])
        for strip in slices(len(ys.places), _STRIP):
            heed_stop()
            width = strip.stop if xs is ys and self.mirrored else len(xs.places)
            reach = may_reach(
                all_y[strip], all_x[:width], square, ranks, leading[: width * ranks[0]]
            )
            right, left = np.divmod(np.flatnonzero(reach), width)
            self._score_listed(scores, xs, ys, left, right + strip.start)
        return None


def _are_scalars(xs: Batch, ys: Batch) -> bool:
    return xs.variables.kind is ys.variables.kind is Kind.NUMBER


def _cheapest_ranks(xs: Features, ys: Features, square: float) -> tuple[float, tuple[int, ...]]:
    """The seconds a pair, and the ranks for `may_reach`, of the plan that costs a sample least."""
    n, (x_step, y_step) = xs.n, (max(2, len(side.norms) // _SAMPLE) for side in (xs, ys))
    skipped = int(xs is ys and len(ys.norms) > 1)  # so that no variable meets itself
    x, y = xs[::x_step], ys[skipped::y_step]
    left = {0: 1.0}
    for rank in (MOST_FEATURES, 6, 5, 4, 3, 2, 1):
        left[rank] = float(may_reach(x, y, square, [rank]).mean())
        if left[rank] == 1:
            break

    def seconds(ranks: tuple[int, ...]) -> float:
        singly = sum(left[before] * _singly_seconds(n, rank) for before, rank in pairwise(ranks))
        return _product_seconds(n, ranks[0]) + singly + left[ranks[-1]] * tree_seconds(n)

    plans = [
        (first, *later)
        for first in left
        for later in ((), (4,), (8,), (4, 8))
        if all(rank > first and rank in left for rank in later)
    ]
    return min((seconds(ranks), ranks) for ranks in plans)
