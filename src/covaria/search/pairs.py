"""Pairs of columns that explain what neither does alone, found by products over all pairs."""

from collections.abc import Callable

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, slices
from covaria.executors.threads import parallel_map
from covaria.search.blocks import CURVES, FLAG, LEVELS, NUMBER, Blocks

Pair = tuple[int, int]
Factors = tuple[int, int]
"""Which feature of each column of a pair."""

_FINALISTS, _TILE = 6, 256
_SMALL_WORK = 1 << 30
"""Multiplications that are cheap enough for every shape of feature, and for several outputs."""
_MOST_OUTPUTS = 4


def factors(features: FloatArray, form: int) -> FloatArray:
    """Those of a column's features that enter products."""
    if form == NUMBER:
        return features[1:4] / CURVES[:3, None]
    return features[: 3 if form == LEVELS else 1]


def products(left: FloatArray, right: FloatArray, best: Factors) -> FloatArray:
    """All products of two columns' factors, the best one first."""
    every = (left[:, None] * right).reshape(-1, left.shape[1])
    every = np.roll(every, -(best[0] * len(right) + best[1]), axis=0)
    every[1:] /= 2
    return every - every.mean(axis=1, keepdims=True)


class PairFinder:
    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.n = blocks, blocks.raw.shape[1]
        places = np.flatnonzero(np.isin(blocks.forms, (FLAG, NUMBER, LEVELS)))
        shapes = np.where(blocks.forms[places] == FLAG, 1, 3)
        if shapes.sum() ** 2 * self.n > _SMALL_WORK:
            shapes[:] = 1
        self.owners = places.repeat(shapes)
        self.shapes = np.arange(shapes.sum()) - (shapes.cumsum() - shapes).repeat(shapes)

    @property
    def n_products(self) -> float:
        return max(len(self.owners) ** 2 / 2, 1.0)

    def interacting(self, errors: FloatArray, is_copy: BoolArray) -> list[tuple[Pair, Factors]]:
        """The pairs whose product follows the (outputs, rows) errors best: U' diag(errors) U."""
        kept = np.flatnonzero(~is_copy[self.owners])
        owners, shapes = self.owners[kept], self.shapes[kept]
        if len(np.unique(owners)) < 2:
            return []
        is_number = self.blocks.forms[owners] == NUMBER
        values = self.blocks.raw[self.blocks.starts[owners] + shapes + is_number].astype(np.float32)
        values /= np.where(is_number, CURVES[shapes], 1.0).astype(np.float32)[:, None]
        affordable = np.clip(_SMALL_WORK // (len(values) ** 2 * self.n), 1, _MOST_OUTPUTS)
        errors = errors[np.argsort(-errors.var(axis=1))[:affordable]]
        weights = (errors / np.abs(errors).max()).astype(np.float32)

        def tile(rows: slice) -> FloatArray:
            others = values[rows.start :].T
            sizes = np.square((values[rows] * weights[0]) @ others)
            for one in weights[1:]:
                sizes += np.square((values[rows] * one) @ others)
            near = slice(rows.start, rows.stop + 2)
            sizes[:, : len(owners[near])][owners[rows, None] >= owners[near]] = 0.0
            return sizes

        partners, sizes = _best_partners(tile, len(values))
        return [
            ((int(owners[a]), int(owners[b])), (int(shapes[a]), int(shapes[b])))
            for a in np.argsort(-sizes, kind="stable")[:_FINALISTS]
            if owners[a] != owners[b := partners[a]]
        ]


def cancelling(values: FloatArray, errors: FloatArray) -> list[Pair]:
    """The pairs of rows of `values` whose plane holds most of the errors, beyond either alone.

    That finds nearly equal columns whose small difference matters.
    """
    values = values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-300)
    along = values @ errors.T
    alone = np.square(along).sum(axis=1)

    def tile(rows: slice) -> FloatArray:
        later = slice(rows.start, None)
        cosines, own = values[rows] @ values[later].T, alone[rows, None]
        both = own + alone[later] - 2 * cosines * (along[rows] @ along[later].T)
        sines = 1 - cosines * cosines
        sizes = both / np.where(sines > 1e-12, sines, np.inf) - np.maximum(own, alone[later])
        sizes[np.tril_indices(len(sizes))] = 0.0
        return sizes

    partners, sizes = _best_partners(tile, len(values))
    best = np.argsort(-sizes, kind="stable")[:_FINALISTS].tolist()
    return [(one, int(partners[one])) for one in best if sizes[one] > 0]


def _best_partners(tile: Callable[[slice], FloatArray], count: int) -> tuple[IntArray, FloatArray]:
    """For each row of an upper triangle that `tile` gives in strips, its largest entry."""

    def search(rows: slice) -> tuple[IntArray, FloatArray]:
        sizes = tile(rows)
        best = sizes.argmax(axis=1)
        return rows.start + best, sizes[np.arange(len(best)), best]

    partners, sizes = zip(*parallel_map(search, slices(count, _TILE)), strict=True)
    return np.concatenate(partners), np.concatenate(sizes)


def pair_features(blocks: Blocks, pair: tuple[int, ...], best: Factors | None) -> FloatArray:
    if best is None:
        return blocks.raw[blocks.starts[list(pair)]]
    left, right = (factors(blocks.raw[blocks.rows(at)], blocks.forms[at]) for at in pair)
    return products(left, right, best)
