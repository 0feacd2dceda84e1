"""What is left of columns once the covariates are taken out: quickly, or with every effort."""

from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.executors.products import less_fit, sums_of_products
from covaria.inference.covariates import Covariates
from covaria.inference.features import RankScores
from covaria.inference.terms import COLLINEAR, PenalisedTerms, Terms

_SETTLED, _MOST_ROUNDS = 1e-18, 60
_LINK_NEEDS = 7.0
"""A chi-square on three degrees of freedom."""


class Adjustment:
    """Arrays have a row for each column to adjust, with 0 where `present` is false."""

    absorbs = True
    """Whether the fit takes out the levels' means. Otherwise `transformed` must."""

    def __init__(self, covariates: Covariates, more: FloatArray | None = None) -> None:
        """`more` holds further columns for the base."""
        self.covariates, self.n = covariates, covariates.n
        self.levels = [_group_basis(codes) for codes in covariates.absorbed]
        self.groups = self.levels if self.absorbs else []
        base = covariates.base() if more is None else np.vstack([covariates.base(), more])
        base /= np.maximum(np.sqrt(_squares(base)), 1e-9)
        base = orthonormal(absorbed(self.transformed(base.T).T, self.groups))
        self.basis = orthonormal(base)  # again, for the rounding
        levels = sum(group.shape[1] - 1 for group in self.levels) + bool(self.levels)
        self.freedom = self.n - len(self.basis) - levels

    def transformed(self, columns: Any) -> Any:
        """(rows, columns) of the design, as they enter the fit."""
        return columns

    def restored(self, left: FloatArray) -> FloatArray:
        """Undo `transformed` for some residuals."""
        return left

    @lazy
    def of_mean(self) -> "Adjustment":
        """The fit of the mean alone, on as many rows."""
        return Adjustment(Covariates([], self.n))

    @lazy
    def axes(self) -> list[Any]:
        """The fit's orthonormal columns, laid out for products with sparse lines."""
        return [np.ascontiguousarray(self.basis.T), *self.groups]

    @lazy
    def shrunk(self) -> FloatArray:
        """The root of the factor by which the fit shrinks each row's squared residual.

        In a product of two residuals, one side's shrinkage must be given back.
        """
        room = 1 - np.einsum("kn,kn->n", self.basis, self.basis)
        for group in self.groups:
            room -= group.power(2).sum(axis=1)
        return 1 / np.sqrt(np.maximum(room, 0.05))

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
        self, values: FloatArray, present: BoolArray | None = None, leaders: IntArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Residuals of a fit of each column's own, and its degrees of freedom beyond the base's.

        A column that is a function of another, as a number's bend is, has that one as its leader.
        """
        left, spent = self.residuals(self.transformed(values.T).T, present), np.zeros(len(values))
        counts = np.full(len(values), self.n) if present is None else present.sum(axis=1)
        freedom = np.maximum(self.freedom - (self.n - counts), 2.0)
        # The terms were set up for complete columns, so with gaps one round falls short.
        for _ in range(1 if present is None else 3):
            if self.terms is None:
                break
            which, fits, degrees = self.terms.fit(left, freedom)
            rows = None if present is None else present[which]
            left[which] = self.residuals(left[which] - fits, rows)
            spent[which] = np.maximum(spent[which], degrees)
        known = self.covariates
        if len(known.numbers) + len(known.dummies) + len(known.absorbed) > 1:
            leaders = np.arange(len(values)) if leaders is None else leaders
            spent += self._remove_link(values, left, present, freedom, leaders)
        return self.restored(left), spent + (self.n - self.freedom) * (self.n / counts - 1)

    def _remove_link(
        self,
        values: FloatArray,
        left: FloatArray,
        present: BoolArray | None,
        freedom: FloatArray,
        leaders: IntArray,
    ) -> FloatArray:
        """Also take out smooth functions of the fit itself, as a flag's logistic curve needs."""
        errors, noise = self.restored(left), _squares(left)[:, 0] / freedom
        by_chance = _squares(errors)[:, 0] / freedom * (self.n + 4 * (self.n - self.freedom))
        has_index = _squares(values)[:, 0] > by_chance
        which = np.flatnonzero(has_index[leaders] & (noise > 0))
        spent = np.zeros(len(values))
        if len(which):
            rows = None if present is None else present[which]
            bends = RankScores((values - errors)[leaders[which]].round(9), rows).of()
            flat = self.transformed(bends.reshape(-1, self.n).T).T
            bends = self.residuals(flat, None if rows is None else rows.repeat(3, axis=0))
            bends = bends.reshape(len(which), 3, self.n)
            gram = bends @ bends.swapaxes(1, 2) + 1e-6 * self.n * np.eye(3)
            fits = (np.linalg.solve(gram, bends @ left[which, :, None]) * bends).sum(axis=1)
            needed = _squares(fits)[:, 0] > _LINK_NEEDS * noise[which]
            left[which[needed]] -= fits[needed]
            spent[which[needed]] = 3
        return spent

    def _project(self, values: FloatArray) -> FloatArray:
        coefficients = sums_of_products(values, self.basis)
        return less_fit(absorbed(values, self.groups), coefficients, self.basis)

    @lazy
    def terms(self) -> PenalisedTerms | None:
        if (terms := self.covariates.terms()) is None:
            return None
        terms = Terms(self.transformed(terms.sparse), self.transformed(terms.dense), terms.priors)
        return PenalisedTerms(terms, self.basis, self.groups[:1])


def absorbed(values: FloatArray, groups: list[Any]) -> FloatArray:
    """Take out the mean of each level: for several categories, by alternating projections."""
    for _ in range(_MOST_ROUNDS if len(groups) > 1 else 1):
        before = values
        for group in groups:
            values = values - (group @ (group.T @ values.T)).T
        if len(groups) > 1 and np.abs(values - before).max(initial=0.0) < 1e-10:
            break
    return values


def orthonormal(rows: FloatArray) -> FloatArray:
    """A basis for rows whose length is at most about 1. Collinear ones add nothing to it."""
    sizes, axes = np.linalg.eigh(rows @ rows.T)
    kept = sizes > COLLINEAR
    return (axes[:, kept] / np.sqrt(sizes[kept])).T @ rows


def _group_basis(codes: IntArray) -> Any:
    from scipy.sparse import csr_array

    return csr_array((np.bincount(codes)[codes] ** -0.5, codes, np.arange(len(codes) + 1)))


def _squares(rows: FloatArray) -> FloatArray:
    return np.vecdot(rows, rows)[:, None]
