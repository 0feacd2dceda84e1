"""Mutual information from nearest neighbours (Kraskov, Stoegbauer and Grassberger, 2004)."""

from dataclasses import dataclass
from math import log2
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, slices
from covaria.checks import check_range
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.kernels.cpu.lanes import WIDTH
from covaria.kernels.cpu.neighbour_counts import build_trees, count_neighbours, leaf_count
from covaria.kernels.cpu.sorting import sort_columns
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.shared.ranks import coordinate_rows, rank_jointly, rank_points

_JITTER, _JITTER_ROWS = 1e-10, 100_000
"""Ties are broken by noise of this many standard deviations. Past these rows it grows with n, or
floats would run out of different values for it."""
_REACH = 3.0
"""Coordinates are scaled to lie within 1 of 0, so only levels of a category are further apart."""
_CELLS_AT_ONCE = 1 << 15
_LEAVES_PER_CALL = 1 << 12
_VECTORS_PER_CALL = 256


@dataclass(frozen=True)
class Points:
    kind: Kind
    coordinates: FloatArray
    """(k, d, n)"""
    ranks: RowArray
    """(k, n): by row, how many rows come before it when they are sorted by their coordinates."""
    ties: RowArray
    """(k, n): by row, how many rows are equal to it, itself included."""


@dataclass(frozen=True, kw_only=True)
class MutualInformation(Measure[Points]):
    """Mutual information in nats, by the first KSG estimator. A negative estimate becomes 0.

    Against a category it is the estimator of Ross (2014), and for two it is the plain one from
    their table of counts.

    Parameters
    ----------
    k : int
        The number of neighbours. More give less noise and more bias.
    seed : int
        For the tiny noise that breaks ties.
    """

    k: int = 3
    seed: int = 0

    name = "mi"
    title = "mutual information (KSG)"
    takes_vectors = True
    takes_categories = True
    least_rows = 4

    def __post_init__(self) -> None:
        check_range((self, "k"), self.k, 1, 1000, whole=True)
        check_range((self, "seed"), self.seed, 0, whole=True)

    def prepare(self, variables: Variables) -> Points:
        coordinates = coordinate_rows(variables)
        ranks = rank_points(coordinates)
        ties = ranks.by_row(ranks.at_most - ranks.below)
        return Points(variables.kind, coordinates, ranks.by_row(ranks.below), ties)

    def score(self, xs: Points, ys: Points, pairs: Pairs) -> FloatArray:
        left, right = pairs.indices()
        (_, x_width, n), y_width = xs.coordinates.shape, ys.coordinates.shape[1]
        pieces = slices(len(left), _CELLS_AT_ONCE // n)
        if xs.kind is ys.kind is Kind.CATEGORY:
            scores = parallel_map(
                lambda some: _from_counts(xs, ys, left[some], right[some]), pieces
            )
            return np.maximum(np.concatenate(scores), 0.0).reshape(pairs.shape)

        noise = np.random.default_rng(self.seed).normal(size=(2, max(x_width, y_width), n))
        noise *= _JITTER * max(1, n / _JITTER_ROWS) / np.sqrt(n)
        # digamma(m), up to a constant that cancels; a count of 0 is taken for 1
        digamma = np.concatenate([[0.0, 0.0], np.cumsum(1 / np.arange(1, n))])
        count = _count_scalars if x_width == y_width == 1 else _count_vectors

        def estimate(some: slice) -> FloatArray:
            x, y = _jittered(xs, ys, left[some], right[some], noise)
            neighbours, near_x, near_y = count(x, y, int(min(self.k, n - 1)))
            kept = neighbours > 0
            terms = (digamma[neighbours] - digamma[near_x] - digamma[near_y]) * kept
            rows = kept.sum(axis=1)
            return digamma[rows] + terms.sum(axis=1) / np.maximum(rows, 1)

        return np.maximum(np.concatenate(parallel_map(estimate, pieces)), 0.0).reshape(pairs.shape)

    def chance_scores(self, xs: Points, ys: Points, pairs: Pairs) -> FloatArray | None:
        """A table of counts with many cells has much information by chance alone."""
        if not xs.kind is ys.kind is Kind.CATEGORY:
            return None
        x_sizes, y_sizes = ([np.bincount(ties) for ties in side.ties] for side in (xs, ys))
        found = [_expected(x_sizes[i], y_sizes[j]) for i, j in zip(*pairs.indices(), strict=True)]
        return np.reshape(found, pairs.shape)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        if kinds == {Kind.CATEGORY}:
            return 1e-6 + 4e-8 * n
        if Kind.VECTOR in kinds:
            return 5e-4 + 2e-7 * n**1.5
        return 2e-6 + 1e-9 * n * (18 * log2(n + 1) + 20 * self.k)


def _from_counts(xs: Points, ys: Points, left: IntArray, right: IntArray) -> FloatArray:
    def mean_log(counts: RowArray) -> FloatArray:
        return np.log(counts).mean(axis=1)

    cells = rank_jointly(xs.ranks[left], ys.ranks[right])
    margins = mean_log(xs.ties[left]) + mean_log(ys.ties[right])
    return np.log(cells.n) + mean_log(cells.at_most - cells.below) - margins


def _expected(x_rows: IntArray, y_rows: IntArray) -> float:
    """The mean of `_from_counts` under permutation (Vinh, Epps and Bailey, 2010).

    `x_rows[a]` rows lie in levels of size a. The others in a row's cell are hypergeometric.
    """
    from scipy.special import gammaln

    def log_choose(total: Any, chosen: Any) -> FloatArray:
        return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)

    n, a, b = x_rows.sum(), np.flatnonzero(x_rows)[:, None, None], np.flatnonzero(y_rows)[:, None]
    mean = (a - 1) * (b - 1) / (n - 1)
    # Even steps over six standard deviations each way sum a smooth law as well as all would.
    others = np.rint(mean) + np.ceil(np.sqrt(mean) / 2 + 1e-9) * np.arange(-12, 13)
    logs = log_choose(a - 1, others) + log_choose(n - a, b - 1 - others)
    chances = np.exp(logs - logs.max(axis=2, keepdims=True))
    gains = (chances * np.log(np.maximum(others + 1, 1) * n / (a * b))).sum(axis=2)
    return float(x_rows[a[:, 0, 0]] @ (gains / chances.sum(axis=2)) @ y_rows[b[:, 0]] / n**2)


