"""The past values that a forecast needs."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import log
from typing import Any

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.checks import check_count, check_range
from covaria.data.sources import OnRows
from covaria.data.variables import Kind
from covaria.display import Table
from covaria.executors.threads import running
from covaria.inference.features import TREND, features_of
from covaria.inference.seasons import find_periods
from covaria.measures.shared.regression import output_columns
from covaria.messages import Option
from covaria.structure import Series, Structure, Subjects
from covaria.tasks.modelling.candidates import (
    LEAST_ROWS,
    MOST_FITTED,
    MOST_HELD_OUT,
    Shortlist,
    as_candidates,
)
from covaria.tasks.modelling.history import History, Lag, open_history
from covaria.tasks.modelling.selection import MAX_ROWS, Selection, plain_number, run_search
from covaria.tasks.options import DataOptions, Switch
from covaria.tasks.tables.iterative import POOL_CELLS, choose, target_rows

MOST_LAGS = 2_000
PRICE, LEAST_PRICE = -1.0, 2.0
"""A lag pays the first beyond the log of their number, and at least the second. Lags are alike,
so their number overstates the chances of luck. The benchmark `lags` shows what this costs."""
_CANDIDATES, _USUAL_LAGS = 12, 10
_LEAST_LEFT = 0.7
"""By default, the longest lag leaves this share of the rows to forecast."""
_WIDEST = 8
"""The default window is at most the series over this."""
_STRETCHES = 16
"""Every fourth stretch is held out, so that a drifting series is judged over its whole range."""
_MANY_SUBJECTS = 8
"""From here on, every fourth subject is held out instead."""


@dataclass(frozen=True, eq=False, repr=False)
class LagSelection(Selection):
    """A lag of the series itself is a number; that of another series is a pair (name, lag)."""

    horizon: int
    window: int
    """The Theiler window: time points at most this far apart never counted as neighbours."""
    last_value_score: float
    """How well the latest known value predicts the held-out rows; NaN for a series of labels."""
    history: History = field(kw_only=True)

    def lagged_table(self, lags: Iterable[Hashable] | None = None) -> Table:
        """The series as "target", beside the selected lags or these, for a model to be fitted on.

        It has a row for each row of the input, in the same order. What is not known is missing.
        """
        wanted = self.selected if lags is None else list(lags)
        if unknown := [lag for lag in wanted if lag not in self.names]:
            raise InputError(f"{unknown[0]!r} was not among the candidate lags")
        columns = {self.label(lag): self.history.cells(lag, self.horizon) for lag in wanted}
        return {"target": self.history.cells(0, 1)} | columns

    def headline(self) -> str:
        ahead = f", to forecast {self.horizon:,} steps ahead" if self.horizon > 1 else ""
        return super().headline() + ahead

    def table(self) -> Table:
        table = super().table()
        if all(isinstance(name, int) for name in self.names):
            return table | {"lag": table["lag"].astype(np.int64)}
        pairs = [lag if isinstance(lag, tuple) else ("(itself)", lag) for lag in table["lag"]]
        series = np.array([str(name) for name, _ in pairs], object)
        return {"series": series} | table | {"lag": np.array([lag for _, lag in pairs], np.int64)}

    def details(self) -> dict[str, Any]:
        return super().details() | {
            "horizon": self.horizon,
            "window": self.window,
            "last_value_score": plain_number(self.last_value_score),
        }

    def label(self, name: Hashable) -> str:
        return "{} lag {}".format(*name) if isinstance(name, tuple) else f"lag {name}"

    def _baselines(self) -> str:
        last = f" The last value: {self.last_value_score:.3f}."
        return super()._baselines() + last * (not np.isnan(self.last_value_score))

    def _noun(self) -> str:
        return "lag"


def select_lags(
    series: Any,
    *,
    max_lag: int | None = None,
    lags: Iterable[int] | None = None,
    horizon: int = 1,
    others: Any = None,
    known: Any = None,
    time: Any = None,
    clusters: Any = None,
    guard: Switch = "auto",
    window: int | None = None,
    search: str = "auto",
    max_inputs: int | None = None,
    max_rows: int = MAX_ROWS,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> LagSelection:
    """The lags that together forecast a series best, by `select_inputs` on its past.

    Lag 1 is the latest value known: lags k forecast `series[t + horizon - 1]` from `series[t - k]`.

    Parameters
    ----------
    series : list, array, series or frame
        A time index, a column of dates or `time` gives the order, and an absent time is a gap.
        Otherwise the rows are evenly spaced, oldest first, with NaN in the gaps. A frame may also
        hold the columns that `others`, `known`, `time` and `clusters` name.
    max_lag : int, optional
        Lags 1 to `max_lag` are the candidates. By default they reach to 10, and past any season.
    lags : list of int, optional
        The candidates, in place of that range; for example [1, 2, 24, 168].
    horizon : int
        How many steps ahead to forecast.
    others : names, array, frame or mapping, optional
        More series on the same rows. Their lags are candidates too, named (column, lag).
    known : names, array, frame or mapping, optional
        Drivers that are known ahead, such as holidays. They are like `others`, and their value at
        the time of the forecast is a candidate too: that is lag `1 - horizon`, usually 0.
    time : name or data, optional
        Each row's time, as dates or numbers, in any order.
    clusters : names or data, optional
        The subject of each row of a panel. One choice serves all, and no lag crosses subjects.
    guard : {"auto", True, False}
        As in `independence_test`. Spikes that recur at regular steps are no outliers.
    window : int, optional
        The Theiler window. Time points at most this far apart never count as neighbours, as they
        are alike only for being close in time. By default it follows the autocorrelation.
    search, max_inputs, max_rows, n_jobs, progress
        As in `select_inputs`.

    Returns
    -------
    LagSelection
        `.selected` lists the lags, and `.lagged_table()` gives them as columns for a model.

    Examples
    --------
    >>> henon = [0.1, 0.1]
    >>> for _ in range(500):
    ...     henon.append(1 - 1.4 * henon[-1] ** 2 + 0.3 * henon[-2])
    >>> select_lags(henon, max_lag=5).selected
    [1, 2]
    """
    for name, count, least in [
        ("max_lag", max_lag, 1),
        ("horizon", horizon, 1),
        ("window", window or 0, 0),
        ("max_rows", max_rows, LEAST_ROWS),
    ]:
        check_count(name, count, least)
    if max_lag is not None and lags is not None:
        raise InputError("pass ", Option("max_lag", ...), " or ", Option("lags", ...), ", not both")
    with running(n_jobs, progress):
        history = open_history(series, others, known, DataOptions.of(locals()))
        steps: Sequence[int] = range(1, max_lag + 1) if max_lag else _usual_lags(history)
        steps = steps if lags is None else _checked(lags)
        option = Option("max_lag", steps[-1]) if lags is None else Option("lags", ...)
        rows = history.forecastable(steps[-1] + horizon - 1)
        if len(rows) < 2 * LEAST_ROWS:
            raise InputError(
                option,
                " and ",
                Option("horizon", horizon),
                f" leave {len(rows)} values to forecast, "
                f"and {2 * LEAST_ROWS} are needed; lower them, or pass a longer series",
            )
        if (count := len(steps) * len(history.columns)) > MOST_LAGS:
            raise InputError(
                f"{count:,} lags are too many to search, as the limit is {MOST_LAGS:,}; name some "
                "in ",
                Option("lags", ...),
                ", or pass fewer other series",
            )
        names = history.candidates(steps, horizon)
        structure = _structure(history, rows, steps[-1], horizon, window)
        table, rows = _shortlist(history, names, rows, structure, horizon, max_rows)
        return LagSelection(
            horizon=horizon,
            window=getattr(structure, "window", 0),
            last_value_score=_last_value_score(history, rows[table.candidates.held_out], horizon),
            history=history,
            **run_search(table, search, max_inputs),
        )


def _usual_lags(history: History) -> list[int]:
    """Take the first ten lags, and those around each season that leaves rows enough to forecast."""
    timeline, own = history.timeline, history.columns[None]
    periods, least = list(timeline.cycles), max(2 * LEAST_ROWS, _LEAST_LEFT * own.present().sum())
    if timeline.segments is None:
        periods += find_periods(features_of(own).values[:, TREND], timeline.ticks).get(0, [])
    around = {round(period) + shift for period in periods for shift in (-1, 0, 1, 2)}
    usable = (lag for lag in around if len(history.forecastable(lag)) >= least)
    return sorted({*range(1, _USUAL_LAGS + 1), *usable})


def _checked(lags: Any) -> list[int]:
    steps = list(lags) if isinstance(lags, Iterable) else []
    if not steps:
        raise InputError(Option("lags", ...), f" must list some lags, as [1, 2, 12], not {lags!r}")
    for step in steps:
        check_range("lags", step, 1, whole=True)
    return sorted(set(map(int, steps)))


def _structure(
    history: History, rows: IntArray, longest: int, horizon: int, window: int | None
) -> Structure:
    target, timeline = history.columns[None].take_rows(rows), history.timeline.take(rows)
    if target.values.min() == target.values.max():
        raise InputError(
            "the series is constant after its first lags; there is nothing to forecast"
        )
    if timeline.segments is not None:
        subjects = np.unique(timeline.segments, return_inverse=True)[1]
        if subjects.max() + 1 >= _MANY_SUBJECTS:
            return Subjects(len(rows), subjects=subjects, horizon=horizon)
    series, widest = Series(len(rows), timeline, horizon=horizon), np.ptp(timeline.ticks) // _WIDEST
    if window is None:
        return series.with_window(output_columns(target), longest + horizon - 1, _WIDEST)
    if window > 2 * widest:
        raise InputError(
            f"a window of {window:,} leaves too few neighbours; the most is {2 * widest}"
        )
    return replace(series, window=window) if window else Structure(len(rows))


def _shortlist(
    history: History,
    names: list[Lag],
    rows: IntArray,
    structure: Structure,
    horizon: int,
    max_rows: int,
) -> tuple[Shortlist, IntArray]:
    """Return the candidate lags, and the rows of the history that their rows stand for."""
    stretches = (
        np.argsort(np.argsort(history.timeline.ticks[rows], kind="stable"))
        * _STRETCHES
        // len(rows)
    )
    is_held_out = (stretches if structure.subjects is None else structure.subjects) % 4 == 3
    fitted = _thinned(np.flatnonzero(~is_held_out), max(max_rows, POOL_CELLS // len(names)))
    kept = np.r_[fitted, _thinned(np.flatnonzero(is_held_out), MOST_HELD_OUT)]
    rows, structure, fitted = rows[kept], structure.take(kept), np.arange(len(fitted))
    target = history.columns[None].take_rows(rows)
    inputs, filled = (
        OnRows(history.lagged(names, horizon, fills), rows) for fills in (False, True)
    )
    seen = (
        filled.on_rows(fitted),
        {"": target_rows(target.take_rows(fitted))},
        structure.take(fitted),
    )
    found = choose(*seen, MOST_FITTED, price=max(PRICE, LEAST_PRICE - log(len(names))))
    split = fitted, _thinned(fitted, max_rows), np.arange(len(fitted), len(rows))
    candidates, positions = as_candidates(
        found,
        _CANDIDATES,
        inputs,
        filled,
        output_columns(target),
        structure,
        split,
        LEAST_ROWS // 2,
    )
    return Shortlist(candidates, list(names), positions, history.skipped, history.decisions), rows


def _last_value_score(history: History, rows: IntArray, horizon: int) -> float:
    own = history.columns[None]
    if own.kind is Kind.CATEGORY:
        return np.nan
    last = history.lagged([1], horizon, fills=True).variable(np.zeros(1, np.int64)).values[0, rows]
    y, last = (one / np.nanmax(np.abs(own.values)) for one in (own.values[0, rows], last))
    return float(1 - np.nanmean(np.square(y - last)) / y.var(ddof=1)) if y.std() else np.nan


def _thinned(rows: IntArray, most: int) -> IntArray:
    """Draw at most so many at random, because an even stride could lock onto a season."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
