"""The null of conditional independence: given covariates, within strata, or of a censored time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray, lazy
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.features import LEVEL, TREND, Features
from covaria.inference.products import RowTerms, row_test, shared_rows
from covaria.inference.residuals import DETERMINED, Residuals, adjusted, residual_features
from covaria.inference.survival import CensoredTime
from covaria.messages import Option
from covaria.tasks.batches import Batch, Scores
from covaria.tasks.describing import describe_residuals
from covaria.tasks.significance.nulls import Null, run_sizes, sorted_within
from covaria.text import counted

_LEADING = np.log(0.07)
_MOSTLY_EXPLAINED, _WORTH_FITTING = 0.03, 0.05
_ROWS_PER_COLUMN, _LEAST_FREEDOM = 3, 4


@dataclass(frozen=True)
class Conditional(Null):
    target: Variables | None
    """The one target, if the task has one."""
    scores_too: bool
    is_thorough: bool = True
    """Whether every column gets a fit of its own. Otherwise only those do that a quick test finds
    leading, which keeps a wide screen near the cost of a plain one."""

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
        return self._censored and self._censored.features

    @lazy
    def target_terms(self) -> RowTerms:
        assert self.target is not None
        if self.censored_features is not None:
            features = adjusted(self.censored_features, self.adjustment, refined=True)
            return RowTerms(features, self.adjustment, modified=True)
        residuals = residual_features(self.target, self.adjustment, refined=True)
        if residuals.shares.item() <= DETERMINED:
            raise self._nothing_left_of_target()
        return RowTerms(residuals.features, self.adjustment, modified=True)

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

    def features(self, batch: Batch) -> Features:
        return self.target_terms.features if batch.is_target else self._refined(batch).features

    def _refined(self, batch: Batch) -> Residuals:
        def make() -> Residuals:
            residuals = residual_features(batch.variables, self.adjustment, refined=True)
            self._skip_determined(batch, batch.places, residuals)
            return residuals

        return batch.derived("residuals", make)

    def _skip_determined(self, batch: Batch, places: IntArray, residuals: Residuals) -> None:
        reason = "is all but determined by the covariates"
        reason = reason if self.rows.covariates else "is constant within every stratum"
        batch.skipped |= dict.fromkeys(places[residuals.shares <= DETERMINED].tolist(), reason)

    def test(self, xs: Batch, ys: Batch, scores: Scores) -> None:
        adjustment, kind = self.adjustment, xs.variables.kind
        y = self.target_terms if ys.is_target else RowTerms(self.features(ys), adjustment, True)
        if self.is_thorough:
            features = self.features(xs)
            values, log_p = self._test(features, y)
            describe_residuals(scores, xs.places, features, kind, ys, y.features)
        else:
            rough = residual_features(xs.variables, adjustment, refined=False)
            features = rough.features
            values, log_p = self._test(features, y, quick=True)
            self._skip_determined(xs, xs.places, rough)
            if scores.highest is not None:
                describe_residuals(scores, xs.places, features, kind, ys, y.features)
            fitted_first = features.values[
                :, (features.shapes == TREND) | (features.shapes == LEVEL)
            ]
            promised = adjustment.promise(fitted_first.reshape(-1, adjustment.n))
            is_curved = promised.reshape(len(features), -1).max(axis=1) > _WORTH_FITTING
            suspect = (rough.shares > DETERMINED) & (is_curved | (rough.shares < _MOSTLY_EXPLAINED))
            if len(leading := np.flatnonzero((log_p < _LEADING).any(axis=1) | suspect)):
                fitted = residual_features(xs.variables.select(leading), adjustment, refined=True)
                values[leading], log_p[leading] = self._test(fitted.features, y)
                self._skip_determined(xs, xs.places[leading], fitted)
                describe_residuals(
                    scores, xs.places[leading], fitted.features, kind, ys, y.features
                )
        cells = np.ix_(xs.places, ys.places)
        if self.scores_too:
            scores.values[cells], scores.n[cells] = values, shared_rows(features, y.features)
        scores.set_test(cells, np.nan_to_num(log_p))
        scores.values[list(xs.skipped)] = scores.values[:, list(ys.skipped)] = np.nan

    def _test(self, x: Features, y: RowTerms, quick: bool = False) -> tuple[FloatArray, FloatArray]:
        if self._censored is not None:
            return self._censored.test(x, y)
        return row_test(RowTerms(x, self.adjustment), y, quick)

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


class DeterminedTarget(InputError):
    """What is held fixed leaves nothing of the target."""
