"""Dependence at each lag: a nonlinear autocorrelation or cross-correlation function."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_count
from covaria.data.sources import OneVariable, Source
from covaria.data.timeline import Timeline
from covaria.data.variables import Block, Kind, Variables
from covaria.display import Table
from covaria.inference.fdr import Procedure
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike
from covaria.messages import Option
from covaria.tasks.measuring import ChosenMeasure, guard_notes
from covaria.tasks.opening import open_pair
from covaria.tasks.question import Question, check_cells
from covaria.tasks.scoring import rows_needed
from covaria.tasks.significance.choice import IsSerial
from covaria.tasks.significance.memory import timeline_of
from covaria.tasks.significance.testing import Testing, TestOptions
from covaria.tasks.tables.against_target import check_target, score_columns
from covaria.tasks.tables.results import TableResult, direction_column, pvalue_columns


@dataclass(frozen=True, eq=False, repr=False)
class LagProfile(TableResult):
    """The arrays have an entry for each lag. At lag k, x leads y by k steps."""

    lags: IntArray
    scores: FloatArray
    n: IntArray
    pvalues: FloatArray | None
    log10_pvalues: FloatArray | None
    qvalues: FloatArray | None
    is_auto: bool
    """Whether a series was set against its own past."""

    def headline(self) -> str:
        what = "on its own past" if self.is_auto else "of y on x, which leads at positive lags"
        return f"Dependence {what}, at lags {self.lags[0]} to {self.lags[-1]}, by {self.estimator}"

    def table(self) -> Table:
        """The strongest evidence first."""
        evidence = -self.scores if self.log10_pvalues is None else self.log10_pvalues
        best = np.argsort(evidence, kind="stable")
        figures = direction_column(self, best) | pvalue_columns(self, best)
        return {"lag": self.lags[best], "score": self.scores[best], **figures, "n": self.n[best]}


def lag_profile(
    x: Any,
    y: Any = None,
    *,
    max_lag: int | None = None,
    measure: MeasureLike | None = None,
    time: Any = None,
    clusters: Any = None,
    serial: IsSerial = "auto",
    fdr: Procedure = "bh",
    rng: Rng = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> LagProfile:
    """The dependence of y on x at each lag, of any shape; or of x on its own past.

    Parameters
    ----------
    x, y : list, array or series
        Oldest first, unless a time index or `time` gives the order. Missing cells and absent
        times are gaps. Without y, the lags run from 1, and the null is that x has no memory. With
        y they run both ways, and the null is that the two are unrelated, whatever their memory.
    max_lag : int, optional
        By default 10 log10(n), or a quarter of the rows if that is less.
    clusters : labels, optional
        The series that each row belongs to. No lag reaches from one into another.
    measure, time, serial, rng, n_jobs, progress
        As in `independence_test`.
    fdr : {"bh", "by"}
        As in `screen`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=300)
    >>> profile = lag_profile(x[3:], x[:-3] ** 2, max_lag=5)
    >>> profile.lags[profile.qvalues < 0.01].tolist()
    [3]
    """
    chosen, running = ChosenMeasure.of(measure).placed((), n_jobs, progress, "cpu")
    options = TestOptions("auto", None, rng, False if y is None else serial, True, fdr)
    with running:
        labels = ("x", "x" if y is None else "y")
        pair = open_pair(x, x if y is None else y, labels, time=time, clusters=clusters)
        pair = chosen.applied(pair)
        for label, source, one in [("x", pair.candidates, pair.x), ("y", pair.targets, pair.y)]:
            if source is None or one.kind is Kind.VECTOR:
                raise InputError(f"{label} must be one column")
            check_cells(source, label, "omit")
        pulled_in, n = pair.pulled_in(of_candidates=True) if chosen.is_default else {}, pair.rows.n
        min_rows = rows_needed(None, n, chosen.measure)
        check_count("max_lag", max_lag, 1, max(1, n - min_rows))
        max_lag = max_lag or max(1, min(int(10 * np.log10(n)), n // 4))
        lags = np.arange(1 if y is None else -max_lag, max_lag + 1)

        timeline = _timeline(pair)
        rows = replace(pair.rows, timeline=timeline, subjects=None)
        question = Question(_Lagged(pair.x, timeline, lags), OneVariable(pair.y, "y"), rows)
        check_target(question.y, chosen.measure, min_rows)
        testing = Testing(question.where(pair.y.present()[0]), chosen, options, has_target=True)
        question = testing.question
        pairs, found = score_columns(testing.scorer(min_rows), question.candidates, question.y)
        significance = testing.run(pairs, len(lags) - len(found.skipped))
    return LagProfile(
        lags=lags,
        scores=pairs.scores.values,
        n=pairs.scores.n,
        is_auto=y is None,
        skipped={question.candidates.names[at]: why for at, why in sorted(found.skipped.items())},
        measure=testing.name,
        estimator=testing.title,
        directions=pairs.scores.directions,
        pulled_in=pulled_in,
        **significance.fields(notes=[*pair.notes, *guard_notes(pulled_in)]),
    )


def _timeline(pair: Question) -> Timeline:
    """Asking for lags says that the rows are in time order."""
    timeline, subjects = timeline_of(pair), pair.rows.subjects
    segments = timeline.segments if subjects is None else subjects
    if timeline.origin is None and subjects is not None:  # each series counts its own rows
        ticks = np.argsort(np.argsort(subjects, kind="stable"))
        return Timeline(ticks, "the rows", segments)
    return Timeline(timeline.ticks, timeline.origin or "the rows", segments)


class _Lagged(Source):
    """A column for each lag of one series, made when it is read."""

    def __init__(self, series: Variables, timeline: Timeline, lags: IntArray) -> None:
        self.series, self.lags, self.n_rows = series, lags, series.n
        self.names = [f"lag {lag}" for lag in lags.tolist()]
        self.keys = timeline.ticks - timeline.ticks.min()
        if timeline.segments is not None:
            self.keys = self.keys + timeline.segments * (self.keys.max() + np.abs(lags).max() + 1)
        self.order = np.argsort(self.keys)
        if (np.diff(self.keys[self.order]) == 0).any():
            raise InputError(
                "some rows have the same time, so a lag is ambiguous; average them, or name "
                "their series with ",
                Option("clusters", ...),
            )

    def read(self, positions: IntArray) -> Block:
        wanted = self.keys - self.lags[positions, None]
        rows = self.order.take(self.keys[self.order].searchsorted(wanted), mode="clip")
        values = np.where(self.keys[rows] == wanted, self.series.values[0][rows], np.nan)
        return Block.of(Variables(self.series.kind, values))
