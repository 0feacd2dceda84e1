"""The product test with whole subjects as the independent units.

It has two halves. *Between* subjects, the means of each subject's features are tested as rows are.
*Within* them, the products of what is left are summed by subject, and the sums get a t-test, as in
Ibragimov and Muller (2010). A variable that is constant within subjects has only the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.scaling import unit_rows
from covaria.data.sparse import SparseVariables
from covaria.data.timeline import Timeline
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.covariates import Covariates
from covaria.inference.features import SHAPES, TREND, UNFITTED, Features, crossed
from covaria.inference.products import (
    RowTerms,
    combined,
    either,
    plain_weights,
    pooled_variances,
    row_deviates,
)
from covaria.inference.residuals import adjusted, residual_features
from covaria.inference.series import SeriesTest
from covaria.inference.stored import StoredFeatures
from covaria.kernels.cpu.products import square_by_subject

_FEW_SUBJECTS, _SUBJECTS_PER_MEAN = 30, 10
"""A covariate that varies within subjects is also fitted by its means, if there are so many."""
_LEAST_NOISE = 0.1
"""So much of their noise counts as unexplained, however well two sets of means agree."""
_PAIRED_SHARE = 0.85
"""Among few subjects, the paired t-test gets this share of the level, and the ranks the rest."""


@dataclass(frozen=True)
class _Changes:
    """How the values of numbers and flags change within subjects."""

    values: Features
    resolution: FloatArray
    """The least step between two values."""
    is_symmetric: BoolArray
    """Whether each subject's values lie evenly about their mean, as those of a pair do."""


@dataclass(frozen=True)
class _FewMeans:
    """What Student's t needs to know of each feature's means."""

    are_graded: BoolArray
    noise: FloatArray
    """The share of their spread that the rows' own noise would give."""


@dataclass(frozen=True)
class SubjectFeatures:
    between: Features
    within: Features
    changes: _Changes | None
    means: _FewMeans | None = None


