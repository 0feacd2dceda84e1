"""A question as the complete, standardised rows of a regression, and the noise in them."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, InputError, IntArray, lazy
from covaria.data.inputs import each_column
from covaria.data.names import find_columns
from covaria.data.sources import OnRows, Subset
from covaria.data.variables import Kind
from covaria.decisions import Decision, Remark
from covaria.executors.threads import begin_work, parallel_map, running
from covaria.inference.features import MOST_LEVELS, features_of
from covaria.measures.shared import regression as scales
from covaria.messages import Message, Option
from covaria.noise.boosting import boosted_errors
from covaria.noise.design import Design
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
from covaria.search.fits import Fits, held_out_predictions
from covaria.search.ridge import columns_of
from covaria.structure import Fold, Structure
from covaria.structure.independent import FOLDS
from covaria.tasks.modelling.candidates import MOST_FITTED
from covaria.tasks.opening import open_table
from covaria.tasks.options import DataOptions
from covaria.tasks.preparing import prepared, structure_for_fit
from covaria.tasks.question import Question
from covaria.tasks.tables.iterative import ENOUGH_ROWS, choose
from covaria.text import counted

LOCAL, FIT = "local", "fit"
"""What "auto" becomes on a series or on subjects, and where too many inputs matter."""
FEW_INPUTS = 5
"""With more, neighbours are so far apart that their estimate may be far too high or too low."""
_MOST_BOOSTED, _CLEARLY_LESS = 32, 0.9
_KEEP_APART = ("auto", "gamma", "delta")
_FOLDS = 10
_MOST_LEVER = 3.0
"""Between stretches, the Gamma test extrapolates by at most so many times its own range."""
_MOST_FIT_CELLS, _MOST_FEATURES = 1 << 25, 1024
_LEAST_CLEAN = 0.2
_NEEDED_T = 2.5
_CHANCE = "Where they predict each other no better than by chance, the noise is the whole variance."


@contextmanager
def regression(arguments: Mapping[str, Any], estimator: Estimator) -> Iterator["Regression"]:
    """Run a task on the noise, given its `locals()`."""
    options, y = DataOptions.of(arguments), arguments["y"]
    with running(arguments["n_jobs"], arguments["progress"]):
        question = open_table(arguments["X"], y, options)
        _check_outputs(question)
        with prepared(question, options, is_named=estimator.name != "auto") as question:
            if (min_rows := arguments.get("min_rows")) is not None:
                question = question.usable(min_rows)
            question = question.complete(arguments["nan_policy"])[0]
            yield Regression(question, estimator, is_matrix=len(getattr(y, "shape", ())) == 2)


def _check_outputs(question: Question) -> None:
    assert question.targets is not None
    for name, column in each_column(question.targets, "y").items():
        if column.kind is Kind.CATEGORY:
            raise InputError(
                f"the output {name!r} is a category, which has no variance; score it with ",
                Option("measure", "predictability"),
            )


@dataclass(frozen=True)
class Estimate:
    """The arrays have an entry for each standardised output."""

    noise: FloatArray
    method: str
    is_upper_bound: BoolArray
    selected: list[Hashable]
    notes: list[str]


@dataclass(frozen=True)
class _Model:
    """A fit of one output to the inputs that it needs."""

    inputs: list[Hashable]
    errors: FloatArray
    """Those of the sampled rows, each predicted from others."""


class Regression:
    """Standardised inputs, and standardised outputs with their scales."""

    def __init__(self, question: Question, estimator: Estimator, is_matrix: bool) -> None:
        self.estimator = estimator
        if question.rows.n < 2:
            raise InputError("a noise estimate needs at least 2 complete rows, not 1")
        outliers = question.outliers()
        question = _without_accidents(question) if outliers else question
        assert question.targets is not None
        outputs = each_column(question.targets, "y")
        self.output_names = list(outputs)
        xs = each_column(question.candidates, "X")
        self.xs = {name: x for name, x in xs.items() if x.values.min() < x.values.max()}
        if not self.xs:
            raise InputError("every input is constant; the noise is then just the variance of y")
        self.input_names, self.skipped = list(self.xs), dict(question.skipped)
        self.n, self.source = question.rows.n, question.candidates
        raw = np.hstack([column.coordinates() for column in outputs.values()])  # in their own units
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

    @lazy
    def design(self) -> Design:
        return scales.design_of(list(self.xs.values()), self.estimator.name == "grid")

    def in_units(self, squares: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return squares * self.deviations * self.deviations

    def as_shares(self, squares: FloatArray) -> FloatArray:
        return np.where(self.deviations > 0, squares * (1 - 1 / self.n), np.nan)

    def shaped(self, by_output: FloatArray) -> Any:
        if not self.single:
            return by_output
        return by_output[..., 0] if by_output.ndim > 1 else by_output.item()

    def estimate(self) -> Estimate:
        estimator = self.estimator
        if estimator.name == "auto":
            return self._automatic()
        method = estimator.choose(self.design)
        if self.folds is None:
            noise = estimator.estimate(self.design, self.y)
        elif method == "delta":
            noise = self.rank_means(1)[1][0]
        else:
            ranks = estimator.options.get("neighbours", GAMMA_NEIGHBOURS)
            noise = self.gamma_line(*self.rank_means(ranks))[0]
        noise, notes = self.beyond_chance(noise)
        return Estimate(noise, method, np.zeros(len(noise), np.bool_), self.input_names, notes)

    def _automatic(self) -> Estimate:
        """Take the least of what neighbours estimate and what fits leave on unseen rows.

        Neighbours see all the inputs if those are few, and those that an output needs if those are.
        """
        every, fitted = tuple(self.input_names), self.linear_errors
        is_plain = self.n < 2 * FEWEST_ROWS or (len(every) == 1 and self.folds is None)
        sees_all = is_plain or len(every) <= FEW_INPUTS
        outputs = {every: list(range(len(fitted)))} if sees_all else {}
        for output, model in enumerate([] if is_plain else self._models):
            if 0 < len(model.inputs) <= min(FEW_INPUTS, len(every) - 1):
                outputs.setdefault(tuple(model.inputs), []).append(output)
        near, method, fits = np.full(len(fitted), np.inf), FIT, []
        for names, which in reversed(outputs.items()):
            design = scales.design_of([self.xs[name] for name in names])
            if self.folds is None:
                method = self.estimator.choose(design)
                noise = self.estimator.estimate(design, self.y[:, which])
            else:
                (fit, leverage), method = self._local_fit(design), LOCAL
                noise = (np.square(self.y - fit) / (1 + leverage)).mean(axis=0)[which]
                fits.append(fit)
            near[which] = np.fmin(near[which], noise)
        selected = set(every)
        if not is_plain:
            fitted = np.fmin(fitted, [np.square(model.errors).mean() for model in self._models])
            selected = {name for model in self._models for name in model.inputs}
        noise, notes = self.beyond_chance(np.fmin(near, fitted), fits)
        is_bound = (fitted < _CLEARLY_LESS * near) | (len(every) > FEW_INPUTS)
        return Estimate(noise, method, is_bound, [one for one in every if one in selected], notes)

    @lazy
    def _sample(self) -> IntArray:
        """The rows that the models see. Independent ones come in an order of their own."""
        rows, generator = np.arange(self.n), np.random.default_rng(0)
        if self.folds is None:
            keys = [x.values[0] for x in islice(self.xs.values(), _MOST_BOOSTED)]
            return generator.permutation(np.lexsort([*keys, *self.y.T]))[:ENOUGH_ROWS]
        return np.sort(generator.permutation(rows)[:ENOUGH_ROWS])

    @lazy
    def _models(self) -> list[_Model]:
        return [self._model(y) for y in self.y.T]

    def _model(self, y: FloatArray) -> _Model:
        """Fit curves and pairs by forward selection, and then boost trees on what those leave."""
        rows, y = self._sample, y[self._sample] - y[self._sample].mean()
        if not np.ptp(y):
            return _Model([], y)
        source = Subset(
            OnRows(self.source, rows), find_columns(self.source.names, self.input_names)
        )
        structure, own = self.structure.take(rows), np.arange(len(rows))
        found = choose(source, {"": y[None]}, structure, MOST_FITTED)
        block = source.read(found.places[places := found.leading(_MOST_BOOSTED)])
        fits = Fits(found.forward, places, block, y[:, None], structure, own)
        errors = y - fits.additive(tuple(range(len(places)))).predictions[:, 0]
        folds = fits.folds or [(own[own % FOLDS != k], own[k::FOLDS]) for k in range(FOLDS)]
        errors = boosted_errors(list(block.split().values()), errors, folds)
        needed = np.sort(found.places[columns_of(found.forward.mattering)])
        return _Model([self.input_names[at] for at in needed.tolist()], errors)

    def beyond_chance(
        self, noise: FloatArray, fits: list[FloatArray] | None = None
    ) -> tuple[FloatArray, list[str]]:
        """The variance itself, wherever stretches or subjects predict each other only by chance.

        They are so few that two unrelated walks often seem to explain half of each other. The
        `fits` are those by neighbours, if they were made already.
        """
        if self.folds is None:
            return noise, []
        fits = [*([self._local_fit(self.design)[0]] if fits is None else fits), self._linear_fit]

        def agrees(output: int) -> bool:
            y, rows = self.y[:, [output]], self._sample
            if any(self.structure.agreement(y, fit[:, [output]]) > _NEEDED_T for fit in fits):
                return True
            model = self._models[output]
            fit = y[rows] - model.errors[:, None]
            return (
                bool(model.inputs) and self.structure.take(rows).agreement(y[rows], fit) > _NEEDED_T
            )

        is_real = list(map(agrees, range(len(noise))))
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

    @lazy
    def linear_errors(self) -> FloatArray:
        return np.asarray(np.square(self.y - self._linear_fit).mean(axis=0))

    def _local_fit(self, design: Design) -> tuple[FloatArray, FloatArray]:
        """Predict each row from neighbours in other folds, and sum their squared weights."""
        fits, leverage = np.zeros(self.y.shape), np.zeros((len(self.y), 1))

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
        """Each row from the others; NaN if that would take too many terms."""
        n = self.n
        numbers = [x for x in self.xs.values() if x.kind is Kind.NUMBER]
        labels = [x for x in self.xs.values() if x.kind is Kind.CATEGORY]
        labels.sort(key=lambda x: x.values.max())
        absorbed = level_codes(labels.pop().values[0]) if labels else None
        levels = sum(min(int(x.values.max()) + 1, MOST_LEVELS) for x in labels)
        width = levels + len(numbers)
        if n < FEWEST_ROWS or width > min(_MOST_FEATURES, _MOST_FIT_CELLS / n):
            return np.full(self.y.shape, np.nan)
        lines = [scales.standardised(x.coordinates()).T for x in numbers]
        features = np.vstack([*lines, *(features_of(x).flat for x in labels), np.empty((0, n))])
        ridge = np.where(np.arange(len(features)) < len(lines), 0.0, 1e-3)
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