def _jittered(
    xs: Points, ys: Points, left: IntArray, right: IntArray, noise: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Scaled points with their ties broken, the same for any order of the rows or of x and y.

    Rows are sorted by x and then y, or by y and then x: whichever lists the smaller ranks first.
    The variable that leads gets the first series of noise.
    """
    x_ranks, y_ranks = xs.ranks[left], ys.ranks[right]
    orders, listings = [], []
    for first, second in [(x_ranks, y_ranks), (y_ranks, x_ranks)]:
        orders.append(rank_jointly(first, second).order)
        listings.append(np.take_along_axis(first.astype(np.int64) << 30 | second, orders[-1], 1))
    differences = listings[0] - listings[1]
    y_leads = differences[np.arange(len(left)), (differences != 0).argmax(axis=1)] > 0
    order = np.where(y_leads[:, None], orders[1], orders[0])

    def place(points: Points, which: IntArray, series: IntArray, other: Points) -> FloatArray:
        values = np.take_along_axis(points.coordinates[which], order[:, None], axis=2)
        if points.kind is Kind.CATEGORY:
            return 2 * _REACH * values
        scaled = unit_rows(values) + noise[series, : values.shape[1]]
        if other.kind is Kind.CATEGORY:  # a row alone in its level is left out: move it away
            alone = np.take_along_axis(other.ties[left if other is xs else right], order, 1) == 1
            scaled += 2 * _REACH * alone[:, None]
        return scaled

    series = y_leads.astype(np.int64)
    return place(xs, left, series, ys), place(ys, right, 1 - series, xs)


def _count_scalars(x: FloatArray, y: FloatArray, k: int) -> IntArray:
    """(3, pairs, n): see `count_neighbours`."""
    m, _, n = x.shape
    (xs, x_order), (ys, y_order) = parallel_map(
        lambda points: sort_columns(Variables(Kind.NUMBER, points[:, 0]).values), (x, y)
    )
    leaves = leaf_count(n)
    points, boxes = np.zeros((m, 2, n + WIDTH)), np.empty((m, 2 * leaves, 4))
    build_trees(xs, x_order, ys, y_order, np.empty((3, n), np.int64), points, boxes)
    counts = np.empty((3, m, n), np.int64)

    def count(some: slice) -> None:
        count_neighbours(xs, ys, points, boxes, k, _REACH, some.start, some.stop, counts)

    parallel_map(count, slices(leaves, _LEAVES_PER_CALL // k), "Counting neighbours")
    return counts


def _count_vectors(x: FloatArray, y: FloatArray, k: int) -> IntArray:
    return np.stack([_count_pair(a.T, b.T, k) for a, b in zip(x, y, strict=True)], axis=1)


def _count_pair(x: FloatArray, y: FloatArray, k: int) -> IntArray:
    from scipy.spatial import KDTree

    joint, *margins = (KDTree(points) for points in (np.hstack([x, y]), x, y))

    def count(some: slice) -> IntArray:
        rows = joint.indices[some]  # neighbours in the tree, which share the cache
        distances, _ = joint.query(joint.data[rows], k + 1, p=np.inf, distance_upper_bound=_REACH)
        found = np.isfinite(distances).sum(axis=1) - 1
        radii = np.nextafter(distances[np.arange(len(rows)), found], 0)
        near = [
            tree.query_ball_point(tree.data[rows], radii, p=np.inf, return_length=True)
            for tree in margins
        ]
        return np.array([found, *near], np.int64)

    rows_per_call = min(_VECTORS_PER_CALL, 30_000_000 // len(x))
    return np.hstack(parallel_map(count, slices(len(x), rows_per_call), "Counting neighbours"))