class SubjectTest:
    def __init__(self, subjects: IntArray, covariates: Sequence[Variables]) -> None:
        _, firsts, codes, sizes = np.unique(subjects, True, True, True)
        self.order, self.bounds = np.argsort(codes, kind="stable"), np.r_[0, sizes.cumsum()]
        self.repeated, self.refines = int((sizes > 1).sum()), bool(covariates)
        self.is_large, fixed, varying = self.repeated >= _FEW_SUBJECTS, [], []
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

    def prepare(self, whole: Features, variables: Variables | None) -> SubjectFeatures:
        if variables is None:
            within = adjusted(whole, self.within, self.refines)
        else:
            within = residual_features(variables, self.within, self.refines).features
            within = within if self.refines else adjusted(within, self.within, refined=False)
        rows = (
            np.ones((1, len(self.order))) if whole.present is None else whole.present.astype(float)
        )
        counts = self._sums(rows)
        left, sizes = adjusted(whole, self.by_row, refined=False), np.maximum(counts, 1)[:, None]
        means = self._sums(left.values) / sizes
        between = Features(means, whole.shapes, None if counts.all() else counts > 0)
        between = adjusted(between, self.between, refined=True)
        changes = self._changes(variables, whole) if not self.is_large else None
        if self.between.n >= _FEW_SUBJECTS:
            return SubjectFeatures(between, within, changes)
        variances = (left.squares - np.vecdot(means * sizes, means)) / (sizes - 1).sum(2).clip(1)
        noise = variances * np.mean(1 / sizes, axis=2) * self.between.freedom
        noise = np.clip(noise / np.maximum(between.squares, 1e-100), 0.0, 1.0)
        # A fit spreads a rare value over all subjects, so the means are judged before it too.
        are_graded = _are_graded(between.values) & _are_graded(self._sums(whole.values) / sizes)
        return SubjectFeatures(between, within, changes, _FewMeans(are_graded, noise))

    def prepare_sparse(self, x: SparseVariables) -> SubjectFeatures:
        """This needs a test that `is_large`, and has no covariates."""
        whole, within = StoredFeatures.of(x, self.within, UNFITTED, SHAPES)
        means = whole.coefficients[1] / np.sqrt(np.diff(self.bounds))
        between = Features(means.reshape(len(x), -1, self.between.n), whole.shapes)
        between = adjusted(between, self.between, refined=True)
        return SubjectFeatures(between, within, None)

    def _changes(self, variables: Variables | None, whole: Features) -> _Changes:
        if variables is not None and variables.kind is Kind.NUMBER:
            values = unit_rows(variables.filled().values) * np.sqrt(variables.n)
        else:
            values = whole.values[:, 0] * ~whole.squares[:, 2:].any(axis=1, keepdims=True)
        steps = np.diff(np.sort(values))
        own = Features(values[:, None], np.array([TREND]), whole.present)
        own = adjusted(own, self.within, refined=False)
        cubes = own.flat**3
        skews = np.abs(self._sums(cubes)).sum(axis=1)
        resolution = steps.min(axis=1, initial=np.ptp(values), where=steps > 1e-9)
        return _Changes(own, resolution, skews < 0.1 * np.abs(cubes).sum(axis=1))

    def log_pvalues(self, x: SubjectFeatures, y: SubjectFeatures) -> FloatArray:
        halves = []
        if self.between.freedom > 2:
            halves.append(self._between(x, y))
        if self.repeated > 1 and self.within.freedom > 2:
            log_p = self._within(x.within, y.within)
            if x.changes and y.changes:
                paired = self._paired(x.changes, y.changes) - np.log(_PAIRED_SHARE)
                either_way = np.minimum(paired, log_p - np.log1p(-_PAIRED_SHARE)).clip(max=0)
                log_p = np.where(np.isnan(paired), log_p, either_way)
            halves.append(log_p)
        return either(halves, (len(x.within), len(y.within)))

    def _between(self, xs: SubjectFeatures, ys: SubjectFeatures) -> FloatArray:
        """A few subjects get Student's t, as the test of rows could never find anything in them.

        That needs one side's means to be about normal, so it is not for two flags or counts.
        """
        x, y = xs.between, ys.between
        sums, y_terms = crossed(x.values, y.values), RowTerms(y, self.between)
        by_rows = row_deviates(RowTerms(x, self.between), y_terms, sums)
        log_p = combined(by_rows, y_terms.weights(x), x.squares, y.squares)
        if xs.means is None or ys.means is None:
            return log_p
        lengths = np.multiply.outer(x.squares, y.squares)
        explained = sums**2 / np.where(lengths > 0, lengths, np.inf)
        left, right = xs.means.are_graded, ys.means.are_graded
        # Two sets of ranks can agree perfectly by chance, which two normal samples cannot.
        explained *= 1 - 3 / self.between.n**2 * np.outer(left[:, 0], right[:, 0])[:, None, :, None]
        # So can the means of a few counts, though their own noise should keep them apart.
        noise = np.maximum.outer(xs.means.noise, ys.means.noise)
        explained = np.minimum(explained, 1 - _LEAST_NOISE * noise)
        spent = 0 if x.spent is None or y.spent is None else np.add.outer(x.spent, y.spent)
        df = np.maximum(self.between.freedom - 1 - spent, 1.0)
        by_t = _deviates(df * explained / np.maximum(1 - explained, 1e-4), df)
        deviates = np.where(np.logical_or.outer(left, right), by_t, by_rows)
        combination = combined(deviates, plain_weights(x, y), x.squares, y.squares)
        return np.where(left[:, :1] | right[:, 0], combination, log_p)

    def _totals(self, x: Features, y: Features) -> tuple[FloatArray, FloatArray]:
        """Return the sums of products, and their variances as the subjects' own sums show them."""
        sums, count = x.crossed(y.values), self.repeated
        squares = np.zeros((len(y.flat), len(x) * len(x.shapes)))
        if isinstance(x, StoredFeatures):  # y adds up to 0 in a subject, so x's mean drops out
            squares[:] = [np.square(x.by_level(one)).sum(axis=1) for one in y.flat]
        else:
            left = np.ascontiguousarray(x.flat.T[self.order])
            square_by_subject(left, y.flat.take(self.order, axis=1), self.bounds, squares)
        return sums, (squares.T.reshape(sums.shape) - sums**2 / count) * (count / (count - 1))

    def _paired(self, x: _Changes, y: _Changes) -> FloatArray:
        """This is the paired t-test. It is NaN unless one side makes each subject's sum symmetric.

        Rounded values can give equal sums, so the variance is at least that of the rounding.
        """
        from scipy.special import stdtr

        sums, variances = (one[:, 0, :, 0] for one in self._totals(x.values, y.values))
        left, right = x.values.squares, y.values.squares
        rounding = np.minimum(left * y.resolution**2, right.T * x.resolution[:, None] ** 2) / 6
        df = min(self.repeated, self.within.freedom) - 1
        variances = np.maximum(variances * (self.repeated - 1) / df, rounding) + 1e-300
        log_p = np.log(2 * stdtr(df, -np.abs(sums) / np.sqrt(variances)) + 1e-300)
        applies = (x.is_symmetric[:, None] | y.is_symmetric) & (left * right.T > 0)
        return np.where(applies, log_p, np.nan)

    def _within(self, x: Features, y: Features) -> FloatArray:
        (sums, variances), count = self._totals(x, y), self.repeated
        # Sums that happen to be alike, as those of flags can be, must not make t infinite.
        least = pooled_variances(x, y, x.squares, y.squares) * self.within.n / self.within.freedom
        least = np.maximum(least, x.squares_crossed(y.values**2))
        deviates = _deviates(sums**2 / np.maximum(np.maximum(variances, least), 1e-300), count - 1)
        return combined(deviates, plain_weights(x, y), x.squares, y.squares)


