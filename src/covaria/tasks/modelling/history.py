"""A series and its drivers in time order, and their lags as the columns of a table."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import InputError, IntArray, lazy
from covaria.data.inputs import as_source, check_same_rows
from covaria.data.names import find_columns
from covaria.data.outliers import without_dirt
from covaria.data.sources import OneVariable, Source, Subset, read_singly
from covaria.data.usable import reasons_to_skip, usable_columns
from covaria.data.variables import Block, Kind, Variables
from covaria.messages import Option
from covaria.tasks.modelling.candidates import LEAST_ROWS
from covaria.tasks.opening import open_table
from covaria.tasks.question import Question
from covaria.tasks.significance.memory import timeline_of
from covaria.text import counted

Lag = int | tuple[Hashable, int]
"""Of the series itself, or of a named driver."""

_FEW_REPEATS = 0.02
"""So many times may repeat, as the hour does that ends summer time."""


@dataclass(frozen=True)
class History:
    """The rows are in time order, one subject after another."""

    columns: dict[Hashable, Variables]
    """The series itself is under None."""
    known: list[Hashable]
    """The drivers that are known ahead."""
    ticks: IntArray
    segments: IntArray
    input_rows: IntArray
    original: dict[Hashable, NDArray[Any]]
    """The cells of each column, as the input had them."""
    skipped: dict[Hashable, str]
    notes: list[str]
    pulled_in: dict[Hashable, int]

    def candidates(self, steps: Sequence[int], horizon: int) -> list[Lag]:
        return [
            step if name is None else (name, step)
            for name in self.columns
            for step in [1 - horizon] * (name in self.known) + list(steps)
        ]

    def forecastable(self, span: int) -> IntArray:
        """The rows that have a value, and so many steps of time before them."""
        elapsed = self.ticks - self.ticks[self._firsts]
        return np.flatnonzero(self.columns[None].present()[0] & (elapsed >= span))

    def before(self, name: Hashable, rows: IntArray, shift: int, fills: bool) -> IntArray:
        """The row that lies so many steps before each of these; -1 where that is a gap.

        With `fills`, a gap takes the last row before it that has a value.
        """
        wanted = self._keys[rows] - shift
        found = self._keys.searchsorted(wanted, "right") - 1
        if fills:
            found = np.where(found < 0, -1, self._latest[name][found])
        usable = (found >= self._firsts[rows]) & (fills | (self._keys[found] == wanted))
        return np.where(usable, found, -1)

    def cells(self, lag: Any, horizon: int) -> NDArray[Any]:
        """One lag for each row of the input."""
        name, step = lag if isinstance(lag, tuple) else (None, lag)
        cells, rows = self.original[name], np.arange(len(self.ticks))
        if not step + horizon - 1:
            return cells.copy()
        found = self.before(name, rows, step + horizon - 1, fills=False)
        lagged = np.full(len(cells), None, float if cells.dtype.kind in "biuf" else object)
        lagged[self.input_rows[found >= 0]] = cells[self.input_rows[found[found >= 0]]]
        return lagged

    @lazy
    def _firsts(self) -> IntArray:
        return self.segments.searchsorted(self.segments)

    @lazy
    def _keys(self) -> IntArray:
        """The ticks, made to rise across subjects."""
        return np.where(
            np.diff(self.segments, prepend=-1), 1, np.diff(self.ticks, prepend=0)
        ).cumsum()

    @lazy
    def _latest(self) -> dict[Hashable, IntArray]:
        rows = np.arange(len(self.ticks))
        return {
            name: np.maximum.accumulate(np.where(column.present()[0], rows, -1))
            for name, column in self.columns.items()
        }


class Lagged(Source):
    """The lags that forecast some rows of a history."""

    def __init__(
        self, history: History, lags: Sequence[Lag], rows: IntArray, horizon: int, fills: bool
    ) -> None:
        self.history, self.lags, self.rows, self.horizon = history, lags, rows, horizon
        self.names, self.n_rows, self.fills = list(lags), len(rows), fills

    def read(self, positions: IntArray) -> Block:
        def convert(place: int) -> tuple[Kind, Any]:
            lag = self.lags[positions[place]]
            name, step = lag if isinstance(lag, tuple) else (None, lag)
            found = self.history.before(name, self.rows, step + self.horizon - 1, self.fills)
            column = self.history.columns[name]
            return column.kind, np.where(found < 0, np.nan, column.values[0, found])

        return read_singly(range(len(positions)), convert)

    def on_rows(self, rows: IntArray) -> Source:
        return Lagged(self.history, self.lags, self.rows[rows], self.horizon, self.fills)


def open_history(
    series: Any, others: Any, known: Any, time: Any, clusters: Any, guard: bool
) -> History:
    whole = as_source(series, "series")
    drivers = {
        label: _drivers(series, whole, data, label)
        for label, data in [("others", others), ("known", known)]
        if data is not None
    }
    question = _in_time(series, whole, list(drivers.values()), time, clusters)
    table = question.candidates
    taken = {name for one in drivers.values() if isinstance(one, Subset) for name in one.names}
    free = [at for at, name in enumerate(table.names) if name not in taken]
    free = [at for at in free if at not in table.positions_of("date")] or free
    if len(free) != 1:
        raise InputError("series must be one column; pass the rest as ", Option("others", ...))
    own_source = Subset(whole, find_columns(whole.names, [table.names[free[0]]]))
    own = own_source.variable(np.zeros(1, np.int64))
    for reason in reasons_to_skip(own, own.validity_flags(), LEAST_ROWS).values():
        raise InputError(f"the series {reason}")

    skipped: dict[Hashable, str] = {}
    found: dict[Hashable, tuple[Variables, Any]] = {None: (own, own_source.cells(0))}
    for source in drivers.values():
        dates = source.positions_of("date")
        skipped |= {source.names[at]: "holds dates" for at in dates}
        for at, column in usable_columns(source, LEAST_ROWS, skipped):
            if source.names[at] in found:
                raise InputError(f"two drivers are named {source.names[at]!r}; rename one")
            found |= {} if at in dates else {source.names[at]: (column, source.cells(at))}
    rows, ticks, segments, notes = _time_order(question, own)
    columns = {name: column.take_rows(rows) for name, (column, _) in found.items()}
    pulled_in: dict[Hashable, int] = {}
    for name, column in columns.items() if guard else []:
        columns[name], count = _without_accidents(column)
        title = "the series" if name is None else name
        pulled_in |= {title: count} if count else {}
    original = {
        k: column.values[0] if cells is None else cells for k, (column, cells) in found.items()
    }
    ahead = list(drivers["known"].names) if "known" in drivers else []
    return History(columns, ahead, ticks, segments, rows, original, skipped, notes, pulled_in)


def _without_accidents(column: Variables) -> tuple[Variables, int]:
    """With its dirty cells as gaps. Spikes that are common or recur are what a forecast is for."""
    cleaned, count = without_dirt(column)
    is_dirty = column.present()[0] & ~cleaned.present()[0]
    starts = np.flatnonzero(is_dirty & ~np.r_[False, is_dirty[:-1]])
    repeats = np.unique(np.diff(starts), return_counts=True)[1].max(initial=0)
    is_regular = repeats >= max(3, 0.4 * len(starts))
    return (column, 0) if is_regular or not len(starts) else (cleaned, count)


def _drivers(series: Any, whole: Source, data: Any, label: str) -> Source:
    names = [data] if isinstance(data, str) else data
    is_named = isinstance(names, list | tuple) and len(names) != whole.n_rows
    if is_named and all(isinstance(name, str) for name in names):
        return Subset(whole, find_columns(whole.names, names))
    source = as_source(data, label)
    check_same_rows(series=(series, whole.n_rows), **{label: (data, source.n_rows)})
    return source


def _in_time(
    series: Any, whole: Source, drivers: list[Source], time: Any, clusters: Any
) -> Question:
    """Lags mean nothing but in time, so here a column of dates gives it even if it is unsorted."""
    question = open_table(series, time=time, clusters=clusters)
    if question.rows.timeline is None:
        for source in [whole] * (len(whole.names) > 1) + drivers:
            for at in source.positions_of("date"):
                dates = OneVariable(source.variable(np.array([at])), source.names[at])
                return open_table(series, time=dates, clusters=clusters)
    return question


def _time_order(
    question: Question, own: Variables
) -> tuple[IntArray, IntArray, IntArray, list[str]]:
    """The rows of the input in time order, their ticks and subjects, and what was done to them."""
    timeline, subjects, notes = timeline_of(question), question.rows.subjects, list(question.notes)
    if subjects is not None:
        timeline = replace(timeline, segments=subjects)
    order = timeline.order
    rows = order if question.kept is None else question.kept[order]
    ticks = timeline.ticks[order]
    segments = (
        np.zeros(len(rows), np.int64) if timeline.segments is None else timeline.segments[order]
    )
    if timeline.origin is None:
        return rows, np.arange(len(rows)) - segments.searchsorted(segments), segments, notes
    is_repeat = np.r_[False, (np.diff(ticks) == 0) & (np.diff(segments) == 0)]
    differs = is_repeat[1:] & (np.abs(np.diff(own.values[0, rows])) > 0)
    if differs.mean() > _FEW_REPEATS:
        raise InputError(
            f"{differs.sum():,} rows repeat one of {timeline.origin} with another value; name the "
            "subjects of a panel with ",
            Option("clusters", ...),
            ", or finer times with ",
            Option("time", ...),
        )
    if (np.diff(rows) < 0).any():
        notes.append(f"The rows were put in the order of {timeline.origin}.")
    if is_repeat.any():
        notes.append(f"Left out {counted(int(is_repeat.sum()), 'row')} whose time repeats.")
    rows, ticks, segments = rows[~is_repeat], ticks[~is_repeat], segments[~is_repeat]
    if absent := int((np.diff(ticks) - 1)[np.diff(segments) == 0].sum()):
        notes.append(f"Kept {counted(absent, 'absent time')} as gaps.")
    return rows, ticks, segments, notes
