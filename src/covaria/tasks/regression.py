"""Inputs and outputs of a regression, as the tasks built on residual variance read them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.data.inputs import as_source, check_same_rows
from covaria.data.names import find_columns
from covaria.data.sources import Source
from covaria.data.variables import Block, Variables


class Part(Source):
    """Some columns of a source, on all its rows or on some."""

    def __init__(self, source: Source, columns: IntArray, rows: IntArray | None = None) -> None:
        self.source, self.columns, self.rows = source, columns, rows
        self.names = [source.names[position] for position in columns.tolist()]
        self.n_rows = source.n_rows if rows is None else len(rows)

    def read(self, positions: IntArray) -> Block:
        block = self.source.read(self.columns[positions])
        return block if self.rows is None else block.take_rows(self.rows)


def inputs_and_outputs(X: Any, y: Any, categorical: Any) -> tuple[Source, Source]:
    """X and y as sources. If y names a column of X, that column is no input."""
    source = as_source(X, "X", categorical)
    if not isinstance(y, str | int | np.integer):
        outputs = as_source(y, "y")
        check_same_rows(X=(X, source.n_rows), y=(y, outputs.n_rows))
        return source, outputs
    target = find_columns(source.names, y)
    if len(source.names) == 1:
        raise InputError(f"X has no column but the target {y!r}; add some inputs")
    return Part(source, np.setdiff1d(np.arange(len(source.names)), target)), Part(source, target)


def each_column(source: Source, label: str) -> dict[Hashable, Variables]:
    """Every column on its own, by name. One that cannot be read is an error."""
    block = source.read(np.arange(len(source.names)))
    for place, reason in block.skipped.items():
        raise InputError(f"in {label}, column {source.names[place]!r} {reason}")
    return {source.names[place]: column for place, column in block.split().items()}
