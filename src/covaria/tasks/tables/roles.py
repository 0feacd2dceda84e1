"""Which columns of a table are the target, are given, label strata, or remain as candidates."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.data.inputs import as_source, as_variable, check_same_rows, is_sparse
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

    def candidates(self, groups: Mapping[Hashable, Any] | None = None) -> tuple[Source, IntArray]:
        """A source and the positions in it to score. A group stands where its first column did."""
        if not self.free.any():
            raise InputError("there are no columns left to score, besides the target")
        if groups is not None and not isinstance(groups, Mapping):
            raise TypeError(
                "groups must map a name to each group's columns, as {'size': ['w', 'h']}"
            )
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
