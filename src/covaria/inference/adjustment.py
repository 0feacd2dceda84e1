"""What is left of columns once the covariates are taken out: quickly, or with every effort."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.inference.covariates import Covariates, Term
from covaria.inference.features import RankScores
from covaria.kernels import scratch
from covaria.kernels.cpu.backfitting import backfit

_COLLINEAR = 1e-11
_PRIOR_SCALES = 10.0 ** np.arange(-0.5, 9, 0.5)
_SETTLED, _MOST_ROUNDS = 1e-18, 60
_LINK_NEEDS = 7.0
"""A chi-square on three degrees of freedom."""


class Adjustment:
    """Arrays have a row for each column to adjust, with 0 where `present` is false."""

    def __init__(self, covariates: Covariates, more: FloatArray | None = None) -> None:
        """`more` holds further columns for the base."""
        self.covariates, self.n = covariates, covariates.n
        self.groups = [_group_basis(codes) for codes in covariates.absorbed]
        base = covariates.base() if more is None else np.vstack([covariates.base(), more])
        base = self.transformed(base.T).T
        base /= np.maximum(np.linalg.norm(base, axis=1, keepdims=True), 1e-9)
        self.basis = orthonormal(orthonormal(self._absorbed(base)))  # twice, for the rounding
        levels = sum(group.shape[1] - 1 for group in self.groups) + bool(self.groups)
        self.freedom = self.n - len(self.basis) - levels

    def transformed(self, columns: Any) -> Any:
        """(rows, columns) of the design, as they enter the fit."""
        return columns

    @lazy
    def of_mean(self) -> "Adjustment":
        """The fit of the mean alone, on as many rows."""
        return Adjustment(Covariates([], self.n))

    @lazy
    def room(self) -> FloatArray:
        """1 - leverage: the share of each row's noise that stays in its residual."""
        room = 1 - np.square(self.basis).sum(axis=0)
        for group in self.groups:
            room -= group.power(2).sum(axis=1)
        return np.maximum(room, 0.05)

    def residuals(self, values: FloatArray, present: BoolArray | None = None) -> FloatArray:
        """Fit the base by least squares, for each column on the rows that it has."""
        if present is None:
            return self._project(values)
        # Conjugate gradients: a few projections serve every pattern of gaps at once.
        left = values * present
        gradient = left - self._project(left)
        direction, size = gradient.copy(), _squares(gradient)
        enough = _SETTLED * _squares(left)
        for _ in range(_MOST_ROUNDS):
            if not (open_ := size > enough).any():
                break
            seen = direction * present
            left -= seen * np.divide(size, _squares(seen), np.zeros_like(size), where=open_)
            gradient, before = left - self._project(left), size
            size = _squares(gradient)
            direction = gradient + direction * np.divide(size, before, 0 * size, where=open_)
        return left

    def refined(
        self, values: FloatArray, present: BoolArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Residuals of a fit of each column's own, and its degrees of freedom beyond the base's."""
        left, spent = self.residuals(values, present), np.zeros(len(values))
        counts = np.full(len(values), self.n) if present is None else present.sum(axis=1)
        freedom = np.maximum(self.freedom - (self.n - counts), 2.0)
        # The terms were set up for complete columns, so with gaps one round falls short.
        for _ in range(0 if self._terms is None else 1 if present is None else 3):
            which, fits, degrees = self._terms.fit(left, freedom)
            rows = None if present is None else present[which]
            left[which] = self.residuals(left[which] - fits, rows)
            spent[which] = np.maximum(spent[which], degrees)
        if len(self.covariates.numbers) + len(self.covariates.dummies) > 1:
            spent += self._remove_link(values, left, present, freedom)
        return left, spent + (self.n - self.freedom) * (self.n / counts - 1)

    def promise(self, times: Callable[[Any], FloatArray], squares: FloatArray) -> FloatArray:
        """Estimate, without making it, the share of some residuals that `refined` would explain.

        They have these sums of `squares`, and `times` multiplies them by (rows, columns).
        """
        if (terms := self._terms) is None:
            return np.zeros(len(squares))
        products = np.hstack(list(map(times, terms.parts))) @ terms.turn
        return terms.promise(products**2 / np.maximum(squares, 1e-300)[:, None], self.freedom)

    def _remove_link(
        self, values: FloatArray, left: FloatArray, present: BoolArray | None, freedom: FloatArray
    ) -> FloatArray:
        """Also take out smooth functions of the fit itself, as a flag's logistic curve needs."""
        noise = _squares(left)[:, 0] / freedom
        explained = _squares(values)[:, 0] - noise * self.n
        which = np.flatnonzero((explained > 4 * (self.n - self.freedom) * noise) & (noise > 0))
        spent = np.zeros(len(values))
        if len(which):
            rows = None if present is None else present[which]
            bends = RankScores((values - left)[which].round(9), rows).of()
            flat = bends.reshape(-1, self.n)
            bends = self.residuals(flat, None if rows is None else rows.repeat(3, axis=0))
            bends = bends.reshape(len(which), 3, self.n)
            gram = bends @ bends.swapaxes(1, 2) + 1e-6 * self.n * np.eye(3)
            fits = (np.linalg.solve(gram, bends @ left[which, :, None]) * bends).sum(axis=1)
            needed = _squares(fits)[:, 0] > _LINK_NEEDS * noise[which]
            left[which[needed]] -= fits[needed]
            spent[which[needed]] = 3
        return spent

    def _project(self, values: FloatArray) -> FloatArray:
        fits = np.matmul(values @ self.basis.T, self.basis, out=scratch.empty(values.shape))
        return np.subtract(self._absorbed(values), fits, out=fits)

    def _absorbed(self, values: FloatArray) -> FloatArray:
        """Take out the mean of each level: for several categories, by alternating projections."""
        for _ in range(_MOST_ROUNDS if len(self.groups) > 1 else 1):
            before = values
            for group in self.groups:
                values = values - (group @ (group.T @ values.T)).T
            if len(self.groups) > 1 and np.abs(values - before).max(initial=0.0) < 1e-10:
                break
        return values

    @lazy
    def _terms(self) -> Any:
        terms = [Term(self.transformed(one.columns), one.prior) for one in self.covariates.terms()]
        return _PenalisedTerms(terms, self.basis, self.groups[:1]) if terms else None


class _PenalisedTerms:
    """The terms, less their part in the base, each turned to the axes that its prior shrinks."""

    def __init__(self, terms: list[Term], basis: FloatArray, groups: list[Any]) -> None:
        from scipy.linalg import block_diag
        from scipy.sparse import hstack, issparse

        sparse = [one.columns for one in terms if issparse(one.columns)]
        self.parts = [hstack(sparse, "csr")] if sparse else []
        self.parts += [one.columns for one in terms[len(sparse) :]]
        whole = _gram(self.parts)
        gram = whole - _gram([basis @ part for part in self.parts])
        for group in groups:
            gram -= _gram([group.T @ part for part in self.parts])
        turns, sizes = [], []
        edges = np.cumsum([0] + [one.columns.shape[1] for one in terms])
        for term, (start, stop) in zip(terms, pairwise(edges), strict=True):
            prior = np.eye(stop - start) if term.prior is None else term.prior
            own = np.s_[start:stop, start:stop]
            size, axes = np.linalg.eigh(prior.T @ gram[own] @ prior)
            kept = size > _COLLINEAR * np.trace(prior.T @ whole[own] @ prior)
            turns.append(prior @ axes[:, kept] / np.sqrt(size[kept]))
            sizes.append(np.outer(_PRIOR_SCALES, size[kept] / size[kept].max(initial=1e-300)))
        self.turn = block_diag(*turns)
        self.gram = self.turn.T @ gram @ self.turn
        self.bounds = np.cumsum([0] + [one.shape[1] for one in sizes])
        self.shrinkage = np.hstack([one / (1 + one) for one in sizes])
        self.costs = np.column_stack([np.log1p(one).sum(axis=1) / 2 for one in sizes])

    def _products(self, left: FloatArray) -> FloatArray:
        by_row = np.ascontiguousarray(left.T)
        return np.vstack([part.T @ by_row for part in self.parts]).T @ self.turn

    def promise(self, shares: FloatArray, freedom: float) -> FloatArray:
        """Add up each term's best share, less what chance gives it and three standard errors."""
        promised = np.zeros(len(shares))
        for start, stop in pairwise(self.bounds):
            kept = self.shrinkage[:, start:stop]
            chance = kept.sum(axis=1) + 3 * np.sqrt(2 * np.vecdot(kept, kept))
            promised += (shares[:, start:stop] @ kept.T - chance / freedom).max(axis=1, initial=0.0)
        return promised

    def fit(self, left: FloatArray, freedom: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """Which residuals the terms explain more of; their fits; and the degrees of freedom."""
        products = self._products(left)
        coefficients, spent = np.zeros(products.shape), np.empty(len(left))
        tables = self.gram, self.bounds, self.shrinkage, self.costs
        backfit(products, _squares(left)[:, 0], freedom, *tables, coefficients, spent)
        which = np.flatnonzero(spent)
        edges = np.cumsum([part.shape[1] for part in self.parts])[:-1]
        weights = np.split(self.turn @ coefficients[which].T, edges)
        fits = sum(part @ one for part, one in zip(self.parts, weights, strict=True))
        return which, np.transpose(fits), spent[which]


def orthonormal(rows: FloatArray) -> FloatArray:
    """A basis for rows whose length is at most about 1. Collinear ones add nothing to it."""
    sizes, axes = np.linalg.eigh(rows @ rows.T)
    kept = sizes > _COLLINEAR
    return (axes[:, kept] / np.sqrt(sizes[kept])).T @ rows


def _group_basis(codes: IntArray) -> Any:
    from scipy.sparse import csr_array

    return csr_array((np.bincount(codes)[codes] ** -0.5, codes, np.arange(len(codes) + 1)))


def dense(matrix: Any) -> FloatArray:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


def _gram(parts: list[Any]) -> FloatArray:
    """Find the Gram matrix of the parts side by side, whether each is dense or sparse."""
    blocks: list[list[FloatArray]] = []
    for row, part in enumerate(parts):
        products = [dense(part.T @ other) for other in parts[row:]]
        blocks.append([earlier[row].T for earlier in blocks] + products)
    return np.block(blocks)


def _squares(rows: FloatArray) -> FloatArray:
    return np.vecdot(rows, rows)[:, None]
