"""From a task's arguments to its question. Each of them is either names in X, or data."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np

from covaria.basics import CONSTANT, INFINITE, BoolArray, FloatArray, InputError, IntArray
from covaria.data.flags import WithFlags
from covaria.data.inputs import (
    as_columns,
    as_source,
    check_same_rows,
    each_column,
    is_sparse,
    joined,
)
from covaria.data.names import find_columns
from covaria.data.sources import Source, Subset, WithCategories
from covaria.data.timeline import Timeline, from_dates, from_index
from covaria.data.variables import Kind, Variables
from covaria.executors.jobs import executor
from covaria.messages import Option
from covaria.tasks.options import DataOptions
from covaria.tasks.question import Question, column_names
from covaria.tasks.rows import Rows, label_codes
from covaria.text import excerpt, some

ABSENT: Any = object()
"""A task without a target passes this. None is a mistake of the user's, and is reported."""
_PLAIN = DataOptions()
_MOST_DATES = 8


def open_table(X: Any, y: Any = ABSENT, options: DataOptions = _PLAIN, Y: Any = None) -> Question:
    """The columns of X that no other argument names are the candidates."""
    targets, categorical = None, options.categorical
    if Y is not None:
        targets = as_source(executor().stage(Y), "Y")
        if categorical is not None:  # a name may belong to either table, or to both
            wanted = [categorical] if isinstance(categorical, str) else list(categorical)
            own = as_source(X).names
            categorical = [name for name in wanted if name in own or name not in targets.names]
            targets = WithCategories(targets, [name for name in wanted if name in targets.names])
    source = WithFlags(as_source(executor().stage(X), "X", categorical, options.layer))
    table = _Table(X, "X", source)
    if targets is not None:
        targets = WithFlags(targets)
        check_same_rows(X=(X, table.source.n_rows), Y=(Y, targets.n_rows))
    if y is not ABSENT:
        targets = table.take(y, "y")
    named = (
        *(table.source.names[at] for at in np.flatnonzero(~table.free).tolist()),
        *table.annotations,
    )
    rows, gaps = table.rows((X, y, Y), targets, options)
    question = Question(table.candidates(options.groups), targets, rows, target_names=named)
    return question.without_gaps(gaps)


def open_pair(
    x: Any, y: Any, labels: tuple[str, str] = ("x", "y"), options: DataOptions | None = None
) -> Question:
    """x is one variable, as y is, however many columns it has."""
    left, right = as_columns(x, labels[0]), as_columns(y, labels[1])
    check_same_rows(**{labels[0]: (x, left.n_rows), labels[1]: (y, right.n_rows)})
    if options is None:
        return Question(left, right, Rows(left.n_rows), labels)
    rows, gaps = _Table(x, labels[0], left, by_name=False).rows((x, y), right, options)
    return Question(left, right, rows, labels).without_gaps(gaps)


