"""The null of conditional independence: given covariates, within strata, or of a censored time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray, lazy, slices
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.features import LEVEL, TREND, Features
from covaria.inference.products import RowTerms, row_test, shared_rows
from covaria.inference.residuals import (
    DETERMINED,
    MAY_BE_STEPS,
    Residuals,
    adjusted,
    residual_features,
)
from covaria.inference.shapes import Binned, shape_evidence, with_shapes
from covaria.inference.stored import StoredFeatures
from covaria.inference.survival import CensoredTime
from covaria.measures.protocol import Pairs
from covaria.messages import Option
from covaria.tasks.batches import Batch, Scores
from covaria.tasks.describing import describe_residuals
from covaria.tasks.significance.nulls import Null, run_sizes, sorted_within
from covaria.text import counted

_LEADING = np.log(0.07)
_MOSTLY_EXPLAINED, _WORTH_FITTING = 0.03, 0.05
_MOST_LEAKED, _MOST_FITTED, _OWN_WEIGHT = 0.5, 0.06, 1.5
_ROWS_PER_COLUMN, _LEAST_FREEDOM = 3, 4
_LEAST_SPARSE_ROWS, _FITTED_CELLS = 100, 1 << 20


@dataclass(frozen=True)
class Conditional(Null):
    target: Variables | None
    """The target, if the task has one; or the flags of its classes."""
    scores_too: bool
    is_thorough: bool = True
    """Whether every column gets a fit of its own. Otherwise only those do that a quick test finds
    leading, which keeps a screen near the cost of a plain one."""

    @property
    def is_exchangeable(self) -> bool:
        return False

    @property
    def is_analytic(self) -> bool:
        return True

    @property
    def gives_scores(self) -> bool:
        return self.scores_too

    @property
    def takes_sparse(self) -> bool:
        most_absorbed = 1 if self.rows.events is None else 0
        fits = len(self.adjustment.groups) <= most_absorbed
        return fits and not self.is_thorough and self.rows.n >= _LEAST_SPARSE_ROWS

    @property
    def resamples(self) -> str | None:
        only_strata = not self.rows.covariates and self.rows.events is None
        return "permutations within strata" if only_strata else None

    @lazy
    def adjustment(self) -> Adjustment:
        n, covariates = self.rows.n, self.rows.fixed_columns
        levels = sum(int(codes.max()) for codes in covariates.absorbed)
        width = covariates.least_width
        crowded = width * _ROWS_PER_COLUMN > n or n - levels - width <= _LEAST_FREEDOM
        if self.rows.covariates and crowded:
            raise InputError(
                f"there are too many covariates for {counted(n, 'row')}: they need "
                f"{width + levels:,} columns in a fit, with one for each level of a category; "
                "name fewer in ",
                Option("given", ...),
                ", or merge rare levels",
            )
        return self.rows.adjustment

    @lazy
    def _censored(self) -> CensoredTime | None:
        if self.target is None or self.rows.events is None:
            return None
        return CensoredTime(self.target.values[0], self.rows.events, self.adjustment)

    @property
    def censored_features(self) -> Features | None:
        """The features of the target, if it is a censored time."""
        return None if self._censored is None else self._censored.features

    @lazy
    def _target(self) -> Residuals:
        assert self.target is not None
        if (features := self.censored_features) is not None:
            return Residuals(
                adjusted(features, self.adjustment, refined=True), np.ones(1), features
            )
        residuals = residual_features(self.target, self.adjustment, refined=True)
        if residuals.shares.min() <= DETERMINED:
            raise self._nothing_left_of_target()
        return residuals

    @lazy
    def target_terms(self) -> RowTerms:
        return RowTerms(self._target.features, self.adjustment, modified=True)

    def _nothing_left_of_target(self) -> InputError:
        if self.rows.covariates:
            return DeterminedTarget(
                "the covariates all but determine the target, so nothing is left to explain; "
                "leave any copy of it out of ",
                Option("given", ...),
            )
        return DeterminedTarget(
            "the target is constant within every stratum, so no stratum can show a dependence; "
            "if they are subjects, name them with ",
            Option("clusters", ...),
            " instead",
        )

    def movable(self, n: IntArray) -> IntArray:
        return n - np.count_nonzero(run_sizes(self.rows.strata, self.rows.n) == 1)

    def on_rows(self, rows: IntArray) -> Self:
        return replace(self, rows=self.rows.take(rows), target=None)

    def for_target(self, target: Variables) -> Self:
        return replace(self, target=target)

    def features(self, batch: Batch) -> Features:
        return self._refined(batch).features

    def _refined(self, batch: Batch) -> Residuals:
        def make() -> Residuals:
            residuals = residual_features(batch.variables, self.adjustment, refined=True)
            self._skip_determined(batch, batch.places, residuals)
            return residuals

        return self._target if batch.is_target else batch.derived("residuals", make)

    def _skip_determined(self, batch: Batch, places: IntArray, residuals: Residuals) -> None:
        reason = "is all but determined by the covariates"
        reason = reason if self.rows.covariates else "is constant within every stratum"
        batch.skipped |= dict.fromkeys(places[residuals.shares <= DETERMINED].tolist(), reason)

    def test(self, xs: Batch, ys: Batch, scores: Scores) -> None:
        kind, y = xs.variables.kind, self.features(ys)
        x = (
            self._refined(xs)
            if self.is_thorough
            else residual_features(xs.variables, self.adjustment, False)
        )
        values, log_p = self._test(xs.variables, x, ys, quick=not self.is_thorough)
        self._skip_determined(xs, xs.places, x)
        if self.is_thorough or scores.highest is not None:
            describe_residuals(scores, xs.places, x.features, kind, ys, y)
        every = np.empty(0, np.int64) if self.is_thorough else self._leading(x, log_p)
        for leading in (every[at] for at in slices(len(every), _FITTED_CELLS // self.rows.n)):
            some, places = xs.variables.select(leading).dense(), xs.places[leading]
            fitted = residual_features(some, self.adjustment, refined=True)
            values[leading], log_p[leading] = self._test(some, fitted, ys, quick=False)
            self._skip_determined(xs, places, fitted)
            describe_residuals(scores, places, fitted.features, kind, ys, y)
        cells = np.ix_(xs.places, ys.places)
        if self.scores_too:
            scores.values[cells], scores.n[cells] = values, shared_rows(x.features, y)
        scores.set_test(cells, np.nan_to_num(log_p))
        scores.values[list(xs.skipped)] = scores.values[:, list(ys.skipped)] = np.nan

    def _leading(self, rough: Residuals, log_p: FloatArray) -> IntArray:
        """Find the columns that may be findings, or whose own fit could change their test."""
        x, terms = rough.features, self.adjustment.terms
        is_stored = isinstance(x, StoredFeatures)  # only dense columns are checked for being steps
        is_rough = rough.shares < (MAY_BE_STEPS if is_stored else _MOSTLY_EXPLAINED)
        if terms is not None:
            if isinstance(x, StoredFeatures):
                sums = x.times_terms(terms), x.squares[:, TREND]
            else:
                first = x.values[:, np.isin(x.shapes, (TREND, LEVEL))].reshape(-1, self.rows.n)
                left = self.adjustment.residuals(first)
                sums = terms.crossed(left), np.vecdot(left, left)
            promised = terms.promise(*sums, self.adjustment.freedom)
            is_rough |= promised.reshape(len(x), -1).max(axis=1) > _WORTH_FITTING
        return np.flatnonzero(
            (log_p < _LEADING).any(axis=1) | is_rough & (rough.shares > DETERMINED)
        )

    def _test(
        self, xs: Variables, x: Residuals, ys: Batch, quick: bool
    ) -> tuple[FloatArray, FloatArray]:
        y = (
            self.target_terms
            if ys.is_target
            else RowTerms(self.features(ys), self.adjustment, True)
        )
        if self._censored is not None:
            return self._censored.test(x.features, y, quick)
        values, log_p = row_test(RowTerms(x.features, self.adjustment), y, quick)
        # The shapes' test takes the rows as exchangeable, which they are only if the fit is small,
        # and the covariates say next to nothing more of one side's residuals.
        n, used = self.rows.n, self.rows.n - self.adjustment.freedom
        leaks = (np.maximum(n * one.leaks - used, 0) + 2 for one in (x, self._refined(ys)))
        are_exchangeable = np.outer(*leaks) <= _MOST_LEAKED * n * (used <= _MOST_FITTED * n)
        is_plain = (
            x.features.present is None
            and ys.complete
            and Kind.VECTOR not in (xs.kind, ys.variables.kind)
        )
        if is_plain and are_exchangeable.any():
            other = ys.derived("residual bins", lambda: _binned(ys.variables, self._refined(ys)))
            evidence = shape_evidence(_binned(xs, x), other, *Pairs(*log_p.shape).indices())
            evidence[1] *= are_exchangeable.ravel()
            log_p = with_shapes(log_p, evidence, _OWN_WEIGHT)
        return values, log_p

    def compared(self, variables: Variables) -> Variables:
        """Numbers lose their stratum's mean, or a relation between strata would hide their own."""
        if variables.kind is Kind.CATEGORY or self.rows.strata is None:
            return variables
        _, firsts, codes, sizes = np.unique(self.rows.strata, True, True, True)
        values = np.moveaxis(variables.values, 1, 0)
        values, means = values - values[firsts][codes], np.zeros((len(sizes), *values.shape[1:]))
        np.add.at(means, codes, values)
        centred = values - (means.T / sizes).T[codes]
        return Variables(variables.kind, np.moveaxis(centred, 0, 1))

    def arrange(self, xs: Variables, y: Variables) -> tuple[Variables, Variables]:
        return sorted_within(xs, self.rows.strata), sorted_within(y, self.rows.strata)


def _binned(variables: Variables, residuals: Residuals) -> Binned:
    if variables.kind is Kind.CATEGORY or isinstance(variables, SparseVariables):
        return Binned.of(variables)
    return Binned.of(Variables(Kind.NUMBER, residuals.unfitted.values[:, TREND]))


class DeterminedTarget(InputError):
    """What is held fixed leaves nothing of the target."""
