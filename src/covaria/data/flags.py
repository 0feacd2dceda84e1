"""A column that is only ticked or empty is a flag, and its empty cells are no gaps."""

from dataclasses import replace

import numpy as np

from covaria.basics import CONSTANT, MISSING, IntArray
from covaria.data.sources import Reader, View
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Block, Kind, Variables

_ROWS_SEEN, _LEAST_ROWS = 32, 2
"""A single tick, or a single gap in a constant, is more likely an accident."""


class WithFlags(View):
    """A source in which a column with one value is read as 1 where it has it, and 0 elsewhere."""

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        block = read(positions)
        return replace(block, parts=[(places, _ticked(some)) for places, some in block.parts])


def _ticked(variables: Variables) -> Variables:
    if variables.kind is Kind.VECTOR or isinstance(variables, SparseVariables):
        return variables
    # A look at a few rows clears most columns, which spares a pass over all their cells.
    few = variables.take_rows(np.arange(0, variables.n, max(variables.n // _ROWS_SEEN, 1)))
    suspects = np.flatnonzero(few.validity_flags() & CONSTANT)
    if len(suspects):
        suspects = suspects[variables.select(suspects).validity_flags() == MISSING | CONSTANT]
    if not len(suspects):
        return variables
    ticks, values = variables.select(suspects).present(), variables.values.copy()
    is_flag = np.minimum(ticks.sum(axis=1), (~ticks).sum(axis=1)) >= _LEAST_ROWS
    values[suspects[is_flag]] = ticks[is_flag]
    return Variables(variables.kind, values)