class _Table:
    """A table from which columns are taken by name."""

    def __init__(self, data: Any, label: str, source: Source, by_name: bool = True) -> None:
        self.data, self.label, self.source, self.by_name = data, label, source, by_name
        self.free = np.ones(len(source.names), np.bool_)
        self.annotations: list[Hashable] = []
        """The annotations of the source that were taken."""

    def take(self, data: Any, label: str) -> Source:
        """The columns that `data` names, or that it holds."""
        if self.by_name and self._names_columns(data):
            columns, positions = self.source.named(data)
            self.free[positions] = False
            self.annotations += [name for name in columns.names if name not in self.source.names]
            return columns
        columns = as_columns(data, label)
        mine = {self.label: (self.data, self.source.n_rows)}
        check_same_rows(**mine, **{label: (data, columns.n_rows)})
        return columns

    def rows(
        self, inputs: tuple[Any, ...], targets: Source | None, options: DataOptions
    ) -> tuple[Rows, dict[Hashable, BoolArray]]:
        """Take what belongs to the rows, and mark where a part that a row needs is missing."""
        given, strata, clusters = options.given, options.strata, options.clusters
        rows, gaps = Rows(self.source.n_rows), {}
        if given is not None and not (isinstance(given, list | tuple) and not given):
            rows.covariates = self._covariates(given)
            gaps = {name: ~z.present()[0] for name, z in rows.covariates.items()}
        if strata is not None:
            labels = self.take(strata, "strata")
            rows.strata = label_codes(each_column(labels, "strata").values())
            rows.strata_names = tuple(column_names(labels, "strata"))
        if clusters is not None:
            rows.subjects = label_codes(
                each_column(self.take(clusters, "clusters"), "clusters").values()
            )
        if options.event is not None:
            flags = self.take(options.event, "event")
            events, rows.event_value = _as_events(flags, options.event_value), options.event_value
            rows.event_names = tuple(column_names(flags, "event"))
            rows.events, gaps["event"] = events == 1, np.isnan(events)
        series = rows.strata if rows.subjects is None else rows.subjects
        if options.time is None:
            rows.timeline = self._find_timeline(inputs, targets, series)
        else:
            column = self.take(options.time, "time")
            times = joined(column, "time")
            if times.kind is not Kind.NUMBER or times.validity_flags().item() & (
                INFINITE | CONSTANT
            ):
                raise InputError(
                    Option("time", ...), " must be one column of dates or of numbers that vary"
                )
            gaps["time"] = np.isnan(times.values[0])
            known = np.nan_to_num(times.values[0], nan=np.nanmin(times.values))
            are_dates, name = bool(column.positions_of("date")), column_names(column, "time")[0]
            rows.timeline = Timeline.of(known, are_dates, _column_title(name), is_declared=True)
        if rows.timeline and series is not None and rows.timeline.has_repeats:
            rows.timeline = replace(rows.timeline, segments=series)
        return rows, gaps

    def _covariates(self, given: Any) -> dict[Hashable, Variables]:
        if (
            isinstance(given, list | tuple)
            and all(np.shape(one)[:1] == (self.source.n_rows,) for one in given)
            and len(given) != self.source.n_rows
        ):
            given = {getattr(one, "name", None) or at: one for at, one in enumerate(given)}
        columns = self.take(given, "given")
        names = column_names(columns, "given")
        return dict(zip(names, each_column(columns, "given").values(), strict=True))

    def _find_timeline(
        self, inputs: tuple[Any, ...], targets: Source | None, series: IntArray | None
    ) -> Timeline | None:
        indexes = map(from_index, inputs)
        columns = (
            from_dates(
                source.variable(np.array([at])).values[0], _column_title(source.names[at]), series
            )
            for source in filter(None, [self.source, targets])
            for at in source.positions_of("date")[:_MOST_DATES]
        )
        return next(filter(None, chain(indexes, columns)), None)

    def _names_columns(self, data: Any) -> bool:
        """A single value is a name. So are several, if they are not one for each row."""
        names, annotations = self.source.names, self.source.annotations
        names = names if annotations is None else [*names, *annotations.names]
        if is_sparse(data):
            return False
        if isinstance(data, str) or not hasattr(data, "__len__"):
            is_data = isinstance(data, Source) or hasattr(data, "__array__")
            return isinstance(data, np.generic) or not (is_data or data is None)
        if (
            isinstance(data, tuple)
            and all(isinstance(part, Hashable) for part in data)
            and data in names
        ):
            return True
        if len(data) == self.source.n_rows or not 0 < len(data) < len(names):
            return False
        if not isinstance(data, list | tuple) and (getattr(data, "ndim", 0) != 1):
            return False
        wanted = list(data)
        if not all(isinstance(one, Hashable) for one in wanted) or len(set(wanted)) < len(wanted):
            return False
        if all(isinstance(one, str) for one in wanted):
            return True
        # Numbers that could name columns are more likely a target that lacks a few rows.
        return 2 * len(wanted) < self.source.n_rows and set(wanted) <= set(names)

    def candidates(self, groups: Mapping[Hashable, Any] | None) -> Source:
        """The columns that were not taken. A group stands where its first column did."""
        if not self.free.any():
            raise InputError("there are no columns left to score, besides the target")
        if groups is not None and not isinstance(groups, Mapping):
            raise TypeError(
                "groups must map a name to each group's columns, as {'size': ['w', 'h']}"
            )
        if not groups:
            return self.source if self.free.all() else Subset(self.source, self.free.nonzero()[0])
        names, alone = self.source.names, self.free.copy()
        members = {name: find_columns(names, columns) for name, columns in groups.items()}
        for name, positions in members.items():
            if not len(positions) or not self.free[positions].all():
                raise InputError(f"group {name!r} must hold some columns, and not the target")
            alone[positions] = False
        for name in members.keys() & set(compress(names, alone)):
            raise InputError(f"{name!r} names both a group and a column outside every group")
        firsts = np.r_[[positions.min() for positions in members.values()], alone.nonzero()[0]]
        order = np.argsort(firsts, kind="stable")
        places = np.argsort(order)[: len(members)].tolist()
        return Subset(self.source, firsts[order], dict(zip(places, members.items(), strict=True)))


def _column_title(name: Hashable) -> str:
    return f"the times in {excerpt(str(name))}"


def _as_events(column: Source, wanted: Any) -> FloatArray:
    """Return 1 where the column has a wanted value, 0 where it has another, and NaN in its gaps."""
    if len(column.names) != 1:
        raise InputError(Option("event", ...), " must be one column")
    events, cells = joined(column, "event"), column.cells(0)
    codes, known = events.values[0], np.flatnonzero(events.present()[0])
    levels, firsts = np.unique(codes[known], return_index=True)
    if wanted is None and events.kind is Kind.NUMBER and np.isin(levels, (0, 1)).all():
        return codes
    labels = list(map(_label, (levels if cells is None else cells[known[firsts]]).tolist()))
    found = some(list(map(excerpt, labels)), 6)
    if wanted is None:
        raise InputError(
            Option("event", ...),
            " must be 1 or True where the event was seen, and 0 or False elsewhere, but it holds "
            f"{found}; name the value that marks an event with ",
            Option("event_value", ...),
        )
    names = list(map(_label, wanted if isinstance(wanted, list | tuple | set) else [wanted]))
    for name in (name for name in names if name not in labels):
        raise InputError(
            Option("event_value", ...), f" names {excerpt(name)}, but the column holds {found}"
        )
    return np.where(np.isnan(codes), np.nan, np.isin(codes, levels[np.isin(labels, names)]))


def _label(value: Any) -> str:
    """Spell a value so that 2, 2.0 and a command's "2" are the same, as are True and 1."""
    return str(int(value) if isinstance(value, bool | np.bool_) else value).removesuffix(".0")
