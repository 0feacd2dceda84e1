"""Terms that a fit takes in only as far as each column calls for them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, slices
from covaria.executors.products import sums_of_products
from covaria.executors.threads import parallel_imap
from covaria.kernels.cpu.backfitting import backfit
from covaria.kernels.cpu.terms import add_sparse_products

COLLINEAR = 1e-11
ROWS_AT_ONCE = 2500
_PRIOR_SCALES = 10.0 ** np.arange(-0.5, 9, 0.5)


@dataclass(frozen=True)
class Terms:
    """Their columns lie side by side, the sparse ones first."""

    sparse: Any
    """(rows, columns), in CSR format."""
    dense: FloatArray
    priors: list[FloatArray]
    """For each term, a root of its coefficients' covariance, up to a factor."""


class PenalisedTerms:
    """The terms, less their part in the base, each turned to the axes that its prior shrinks."""

    def __init__(self, terms: Terms, basis: FloatArray, groups: list[Any]) -> None:
        self.parts = terms.sparse, terms.dense
        width, whole = sum(map(len, terms.priors)), _gram(terms, basis)
        self.in_base = [whole[width:, :width]]
        """The terms' coefficients on the basis, and on each group's levels."""
        self.in_base += [np.hstack([dense(one.T @ part) for part in self.parts]) for one in groups]
        gram = whole[:width, :width] - sum(one.T @ one for one in self.in_base)
        self.turns, sizes = [], []
        edges = np.cumsum([0, *map(len, terms.priors)])
        for prior, (start, stop) in zip(terms.priors, pairwise(edges), strict=True):
            own = np.s_[start:stop, start:stop]
            size, axes = np.linalg.eigh(prior.T @ gram[own] @ prior)
            kept = size > COLLINEAR * np.maximum(np.vdot(whole[own] @ prior, prior), 1.0)
            self.turns.append(prior @ axes[:, kept] / np.sqrt(size[kept]))
            sizes.append(np.outer(_PRIOR_SCALES, size[kept] / size[kept].max(initial=1e-300)))
        self.gram = self._turned(self._turned(gram).T)
        self.bounds = np.cumsum([0] + [one.shape[1] for one in sizes])
        self.shrinkage = np.hstack([one / (1 + one) for one in sizes])
        self.costs = np.column_stack([np.log1p(one).sum(axis=1) / 2 for one in sizes])

    def _turned(self, products: FloatArray) -> FloatArray:
        return _times_blocks(products, self.turns)

    def crossed(self, left: FloatArray) -> FloatArray:
        """Sum the products of each row of `left` with each column of the terms."""
        bands, interactions = self.parts
        of_bands = (bands.T @ np.ascontiguousarray(left.T)).T
        return np.hstack([of_bands, sums_of_products(left, interactions.T)])

    def promise(self, products: FloatArray, squares: FloatArray, freedom: float) -> FloatArray:
        """Estimate the share of some residuals that `fit` would explain, from their `crossed`.

        It adds up each term's best share, less what chance gives it and three standard errors.
        """
        shares = self._turned(products) ** 2 / np.maximum(squares, 1e-300)[:, None]
        promised = np.zeros(len(shares))
        for start, stop in pairwise(self.bounds):
            kept = self.shrinkage[:, start:stop]
            chance = kept.sum(axis=1) + 3 * np.sqrt(2 * np.vecdot(kept, kept))
            promised += (shares[:, start:stop] @ kept.T - chance / freedom).max(axis=1, initial=0.0)
        return promised

    def fit(self, left: FloatArray, freedom: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """Which residuals the terms explain more of; their fits; and the degrees of freedom."""
        products = self._turned(self.crossed(left))
        coefficients, spent = np.zeros(products.shape), np.empty(len(left))
        tables = self.gram, self.bounds, self.shrinkage, self.costs
        backfit(products, np.vecdot(left, left), freedom, *tables, coefficients, spent)
        (sparse, interactions), which = self.parts, np.flatnonzero(spent)
        weights = _times_blocks(coefficients[which], [turn.T for turn in self.turns])
        of_sparse, of_dense = np.hsplit(weights, [sparse.shape[1]])
        fits, needs_dense = (sparse @ of_sparse.T).T, of_dense.any(axis=1)
        fits[needs_dense] += of_dense[needs_dense] @ interactions.T
        return which, fits, spent[which]


def dense(matrix: Any) -> FloatArray:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def _times_blocks(matrix: FloatArray, blocks: list[FloatArray]) -> FloatArray:
    """Multiply by the matrix that has these blocks on its diagonal."""
    parts = np.hsplit(matrix, np.cumsum([len(block) for block in blocks[:-1]], dtype=np.int64))
    return np.hstack([part @ block for part, block in zip(parts, blocks, strict=True)])


def _gram(terms: Terms, basis: FloatArray) -> FloatArray:
    """Find the Gram matrix of the terms' columns, followed by those of the basis."""
    sparse, width = terms.sparse, terms.sparse.shape[1]
    starts, places = (
        one.astype(np.int32, copy=False).view(np.uint32) for one in (sparse.indptr, sparse.indices)
    )

    def of_rows(rows: slice) -> FloatArray:
        others = np.empty((rows.stop - rows.start, terms.dense.shape[1] + len(basis)))
        np.concatenate([terms.dense[rows], basis[:, rows].T], axis=1, out=others)
        own, crossed = np.zeros((width, width)), np.zeros((width, others.shape[1]))
        add_sparse_products(starts[rows.start :], places, sparse.data, others, own, crossed)
        return np.block([[own + own.T, crossed], [crossed.T, others.T @ others]])

    return np.asarray(sum(parallel_imap(of_rows, slices(basis.shape[1], ROWS_AT_ONCE))))
