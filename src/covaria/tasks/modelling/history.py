"""A series and its drivers in time order, ready to be lagged."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import InputError, IntArray
from covaria.data.inputs import as_source, check_same_rows
from covaria.data.lagged import Lagged
from covaria.data.names import find_columns
from covaria.data.outliers import guarded, set_aside
from covaria.data.sources import Source, Subset
from covaria.data.timeline import RESTART, Timeline
from covaria.data.usable import reasons_to_skip, usable_columns
from covaria.data.variables import Kind, Variables
from covaria.decisions import Decision, Outliers, Remark
from covaria.messages import Option
from covaria.tasks.modelling.candidates import LEAST_ROWS
from covaria.tasks.opening import open_table
from covaria.tasks.options import DataOptions
from covaria.tasks.preparing import timeline_of
from covaria.tasks.question import Question
from covaria.text import counted

Lag = int | tuple[Hashable, int]
"""A lag of the series itself is a number. That of a driver also has the driver's name."""

_FEW_REPEATS = 0.02
"""So many times may repeat, as the hour does that ends summer time."""


@dataclass(frozen=True)
class History:
    """The rows are in time order, one subject after another."""

    columns: dict[Hashable, Variables]
    """The series itself is under None."""
    known: list[Hashable]
    """The drivers that are known ahead."""
    timeline: Timeline
    input_rows: IntArray
    original: dict[Hashable, NDArray[Any]]
    """The cells of each column, as the input had them."""
    skipped: dict[Hashable, str]
    decisions: list[Decision]

    def candidates(self, steps: Sequence[int], horizon: int) -> list[Lag]:
        return [
            step if name is None else (name, step)
            for name in self.columns
            for step in [1 - horizon] * (name in self.known) + list(steps)
        ]

    def forecastable(self, span: int) -> IntArray:
        """Find the rows that have a value, and so many steps of time before them."""
        has_past = self.timeline.before(span, np.ones(len(self.input_rows), np.bool_)) >= 0
        return np.flatnonzero(self.columns[None].present()[0] & has_past)

    def lagged(self, lags: Sequence[Lag], horizon: int, fills: bool) -> Source:
        parts = {lag: _parts(lag, horizon) for lag in lags}
        shifted = {lag: (self.columns[name], shift) for lag, (name, shift) in parts.items()}
        return Lagged(self.timeline, shifted, fills)

    def cells(self, lag: Any, horizon: int) -> NDArray[Any]:
        """Give one lag for each row of the input."""
        name, shift = _parts(lag, horizon)
        cells, found = self.original[name], self.timeline.before(shift)
        if not shift:
            return cells.copy()
        lagged = np.full(len(cells), None, float if cells.dtype.kind in "biuf" else object)
        lagged[self.input_rows[found >= 0]] = cells[self.input_rows[found[found >= 0]]]
        return lagged


def _parts(lag: Lag, horizon: int) -> tuple[Hashable, int]:
    name, step = lag if isinstance(lag, tuple) else (None, lag)
    return name, step + horizon - 1


