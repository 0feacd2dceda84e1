"""The past values that a forecast needs."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_count
from covaria.data.inputs import as_source, as_variable, check_same_rows
from covaria.data.usable import reasons_to_skip, usable_columns
from covaria.data.variables import Kind, Variables
from covaria.display import Table
from covaria.executors.threads import running
from covaria.measures.shared import regression as scales
from covaria.messages import Option
from covaria.search.stepwise import MOST_CANDIDATES
from covaria.search.subsets import Candidates
from covaria.tasks.modelling.candidates import LEAST_ROWS, MOST_HELD_OUT, coordinates
from covaria.tasks.modelling.selection import MAX_ROWS, Selection, run_search

_WIDEST = 8
"""The default window is at most the series over this."""
_STRETCHES = 16
"""Every fourth stretch is held out, so that a drifting series is judged over its whole range."""


@dataclass(frozen=True, eq=False, repr=False)
class LagSelection(Selection):
    """A lag of the series itself is a number; that of another series is a pair (name, lag)."""

    horizon: int
    window: int
    """The Theiler window: time points at most this far apart never counted as neighbours."""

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
        return super().details() | {"horizon": self.horizon, "window": self.window}

    def label(self, name: Hashable) -> str:
        return "{} lag {}".format(*name) if isinstance(name, tuple) else f"lag {name}"

    def _noun(self) -> str:
        return "lag"


def select_lags(
    series: Any,
    *,
    max_lag: int = 10,
    horizon: int = 1,
    others: Any = None,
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
    series : list, array or series
        Evenly spaced in time, oldest first. Mark gaps with NaN.
    max_lag : int
        Lags 1 to `max_lag` are the candidates.
    horizon : int
        How many steps ahead to forecast.
    others : array, frame or mapping, optional
        More series on the same times. Their lags are candidates too, named (column, lag).
    window : int, optional
        The Theiler window. Time points at most this far apart never count as neighbours, as they
        are alike only for being close in time. By default it follows the autocorrelation.
    search, max_inputs, max_rows, n_jobs, progress
        As in `select_inputs`.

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
    own = as_variable(series, "series")
    if own.kind is Kind.VECTOR:
        raise InputError("series must be one column; pass the rest as ", Option("others", ...))
    _check_time_order(series)
    for reason in reasons_to_skip(own, own.validity_flags(), LEAST_ROWS).values():
        raise InputError(f"the series {reason}")
    span = max_lag + horizon - 1
    known = np.flatnonzero(own.present()[0, span:])
    if len(known) < 2 * LEAST_ROWS:
        raise InputError(
            Option("max_lag", max_lag),
            " and ",
            Option("horizon", horizon),
            f" leave {len(known)} values to forecast, "
            f"and {2 * LEAST_ROWS} are needed; lower them, or pass a longer series",
        )
    skipped: dict[Hashable, str] = {}
    columns = [own]
    names: list[Hashable] = list(range(1, max_lag + 1))
    if others is not None:
        table = as_source(others, "others")
        check_same_rows(series=(series, own.n), others=(others, table.n_rows))
        for position, column in usable_columns(table, LEAST_ROWS, skipped):
            columns.append(column)
            names += [(table.names[position], lag) for lag in range(1, max_lag + 1)]
    if len(names) > MOST_CANDIDATES:
        raise InputError(
            f"{len(names):,} lags are too many to search, as the limit is {MOST_CANDIDATES}; "
            "lower ",
            Option("max_lag"),
            ", or pass fewer other series",
        )
    with running(n_jobs, progress):
        candidates = _lagged(columns, known, max_lag, span, window, max_rows)
        found = run_search(candidates, names, search, max_inputs)
    drifts = window is None and candidates.window == len(known) // _WIDEST > span
    notes = ["The series drifts, which hides finer structure; try its differences."] * drifts
    return LagSelection(
        names=names,
        skipped=skipped,
        notes=notes,
        horizon=horizon,
        window=candidates.window,
        **found,
    )


def _check_time_order(series: Any) -> None:
    """Of a pandas index of times or periods. Local times repeat an hour, which is let pass."""
    times: Any = getattr(series, "index", None)
    if not hasattr(times, "to_period") and not hasattr(times, "to_timestamp"):
        return
    if not times.is_monotonic_increasing and (times.is_unique or times.is_monotonic_decreasing):
        raise InputError("the series must run oldest first; call its .sort_index()")


def _lagged(
    columns: list[Variables],
    known: IntArray,
    max_lag: int,
    span: int,
    window: int | None,
    max_rows: int,
) -> Candidates:
    """Row t holds the value at time t + span, and the lags that forecast it."""
    points, slacks = zip(*map(coordinates, columns), strict=True)
    n_rows = columns[0].n - span
    target = columns[0].take_rows(known + span)
    if target.values.min() == target.values.max():
        raise InputError(
            "the series is constant after its first lags; there is nothing to forecast"
        )
    values = scales.output_columns(target)
    y = np.zeros((n_rows, values.shape[1]))
    y[known] = values

    memory = _autocorrelations(y)
    widest = len(known) // _WIDEST
    if window is None:
        window = min(max(span, 2 * len(memory)), widest)
    elif window > 2 * widest:
        raise InputError(
            f"a window of {window:,} leaves too few neighbours; the most is {2 * widest}"
        )
    is_held_out = np.arange(len(known)) * _STRETCHES // len(known) % 4 == 3
    held_out = _thinned(known[is_held_out], MOST_HELD_OUT)
    return Candidates(
        inputs=[one[max_lag - lag :][:n_rows] for one in points for lag in range(1, max_lag + 1)],
        slack=4 * max(slacks),
        y=y,
        training=_thinned(known[~is_held_out], max_rows),
        held_out=held_out,
        min_rows=LEAST_ROWS // 2,
        window=window,
        rows_per_sample=max(1.0, (1 + 2 * memory @ memory) * len(held_out) / is_held_out.sum()),
    )


def _autocorrelations(y: FloatArray) -> FloatArray:
    """From lag 1, for as long as they stay above 1 / e."""
    spectrum = np.abs(np.fft.rfft(y, 2 * len(y), axis=0)) ** 2
    covariances = np.fft.irfft(spectrum.sum(axis=1))[: len(y)]
    correlations = covariances[1:] / covariances[0]
    return correlations[: np.argmax(correlations < np.exp(-1))]


def _thinned(rows: IntArray, most: int) -> IntArray:
    """At most this many, drawn at random because an even stride could lock onto a season."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
