"""From a task's arguments to its question. Each of them is either names in X, or data."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from covaria.basics import InputError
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
from covaria.executors.jobs import executor
from covaria.tasks.question import Question
from covaria.tasks.rows import Rows, label_codes

ABSENT: Any = object()
"""For a task without a target. None is a mistake of the user's, and is reported."""


def open_table(
    X: Any,
    y: Any = ABSENT,
    *,
    Y: Any = None,
    categorical: Iterable[Hashable] | None = None,
    groups: Mapping[Hashable, Any] | None = None,
    **about_rows: Any,
) -> Question:
    """The columns of X that no other argument names are the candidates."""
    targets = None
    if Y is not None:
        targets = as_source(executor().stage(Y), "Y")
        if categorical is not None:  # a name may belong to either table, or to both
            wanted = [categorical] if isinstance(categorical, str) else list(categorical)
            own = as_source(X).names
            categorical = [name for name in wanted if name in own or name not in targets.names]
            targets = WithCategories(targets, [name for name in wanted if name in targets.names])
    table = _Table(X, "X", as_source(executor().stage(X), "X", categorical))
    if targets is not None:
        check_same_rows(X=(X, table.source.n_rows), Y=(Y, targets.n_rows))
    if y is not ABSENT:
        targets = table.take(y, "y")
    named = tuple(table.source.names[at] for at in np.flatnonzero(~table.free).tolist())
    rows = table.rows(**about_rows)
    question = Question(table.candidates(groups), targets, rows, target_names=named)
    return question.with_covariates_known()


def open_pair(x: Any, y: Any, labels: tuple[str, str] = ("x", "y"), **about_rows: Any) -> Question:
    """x is one variable, as y is, however many columns it has."""
    left, right = as_columns(x, labels[0]), as_columns(y, labels[1])
    check_same_rows(**{labels[0]: (x, left.n_rows), labels[1]: (y, right.n_rows)})
    if not about_rows:
        return Question(left, right, Rows(left.n_rows), labels)
    rows = _Table(x, labels[0], left, by_name=False).rows(**about_rows)
    return Question(left, right, rows, labels).with_covariates_known()


class _Table:
    """A table from which columns are taken by name."""

    def __init__(self, data: Any, label: str, source: Source, by_name: bool = True) -> None:
        self.data, self.label, self.source, self.by_name = data, label, source, by_name
        self.free = np.ones(len(source.names), np.bool_)

    def take(self, data: Any, label: str) -> Source:
        """The columns that `data` names, or that it holds."""
        if self.by_name and self._names_columns(data):
            positions = find_columns(self.source.names, data)
            self.free[positions] = False
            return Subset(self.source, positions)
        columns = as_columns(data, label)
        mine = {self.label: (self.data, self.source.n_rows)}
        check_same_rows(**mine, **{label: (data, columns.n_rows)})
        return columns

    def rows(self, given: Any = None, strata: Any = None) -> Rows:
        rows = Rows(self.source.n_rows)
        if given is not None and not (isinstance(given, list | tuple) and not given):
            rows.covariates = each_column(self.take(given, "given"), "given")
        if strata is not None:
            rows.strata = label_codes(joined(self.take(strata, "strata"), "strata"))
        return rows

    def _names_columns(self, data: Any) -> bool:
        """A single value is a name. So are several, if they are not one for each row."""
        names = self.source.names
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