def open_history(series: Any, others: Any, known: Any, options: DataOptions) -> History:
    whole = as_source(series, "series")
    drivers = {
        label: _drivers(series, whole, data, label)
        for label, data in [("others", others), ("known", known)]
        if data is not None
    }
    question = _in_time(series, whole, list(drivers.values()), options)
    table = question.candidates
    taken = {name for one in drivers.values() if isinstance(one, Subset) for name in one.names}
    free = [at for at, name in enumerate(table.names) if name not in taken]
    free = [at for at in free if at not in table.positions_of("date")] or free
    if len(free) != 1:
        raise InputError("series must be one column; pass the rest as ", Option("others", ...))
    own_source = Subset(whole, find_columns(whole.names, [table.names[free[0]]]))
    own = own_source.variable(np.zeros(1, np.int64))
    rows, timeline, decisions = _time_order(question, own)

    skipped: dict[Hashable, str] = {}
    found: dict[Hashable, tuple[Variables, Any]] = {None: (own, own_source.cells(0))}
    for source in drivers.values():
        dates = source.positions_of("date")
        skipped |= {source.names[at]: "holds dates" for at in dates}
        view = source if options.guard is False else guarded(source)
        for at in (at for at, _ in usable_columns(view, LEAST_ROWS, skipped) if at not in dates):
            if source.names[at] in found:
                raise InputError(f"two drivers are named {source.names[at]!r}; rename one")
            found[source.names[at]] = source.variable(np.array([at])), source.cells(at)
    columns = {name: column.take_rows(rows) for name, (column, _) in found.items()}
    counts: dict[Hashable, int] = {}
    for name, column in columns.items() if options.guard is not False else []:
        columns[name], count = _without_accidents(column)
        counts |= {"the series" if name is None else name: count} if count else {}
    for reason in reasons_to_skip(own, columns[None].validity_flags(), LEAST_ROWS).values():
        raise InputError(f"the series {reason}")
    decisions += [Outliers(counts)] * bool(counts)
    original = {k: one.values[0] if cells is None else cells for k, (one, cells) in found.items()}
    ahead = list(drivers["known"].names) if "known" in drivers else []
    return History(columns, ahead, timeline, rows, original, skipped, decisions)


def _without_accidents(column: Variables) -> tuple[Variables, int]:
    """Guard it, unless its spikes recur at regular steps: those are what a forecast is for."""
    cleaned, counts = set_aside(column) if column.kind is Kind.NUMBER else (column, {})
    is_moved = column.present()[0] & (cleaned.values[0] != column.values[0])
    starts = np.flatnonzero(is_moved & ~np.r_[False, is_moved[:-1]])
    repeats = np.unique(np.diff(starts), return_counts=True)[1].max(initial=0)
    is_regular = repeats >= max(3, 0.4 * len(starts)) and not np.isinf(column.values).any()
    return (column, 0) if is_regular else (cleaned, counts.get(0, 0))


def _drivers(series: Any, whole: Source, data: Any, label: str) -> Source:
    names = [data] if isinstance(data, str) else data
    is_named = isinstance(names, list | tuple) and len(names) != whole.n_rows
    if is_named and all(isinstance(name, str) for name in names):
        return Subset(whole, find_columns(whole.names, names))
    source = as_source(data, label)
    check_same_rows(series=(series, whole.n_rows), **{label: (data, source.n_rows)})
    return source


def _in_time(series: Any, whole: Source, drivers: list[Source], options: DataOptions) -> Question:
    """Lags mean nothing but in time, so here a column of dates gives it even if it is unsorted."""
    question = open_table(series, options=options)
    if question.rows.timeline is None:
        for source in [whole] * (len(whole.names) > 1) + drivers:
            for at in source.positions_of("date"):
                dates = Subset(source, np.array([at]))
                return open_table(series, options=replace(options, time=dates))
    return question


def _time_order(question: Question, own: Variables) -> tuple[IntArray, Timeline, list[Decision]]:
    """Return the rows of the input in time order, their times, and what was done to them."""
    timeline, notes = timeline_of(question), []
    rows, is_repeat = question.input_rows[timeline.order], timeline.steps == 0
    differs = is_repeat[1:] & (np.abs(np.diff(own.values[0, rows])) > 0)
    if differs.sum() > _FEW_REPEATS * len(differs):
        raise InputError(
            f"{differs.sum():,} rows repeat one of {timeline.origin} with another value; name the "
            "subjects of a panel with ",
            Option("clusters", ...),
            ", or finer times with ",
            Option("time", ...),
        )
    if timeline.origin is not None and (np.diff(rows) < 0).any():
        notes.append(f"The rows were put in the order of {timeline.origin}.")
    if is_repeat.any():
        notes.append(f"Left out {counted(int(is_repeat.sum()), 'row')} whose time repeats.")
    timeline = timeline.take(timeline.order[~is_repeat])
    if absent := int((timeline.steps[timeline.steps < RESTART] - 1).sum()):
        notes.append(f"Kept {counted(absent, 'absent time')} as gaps.")
    return rows[~is_repeat], timeline, [*question.decisions, *map(Remark, notes)]
