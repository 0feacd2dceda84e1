"""Pairs of columns that explain what neither does alone, found by products over all pairs."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, IntArray, lazy, slices
from covaria.executors.threads import parallel_map
from covaria.search.blocks import CURVES, FLAG, LEVELS, NUMBER, Blocks

Factors = tuple[int, int]
"""Which feature of each column of a pair."""
Product = tuple[tuple[int, ...], Factors]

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

    @lazy
    def _factors(self) -> NDArray[np.float32]:
        is_number = self.blocks.forms[self.owners] == NUMBER
        rows = self.blocks.starts[self.owners] + self.shapes + is_number
        sizes = np.where(is_number, CURVES[self.shapes], 1.0).astype(np.float32)
        return self.blocks.raw[rows].astype(np.float32) / sizes[:, None]

    def variants(self, product: Product, errors: FloatArray, closed: IntArray) -> list[Product]:
        """The products that keep one of its factors and follow the (outputs, rows) errors best."""
        found: dict[tuple[int, ...], Factors] = {}
        is_open = ~np.isin(self.owners, [*closed, *product[0]])
        for column, shape in zip(*product, strict=True):
            kept = self._factors[self.owners.searchsorted(column) + shape]
            sizes = np.square(self._factors @ (kept * errors).astype(np.float32).T).sum(axis=1)
            least = sizes[np.isin(self.owners, product[0]) & (self.owners != column)].max() / 3
            close = np.flatnonzero(is_open & (sizes > least))
            for at in close[np.argsort(-sizes[close])[:_FINALISTS]]:
                found.setdefault((column, int(self.owners[at])), (shape, int(self.shapes[at])))
        return list(found.items())

    def interacting(self, errors: FloatArray, closed: IntArray) -> list[Product]:
        """The products that follow the (outputs, rows) errors best: U' diag(errors) U."""
        kept = ~np.isin(self.owners, closed)
        owners, shapes = self.owners[kept], self.shapes[kept]
        if len(np.unique(owners)) < 2:
            return []
        values = self._factors if kept.all() else self._factors[kept]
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

        best = _largest(tile, len(values))
        return list(
            zip(map(tuple, owners[best].tolist()), map(tuple, shapes[best].tolist()), strict=True)
        )


def cancelling(values: FloatArray, errors: FloatArray) -> IntArray:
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

    return _largest(tile, len(values))


def _largest(tile: Callable[[slice], FloatArray], count: int) -> IntArray:
    """The rows and columns of the largest entries of a triangle, which `tile` gives in strips."""

    def search(rows: slice) -> FloatArray:
        sizes = tile(rows)
        best = np.argsort(-sizes.max(axis=1), kind="stable")[:_FINALISTS]
        cells = np.argsort(-sizes[best], axis=None, kind="stable")[:_FINALISTS]
        row, column = best[cells // sizes.shape[1]], cells % sizes.shape[1]
        return np.column_stack([sizes[row, column], rows.start + row, rows.start + column])

    found = np.vstack(parallel_map(search, slices(count, _TILE)))
    found = found[np.argsort(-found[:, 0], kind="stable")[:_FINALISTS]]
    return found[found[:, 0] > 0, 1:].astype(np.int64)


def pair_features(blocks: Blocks, pair: tuple[int, ...], best: Factors) -> FloatArray:
    left, right = (factors(blocks.raw[blocks.rows(at)], blocks.forms[at]) for at in pair)
    return products(left, right, best)