class PanelTest:
    """Many subjects give the test on subjects its power, and long series give it to the other.

    Each holds the other's factor fixed, so neither a shared trend nor a subject's level counts.
    """

    def __init__(self, subjects: IntArray, timeline: Timeline, covariates: Sequence[Variables]):
        times, codes = np.unique(timeline.ticks, return_inverse=True)
        is_shared = 2 * len(times) <= len(codes)
        time = (
            Variables.of_codes(codes)
            if is_shared
            else Variables(Kind.NUMBER, timeline.ticks[None].astype(float))
        )
        self.subjects = SubjectTest(subjects, [*covariates, time])
        self.series = SeriesTest(timeline, [*covariates, Variables.of_codes(subjects)])

    def prepare(self, whole: Features, variables: Variables | None) -> tuple[Any, Any]:
        return self.subjects.prepare(whole, variables), self.series.prepare(whole, variables)

    def log_pvalues(self, x: Any, y: Any) -> FloatArray:
        tests = [self.subjects.log_pvalues(x[0], y[0]), self.series.log_pvalues(x[1], y[1])]
        return either(tests, (len(x[1].held), len(y[1].held)))


def _deviates(squared_t: FloatArray, df: Any) -> FloatArray:
    """Student's t as a normal deviate (Wallace, 1959)."""
    return np.sqrt(df * np.log1p(squared_t / df)) * (8 * df + 1) / (8 * df + 3)


def _are_graded(means: FloatArray) -> BoolArray:
    """Mark the features in which no subject dwarfs the rest, if the subjects mostly differ."""
    differ = (np.diff(np.sort(means[:, :1]), axis=2) > 1e-9).mean(axis=2) > 0.7
    squares = np.square(means)
    is_even = squares.max(axis=2) < (0.4 + 2.5 / means.shape[2]) * squares.sum(axis=2)
    return np.asarray(differ & is_even & is_even[:, :1])
