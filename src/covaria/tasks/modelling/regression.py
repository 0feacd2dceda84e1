"""A question as the complete, standardised rows of a regression, and the noise in them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray, lazy
from covaria.data.inputs import each_column
from covaria.data.variables import Kind
from covaria.decisions import Decision, Remark
from covaria.executors.threads import begin_work, parallel_map, running
from covaria.inference.covariates import Covariates
from covaria.inference.features import MOST_LEVELS, features_of
from covaria.measures.shared import regression as scales
from covaria.messages import Message, Option
from covaria.noise.differences import fit_line
from covaria.noise.methods import FEWEST_ROWS, Estimator
from covaria.noise.neighbours import (
    GAMMA_NEIGHBOURS,
    local_fit,
    local_neighbours,
    rank_means,
    rank_means_across,
)
from covaria.search.blocks import level_codes
from covaria.search.fits import held_out_predictions
from covaria.structure import Fold, Structure
from covaria.tasks.opening import open_table
from covaria.tasks.options import DataOptions
from covaria.tasks.preparing import prepared, structure_for_fit
from covaria.tasks.question import Question
from covaria.text import counted

LOCAL = "local"
"""What "auto" becomes on a series or on subjects: the estimate of `select_inputs`."""
_KEEP_APART = ("auto", "gamma", "delta")
_FOLDS = 10
_MOST_LEVER = 3.0
"""Between stretches, the Gamma test extrapolates by at most so many times its own range."""
_MOST_FIT_CELLS, _MOST_FEATURES = 1 << 25, 1024
_LEAST_CLEAN = 0.2
_NEEDED_T = 2.5
_FIT_IS_BETTER = (
    "A linear or additive fit did better than neighbours, so this is its held-out error."
)
_CHANCE = "Where they predict each other no better than by chance, the noise is the whole variance."


@contextmanager
def regression(arguments: Mapping[str, Any], estimator: Estimator) -> Iterator["Regression"]:
    """Run a task on the noise, given its `locals()`."""
    options, y = DataOptions.of(arguments), arguments["y"]
    with running(arguments["n_jobs"], arguments["progress"]):
        question = open_table(arguments["X"], y, options)
        with prepared(question, options, is_named=estimator.name != "auto") as question:
            if (min_rows := arguments.get("min_rows")) is not None:
                question = question.usable(min_rows)
            question = question.complete(arguments["nan_policy"])[0]
            yield Regression(question, estimator, is_matrix=len(getattr(y, "shape", ())) == 2)


class Regression:
    """Standardised inputs, and standardised outputs with their scales."""

    def __init__(self, question: Question, estimator: Estimator, is_matrix: bool) -> None:
        self.estimator = estimator
        assert question.targets is not None
        self.output_names = list(question.targets.names)
        for name, column in each_column(question.targets, "y").items():
            if column.kind is Kind.CATEGORY:
                raise InputError(
                    f"the output {name!r} is a category, which has no variance; score it with ",
                    Option("measure", "predictability"),
                )
        if question.rows.n < 2:
            raise InputError("a noise estimate needs at least 2 complete rows, not 1")
        outliers = question.outliers()
        question = _without_accidents(question) if outliers else question
        xs = each_column(question.candidates, "X")
        self.xs = {name: x for name, x in xs.items() if x.values.min() < x.values.max()}
        if not self.xs:
            raise InputError("every input is constant; the noise is then just the variance of y")
        self.input_names, self.skipped = list(self.xs), dict(question.skipped)
        self.design = scales.design_of(list(self.xs.values()), estimator.name == "grid")
        raw = question.y.coordinates()
        self.y = scales.standardised(raw)
        self.deviations = scales.deviations(raw, self.y)
        self.single = raw.shape[1] == 1 and not is_matrix
        self.structure, decisions = self._find_structure(question)
        self.folds = self.structure.folds(_FOLDS)
        self.decisions = [*question.decisions, *decisions, *outliers]

    def _find_structure(self, question: Question) -> tuple[Structure, list[Decision]]:
        name, independent = self.estimator.name, Structure(question.rows.n)
        is_asked = question.serial is True or question.rows.subjects is not None
        if not self.y.any() or (question.rows.n < 2 * FEWEST_ROWS and not is_asked):
            return independent, []
        structure = structure_for_fit(question)
        if structure.are_independent or name in _KEEP_APART:
            return structure, structure.decisions()
        why = f'"{name}" takes neighbours from a row\'s own stretch of time or subject'
        if is_asked:
            raise InputError(f"{why}; use ", Option("method", "auto"), ', "gamma" or "delta"')
        caution = f"The rows look like a series, and {why}, so this may be far too low. Pass "
        return independent, [Remark(Message(caution, Option("method", "auto"), "."))]

    def in_units(self, squares: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return squares * self.deviations * self.deviations

    def as_shares(self, squares: FloatArray) -> FloatArray:
        return np.where(self.deviations > 0, squares * (1 - 1 / self.design.n), np.nan)

    def shaped(self, by_output: FloatArray) -> Any:
        if not self.single:
            return by_output
        return by_output[..., 0] if by_output.ndim > 1 else by_output.item()

    def estimate(self, baseline: bool = True) -> tuple[FloatArray, FloatArray, str, list[str]]:
        """Return the noise, the error of a linear fit, the method used, and any note."""
        estimator, is_auto, notes = self.estimator, self.estimator.name == "auto", []
        method = estimator.choose(self.design)
        if self.folds is None:
            noise = estimator.estimate(self.design, self.y)
        elif is_auto:
            (fits, leverage), method = self._local_fit, LOCAL
            noise = (np.square(self.y - fits) / (1 + leverage)).mean(axis=0)
        elif method == "delta":
            noise = self.rank_means(1)[1][0]
        else:
            ranks = estimator.options.get("neighbours", GAMMA_NEIGHBOURS)
            noise = self.gamma_line(*self.rank_means(ranks))[0]
        linear = self._errors(self._linear_fit) if baseline or is_auto else np.nan * noise
        if is_auto:
            fitted = np.fmin(linear, self._errors(self._additive_fit))
            notes += [_FIT_IS_BETTER] * bool((fitted < 0.9 * noise).any())
            noise = np.fmin(noise, fitted)
        noise, doubts = self.beyond_chance(noise)
        return noise, linear, method, doubts or notes

    def beyond_chance(self, noise: FloatArray) -> tuple[FloatArray, list[str]]:
        """The variance itself, wherever stretches or subjects predict each other only by chance.

        They are so few that two unrelated walks often seem to explain half of each other.
        """
        if self.folds is None:
            return noise, []
        fits = self._local_fit[0], self._linear_fit, self._additive_fit
        is_real = [
            any(self.structure.agreement(self.y[:, [k]], fit[:, [k]]) > _NEEDED_T for fit in fits)
            for k in range(len(noise))
        ]
        variances = self.y.var(axis=0, ddof=1)
        return np.where(is_real, np.fmin(noise, variances), variances), [_CHANCE] * (
            not all(is_real)
        )

    def rank_means(self, ranks: int, rows: IntArray | None = None) -> tuple[FloatArray, FloatArray]:
        """Average over these rows, or over all."""
        design, y = (
            (self.design, self.y) if rows is None else (self.design.of_rows(rows), self.y[rows])
        )
        if self.folds is None:
            return rank_means(design, design.gather(y), ranks)
        folds = self.folds if rows is None else self.structure.take(rows).folds(_FOLDS) or []
        if not (folds := [fold for fold in folds if len(fold[0]) >= ranks]):
            raise InputError(
                f"other stretches of time or subjects have too few rows for {ranks} neighbours"
            )
        return rank_means_across(design, y, ranks, folds)

    def gamma_line(self, deltas: FloatArray, gammas: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The intercept and the slope. A stretch far from all others would make the first wild."""
        gamma, slope = fit_line(deltas, gammas, np.ones(len(deltas)))
        beyond = 0.0 if self.folds is None else deltas.mean() - _MOST_LEVER * np.ptp(deltas)
        return gamma + np.nan_to_num(slope) * max(beyond, 0.0), slope

    def _errors(self, predictions: FloatArray) -> FloatArray:
        return np.asarray(np.square(self.y - predictions).mean(axis=0))

    @lazy
    def _local_fit(self) -> tuple[FloatArray, FloatArray]:
        """Each row from its neighbours in other folds, and the sum of their squared weights."""
        design, fits, leverage = self.design, np.zeros(self.y.shape), np.zeros((len(self.y), 1))

        def predict(fold: Fold) -> None:
            known, asked = fold
            points, barred = design.sites[design.site_of_row[asked]], np.zeros((len(asked), 2), int)
            count = min(local_neighbours(len(known)), len(known))
            fits[asked], leverage[asked, 0] = local_fit(
                design.of_rows(known), self.y[known], points, barred, count
            )

        parallel_map(predict, self.folds or [], "Finding neighbours")
        return fits, leverage

    @lazy
    def _linear_fit(self) -> FloatArray:
        return self._fitted(curved=False)

    @lazy
    def _additive_fit(self) -> FloatArray:
        return self._fitted(curved=True)

    def _fitted(self, curved: bool) -> FloatArray:
        """Each row from the others; NaN if that would take too many terms."""
        n = self.design.n
        numbers = [x for x in self.xs.values() if x.kind is Kind.NUMBER]
        labels = [x for x in self.xs.values() if x.kind is Kind.CATEGORY]
        labels.sort(key=lambda x: x.values.max())
        absorbed = level_codes(labels.pop().values[0]) if labels else None
        levels = sum(min(int(x.values.max()) + 1, MOST_LEVELS) for x in labels)
        width = levels + len(numbers) * (6 if curved else 1)
        if n < FEWEST_ROWS or width > min(_MOST_FEATURES, _MOST_FIT_CELLS / n):
            return np.full(self.y.shape, np.nan)
        lines = [scales.standardised(x.coordinates()).T for x in numbers]
        smooth = np.vstack(
            [np.empty((0, n)), *([Covariates(numbers, n).base()[1:]] if curved else lines)]
        )
        features = np.vstack([smooth, *(features_of(x).flat for x in labels)])
        ridge = np.where(np.arange(len(features)) < len(smooth), 0.0, 1e-3)
        begin_work()
        return held_out_predictions(features, ridge, self.y, self.folds, absorbed)


def _without_accidents(question: Question) -> Question:
    """Leave out the rows that have one. If few would be left, the cells stay pulled in."""
    aside = question.with_accidents_as_gaps()
    columns = (each_column(one, "X").values() for one in (aside.candidates, aside.targets) if one)
    is_clean = np.all([column.present()[0] for side in columns for column in side], axis=0)
    if is_clean.all() or is_clean.mean() < _LEAST_CLEAN:
        return question
    note = f"Left out {counted(int((~is_clean).sum()), 'row')} with a gross outlier or a sentinel."
    return aside.where(is_clean).noting(Remark(note))
