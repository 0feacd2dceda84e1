"""Estimators from nearest neighbours: the Delta test, the Gamma test and a local fit."""

from collections.abc import Callable
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, slices
from covaria.executors.threads import parallel_map
from covaria.kernels.cpu.neighbours import add_rank_sums, fit_locally
from covaria.noise.design import LEVEL_DISTANCE, Design, Outputs
from covaria.noise.differences import fit_line

GAMMA_NEIGHBOURS = 10
_LIST_CELLS = 1 << 18


def delta(design: Design, outputs: Outputs) -> FloatArray:
    return rank_means(design, outputs, 1)[1][0]


def gamma(design: Design, outputs: Outputs, neighbours: int = GAMMA_NEIGHBOURS) -> FloatArray:
    return fit_line(*rank_means(design, outputs, neighbours), np.ones(neighbours))[0]


def rank_means(design: Design, outputs: Outputs, ranks: int) -> tuple[FloatArray, FloatArray]:
    """The means of |x - x'|^2 and of (y - y')^2 / 2 at each of the first `ranks` neighbours."""
    if design.coded == design.sites.shape[1] == 1 < len(design.sites):
        return _level_rank_means(design, outputs, ranks)
    shape = ranks, outputs.means.shape[1] + 1
    in_tree_order = design.tree.indices.astype(np.int64)

    def add_up(piece: slice) -> FloatArray:
        sums = np.zeros(shape)
        arguments = design.counts, outputs.means, outputs.variances, sums
        _search(design, design.sites, in_tree_order[piece], ranks + 2, add_rank_sums, arguments)
        return sums

    means = (
        np.sum(parallel_map(add_up, query_pieces(design), "Finding neighbours"), axis=0) / design.n
    )
    return means[:, -1], means[:, :-1]


def rank_means_across(
    design: Design, y: FloatArray, ranks: int, folds: list[tuple[IntArray, IntArray]]
) -> tuple[FloatArray, FloatArray]:
    """`rank_means`, where the second rows of each fold find their neighbours among the first."""

    def add_up(fold: tuple[IntArray, IntArray]) -> FloatArray:
        known, asked = sides = [design.of_rows(rows) for rows in fold]
        theirs, own = (side.gather(y[rows]) for side, rows in zip(sides, fold, strict=True))
        sums, counts = np.zeros((ranks, y.shape[1] + 1)), np.r_[known.counts, asked.counts]
        moments = np.vstack([theirs.means, own.means]), np.vstack([theirs.variances, own.variances])
        points, queries = np.vstack([known.sites, asked.sites]), np.arange(len(counts))
        arguments = counts, *moments, sums
        _search(known, points, queries[len(known.sites) :], ranks + 2, add_rank_sums, arguments)
        return sums / sum(len(rows) for _, rows in folds)

    means = np.sum(parallel_map(add_up, folds, "Finding neighbours"), axis=0)
    return means[:, -1], means[:, :-1]


def local_neighbours(n: int) -> int:
    """How many a `local_fit` to so many rows takes."""
    return max(2, min(round(n**0.5 / 2), 16))


def query_pieces(design: Design) -> list[slice]:
    """A search slows down with the dimension, and each piece must end soon."""
    return slices(len(design.sites), max(64, 16_384 >> design.sites.shape[1] // 2))


def local_fit(
    design: Design, y: FloatArray, points: FloatArray, barred: IntArray, neighbours: int
) -> tuple[FloatArray, FloatArray]:
    """Predict y at some points from their nearest rows, whose weights fall linearly with rank.

    Point i may not use the rows from `barred[i, 0]` up to `barred[i, 1]`, and `neighbours` others
    must be left. Also returns each point's sum of squared weights.
    """
    cumulative = np.r_[0.0, np.cumsum(np.arange(neighbours, 0, -1))]
    totals = design.gather(y).means * design.counts[:, None]
    fits = np.zeros((len(points), y.shape[1] + 1))
    arguments = (
        *(design.counts.copy(), totals, design.site_of_row, y),
        *(barred, cumulative / cumulative[-1], fits),
    )
    _search(design, points, np.arange(len(points)), neighbours + 2, fit_locally, arguments)
    return fits[:, :-1], fits[:, -1]


def within_levels(design: Design, outputs: Outputs) -> FloatArray:
    """The Delta test for one category: all other levels are equally far from a row's own."""
    return _level_rank_means(design, outputs, 1)[1][0]


def _level_rank_means(
    design: Design, outputs: Outputs, ranks: int
) -> tuple[FloatArray, FloatArray]:
    """A row's neighbours are the rest of its level, and then all other rows at once."""
    n, counts = design.n, design.counts
    squares = (outputs.means - counts @ outputs.means / n) ** 2
    spreads = squares + outputs.variances
    to_all = counts @ spreads + n * spreads  # the sum of (y - y')^2 over all y'
    to_others = (to_all / 2 - counts[:, None] * outputs.variances) / (n - counts)[:, None]
    rows_beyond = counts * (counts <= np.arange(1, ranks + 1)[:, None])
    halves = rows_beyond @ to_others + (counts - rows_beyond) @ design.replicate_variances(outputs)
    return LEVEL_DISTANCE**2 * rows_beyond.sum(axis=1) / n, halves / n


def _search(
    design: Design,
    points: FloatArray,
    queries: IntArray,
    length: int,
    consume: Callable[..., None],
    arguments: tuple[Any, ...],
) -> None:
    """Hand lists of nearest sites to a kernel, and longer ones wherever it asks for more."""
    while len(queries):
        length = min(length, len(design.sites))
        unfinished = np.empty(len(queries), np.bool_)
        for piece in slices(len(queries), _LIST_CELLS // length):
            lists = design.nearest(points[queries[piece]], length)
            whole = length == len(design.sites)
            consume(*lists, queries[piece], whole, unfinished[piece], design.slack, *arguments)
        queries, length = queries[unfinished], 2 * length
