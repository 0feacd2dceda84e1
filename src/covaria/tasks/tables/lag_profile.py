"""Dependence at each lag: a nonlinear autocorrelation or cross-correlation function."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_count
from covaria.data.lagged import Lagged
from covaria.data.sources import OneVariable
from covaria.data.variables import Kind
from covaria.display import Table
from covaria.inference.fdr import Procedure
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike
from covaria.messages import Option
from covaria.tasks.asking import asking
from covaria.tasks.options import DataOptions, Switch
from covaria.tasks.preparing import timeline_of
from covaria.tasks.question import Question, check_cells
from covaria.tasks.scoring import rows_needed
from covaria.tasks.tables.against_target import check_target, score_columns
from covaria.tasks.tables.results import TableResult


@dataclass(frozen=True, eq=False, repr=False)
class LagProfile(TableResult):
    """The arrays have an entry for each lag. At lag k, x leads y by k steps."""

    lags: IntArray
    scores: FloatArray
    is_auto: bool
    """Whether a series was set against its own past."""

    def headline(self) -> str:
        what = "on its own past" if self.is_auto else "of y on x, which leads at positive lags"
        return f"Dependence {what}, at lags {self.lags[0]} to {self.lags[-1]}, by {self.estimator}"

    def table(self) -> Table:
        """List the lags, with the strongest evidence first."""
        evidence = -self.scores if self.log10_pvalues is None else self.log10_pvalues
        best = np.argsort(evidence, kind="stable")
        return {"lag": self.lags[best], "score": self.scores[best], **self.figures(best)}


def lag_profile(
    x: Any,
    y: Any = None,
    *,
    max_lag: int | None = None,
    measure: MeasureLike | None = None,
    time: Any = None,
    clusters: Any = None,
    serial: Switch = "auto",
    guard: Switch = "auto",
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
    measure, time, serial, guard, rng, n_jobs, progress
        As in `independence_test`.
    fdr : {"bh", "by"}
        As in `screen`.

    Returns
    -------
    LagProfile
        It has a score and a p-value for each lag.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=300)
    >>> profile = lag_profile(x[3:], x[:-3] ** 2, max_lag=5)
    >>> profile.lags[profile.qvalues < 0.01].tolist()
    [3]
    """
    if y is None and serial is True:
        raise InputError(
            "without y, the null is that x has no memory; leave out ", Option("serial")
        )
    # Here the times place the lags, whatever `serial` says of the test.
    fixed = {"y": x if y is None else y, "serial": "auto", "duplicates": "keep"}
    with asking(locals() | fixed) as asked:
        pair, n = asked.question, asked.question.rows.n
        for label, source, one in [("x", pair.candidates, pair.x), ("y", pair.targets, pair.y)]:
            if source is None or one.kind is Kind.VECTOR:
                raise InputError(f"{label} must be one column")
            check_cells(source, label, "omit")
        min_rows = rows_needed(None, n, asked.chosen.measure)
        check_count("max_lag", max_lag, 1, max(1, n - min_rows))
        max_lag = max_lag or max(1, min(int(10 * np.log10(n)), n // 4))
        lags = np.arange(1 if y is None else -max_lag, max_lag + 1)
        question = _of_lags(pair, lags, False if y is None else serial).with_target()
        check_target(question.y, asked.chosen.measure, min_rows)
        testing = asked.testing(question)
        pairs, found = score_columns(testing.scorer(min_rows), question.candidates, question.y)
        significance = testing.run(pairs, len(lags) - len(found.skipped))
        outliers = replace(pair, targets=pair.targets if y is not None else None).outliers()
    return LagProfile(
        lags=lags,
        scores=pairs.scores.values,
        n=pairs.scores.n,
        is_auto=y is None,
        skipped={question.candidates.names[at]: why for at, why in sorted(found.skipped.items())},
        directions=pairs.scores.directions,
        **testing.fields(significance, *outliers),
        **significance.fields(),
    )


def _of_lags(pair: Question, lags: IntArray, serial: Switch) -> Question:
    """Asking for lags declares that the rows are in time order."""
    timeline = timeline_of(pair)
    timeline = replace(timeline, origin=timeline.origin or "the rows", is_declared=True)
    if not timeline.steps.all():
        raise InputError(
            "some rows have the same time, so a lag is ambiguous; average them, or name their "
            "series with ",
            Option("clusters", ...),
        )
    lagged = Lagged(timeline, {f"lag {lag}": (pair.x, lag) for lag in lags.tolist()})
    rows, serial = (
        replace(pair.rows, timeline=timeline, subjects=None),
        DataOptions(serial=serial).serial,
    )
    return Question(lagged, OneVariable(pair.y, "y"), rows, serial=serial, decisions=pair.decisions)
