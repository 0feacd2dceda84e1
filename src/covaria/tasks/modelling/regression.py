"""Inputs and outputs of a regression, as the tasks built on residual variance read them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.data.inputs import as_source
from covaria.data.names import find_columns
from covaria.data.sources import Groups, Source
from covaria.data.variables import Variables
from covaria.tasks.tables.roles import Roles


def inputs_and_outputs(X: Any, y: Any, categorical: Any) -> tuple[Source, Source]:
    """X and y as sources. Columns of X that y names are no inputs."""
    roles = Roles(X, categorical)
    roles.take(y, "y")
    if roles.free.all():
        return roles.source, as_source(y, "y")
    outputs = some_columns(roles.source, find_columns(roles.source.names, y))
    return some_columns(*roles.candidates()), outputs


def some_columns(source: Source, positions: IntArray) -> Source:
    return Groups(source, {source.names[int(at[0])]: at for at in positions[:, None]})


def each_column(source: Source, label: str) -> dict[Hashable, Variables]:
    """Every column on its own, by name. One that cannot be read is an error."""
    block = source.read(np.arange(len(source.names)))
    for place, reason in block.skipped.items():
        raise InputError(f"in {label}, column {source.names[place]!r} {reason}")
    return {source.names[place]: column for place, column in block.split().items()}
