"""The product test with whole subjects as the independent units.

It has two halves. *Between* subjects, the means of each subject's features are tested as rows are.
*Within* them, the products of what is left are summed by subject, and the sums get a t-test, as in
Ibragimov and Muller (2010). A variable that is constant within subjects has only the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.covariates import Covariates
from covaria.inference.features import Features, features_of
from covaria.inference.products import (
    RowTerms,
    combined,
    crossed,
    either,
    plain_weights,
    pooled_variances,
    row_test,
)
from covaria.inference.residuals import adjusted, residual_features
from covaria.kernels.cpu.products import square_by_subject

_SUBJECTS_PER_MEAN = 10
"""A covariate that varies within subjects is also fitted by its means, if there are so many."""


@dataclass(frozen=True)
class SubjectFeatures:
    between: Features
    within: Features


class SubjectTest:
    def __init__(self, subjects: IntArray, covariates: Sequence[Variables]) -> None:
        _, firsts, codes, sizes = np.unique(subjects, True, True, True)
        self.order, self.bounds = np.argsort(codes, kind="stable"), np.r_[0, sizes.cumsum()]
        self.repeated, self.refines = int((sizes > 1).sum()), bool(covariates)
        fixed, varying = [], []
        for z in covariates:
            is_fixed = (z.values[0] == z.values[0, firsts][codes]).all()
            fixed += [z.take_rows(firsts)] * bool(is_fixed)
            varying += [z] * (not is_fixed)
        if len(sizes) >= _SUBJECTS_PER_MEAN * len(covariates):
            numbers = (z.values for z in varying if z.kind is Kind.NUMBER)
            fixed += [Variables(Kind.NUMBER, self._sums(z - z[:, :1]) / sizes) for z in numbers]
        self.by_row = Adjustment(Covariates(varying, len(codes)))
        self.between = Adjustment(Covariates(fixed, len(sizes)))
        self.within = Adjustment(Covariates(covariates, len(codes), codes))

    def _sums(self, values: FloatArray) -> FloatArray:
        return np.add.reduceat(values[..., self.order], self.bounds[:-1], axis=-1)

    def prepare(self, variables: Variables | Features) -> SubjectFeatures:
        """Features that are given as such, as those of a censored time are, are not ranked."""
        if isinstance(variables, Features):
            whole, within = variables, adjusted(variables, self.within, self.refines)
        else:
            whole = features_of(variables)
            within = residual_features(variables, self.within, self.refines).features
            within = within if self.refines else adjusted(within, self.within, refined=False)
        rows = (
            np.ones((1, len(self.order))) if whole.present is None else whole.present.astype(float)
        )
        counts = self._sums(rows)
        means = self._sums(adjusted(whole, self.by_row, refined=False).values)
        means /= np.maximum(counts, 1)[:, None]
        between = Features(means, whole.shapes, None if counts.all() else counts > 0)
        return SubjectFeatures(adjusted(between, self.between, refined=True), within)

    def log_pvalues(self, x: SubjectFeatures, y: SubjectFeatures) -> FloatArray:
        halves = []
        if self.between.freedom > 2:
            terms = (RowTerms(one.between, self.between) for one in (x, y))
            halves.append(row_test(next(terms), next(terms))[1])
        if self.repeated > 1 and self.within.freedom > 2:
            halves.append(self._within(x.within, y.within))
        return either(halves, (len(x.within), len(y.within)))

    def _within(self, x: Features, y: Features) -> FloatArray:
        sums, count = crossed(x.values, y.values), self.repeated
        squares = np.zeros((len(y.flat), len(x.flat)))
        left, right = np.ascontiguousarray(x.flat.T[self.order]), y.flat.take(self.order, axis=1)
        square_by_subject(left, right, self.bounds, squares)
        variances = (squares.T.reshape(sums.shape) - sums**2 / count) * (count / (count - 1))
        # Sums that happen to be alike, as those of flags can be, must not make t infinite.
        least = pooled_variances(x, y, x.squares, y.squares) * self.within.n / self.within.freedom
        least = np.maximum(least, crossed(x.values**2, y.values**2))
        squared_t, df = sums**2 / np.maximum(np.maximum(variances, least), 1e-300), count - 1
        deviates = np.sqrt(df * np.log1p(squared_t / df)) * (8 * df + 1) / (8 * df + 3)  # Wallace
        return combined(deviates, plain_weights(x, y), x.squares, y.squares)
