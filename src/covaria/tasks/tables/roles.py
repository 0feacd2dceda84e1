"""Which columns of a table are the target, are given, label strata, or remain as candidates."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.data.inputs import as_source, as_variable, check_same_rows
from covaria.data.names import find_columns
from covaria.data.sources import Groups, Source
from covaria.data.variables import Variables
from covaria.executors.jobs import executor


class Roles:
    """A table from which variables are taken by name; the columns never taken are candidates."""

    def __init__(self, table: Any, categorical: Iterable[Hashable] | None) -> None:
        self.table = table
        self.source = as_source(executor().stage(table), "X", categorical)
        self.free = np.ones(len(self.source.names), np.bool_)

    def take(self, data: Any, label: str) -> Variables:
        """The variable that `data` names, or that it holds."""
        if not self._names_columns(data):
            variable = as_variable(data, label)
            check_same_rows(X=(self.table, self.source.n_rows), **{label: (data, variable.n)})
            return variable
        positions = find_columns(self.source.names, data)
        self.free[positions] = False
        return self.source.variable(positions)

    def _names_columns(self, data: Any) -> bool:
        if isinstance(data, str | int | np.integer):
            return True
        if not isinstance(data, list | tuple) or len(data) in (0, self.source.n_rows):
            return False

        if all(isinstance(name, str) for name in data):
            return True
        known = set(self.source.names)
        return len(data) < len(known) and all(type(name) is int and name in known for name in data)

    def candidates(self, groups: Mapping[Hashable, Any] | None = None) -> tuple[Source, IntArray]:
        """A source and the positions in it to score. A group stands where its first column did."""
        if not self.free.any():
            raise InputError("X has no columns left to score, besides the target")
        if not groups:
            return self.source, np.flatnonzero(self.free)
        members, alone = {}, self.free.copy()
        for name, columns in groups.items():
            members[name] = positions = find_columns(self.source.names, columns)
            if not len(positions) or not self.free[positions].all():
                raise InputError(f"group {name!r} must hold some columns, and not the target")
            alone[positions] = False
        for position in np.flatnonzero(alone).tolist():
            if (name := self.source.names[position]) in members:
                raise InputError(f"{name!r} names both a group and a column outside every group")
            members[name] = np.array([position])
        ordered = dict(sorted(members.items(), key=lambda group: group[1].min()))
        return Groups(self.source, ordered), np.arange(len(ordered))
