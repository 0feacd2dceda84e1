"""The guard against dirty cells: gross outliers, infinities and sentinels such as -999.

They are pulled in to just beyond the other cells. A column is judged on its own values alone and
keeps its order, so every test stays valid. To a fit by neighbours such a cell is still a false
neighbour, so there the accidents among them are set aside as gaps.
"""

from dataclasses import replace

import numpy as np

from covaria.basics import CONSTANT, INFINITE, IntArray
from covaria.data.scaling import unit_rows
from covaria.data.sources import OnRows, Reader, Source, Subset, View
from covaria.data.variables import Block, Kind, Variables, join
from covaria.kernels.cpu.outliers import pull_in
from covaria.kernels.cpu.sorting import sort_columns

_MARGIN = 0.05
"""An infinity goes beyond the other cells by this share of their range."""


class Guarded(View):
    """A source whose blocks say, in `pulled_in`, how many cells of each column were moved."""

    def __init__(self, source: Source, sets_aside: bool) -> None:
        super().__init__(source)
        self.sets_aside = sets_aside

    def on_rows(self, rows: IntArray) -> Source:
        """Once its gaps have cost some rows, a column must not be judged again."""
        return OnRows(self, rows) if self.sets_aside else super().on_rows(rows)

    def read_compact(self, positions: IntArray) -> Block:
        return self.read(positions) if self.sets_aside else super().read_compact(positions)

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        block, parts = read(positions), []
        pulled_in: dict[int, int] = {}
        for places, variables in block.parts:
            if variables.kind is Kind.NUMBER:
                variables, counts = (set_aside if self.sets_aside else pulled)(variables)
                pulled_in |= {int(places[index]): count for index, count in counts.items()}
            parts.append((places, variables))
        return replace(block, parts=parts, pulled_in=pulled_in)

    def join(self, columns: list[Variables]) -> Variables:
        """Put the columns on one scale, so that no coordinate of a vector is lost to its units."""
        return join(
            list(map(_standardised, columns))
            if len(columns) > 1 and not self.sets_aside
            else columns
        )


def guarded(source: Source, sets_aside: bool = False) -> Source:
    """The guard goes beneath any groups, since it judges single columns."""
    if isinstance(source, Subset):
        return source.over(guarded(source.source, sets_aside))
    return Guarded(source.source if isinstance(source, Guarded) else source, sets_aside)


def pulled(numbers: Variables) -> tuple[Variables, dict[int, int]]:
    """Pull in the outliers of these columns, and count by index how many cells that moved."""
    suspects = np.flatnonzero(numbers.may_have_outliers())
    if not len(suspects):
        return numbers, {}
    cells = numbers.select(suspects).values
    finite = np.isfinite(cells)
    usable = finite.any(axis=1)
    suspects, cells, finite = suspects[usable], cells[usable], finite[usable]
    last = Variables(Kind.NUMBER, np.where(finite, cells, np.finfo(np.float64).max))
    counts = np.empty(len(cells), np.int64)
    pull_in(*sort_columns(last.values), finite.sum(axis=1), numbers.n, cells, counts)
    for index in np.flatnonzero(np.isinf(cells).any(axis=1)):
        column = cells[index]
        counts[index] += np.isinf(column).sum()
        low, high = column[finite[index]].min(), column[finite[index]].max()
        margin = max(_MARGIN * high - _MARGIN * low, 1e-9 * abs(high)) or 1.0
        np.clip(column, low - margin, high + margin, out=column)
    if not counts.any():
        return numbers, {}
    values = numbers.values.copy()
    values[suspects] = cells
    moved = zip(suspects[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True)
    return numbers.with_values(values), dict(moved)


def set_aside(numbers: Variables) -> tuple[Variables, dict[int, int]]:
    """Do as `pulled` does, but make gaps of a few stray cells, and of sentinels.

    Many outliers that differ may be a rare group, and a far-off zero may be a real amount.
    """
    tamed, counts = pulled(numbers)
    values = tamed.values.copy() if counts else tamed.values
    for index, count in counts.items():
        moved = np.abs(values[index] - numbers.values[index]) > 0
        codes = np.unique(numbers.values[index, moved])
        if count <= max(2, numbers.n / 100) or (len(codes) <= 2 and codes.all()):
            values[index, moved] = np.nan
    return Variables(Kind.NUMBER, values), counts


def _standardised(column: Variables) -> Variables:
    """Give it a standard deviation of 1/2, as a balanced flag has."""
    if column.kind is not Kind.NUMBER or column.validity_flags().item() & (INFINITE | CONSTANT):
        return column
    values, present = column.values.copy(), column.present()
    values[present] = unit_rows(values[present]) * np.sqrt(present.sum()) / 2
    return Variables(Kind.NUMBER, values)
