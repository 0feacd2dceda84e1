"""The default's guard against dirty cells: gross outliers and sentinels such as -999 are pulled in.

A column is judged on its own values alone, so every test stays valid, and its order is kept.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from covaria.basics import CONSTANT, INFINITE, IntArray
from covaria.data.sources import Reader, Source, Subset, View
from covaria.data.variables import Block, Kind, Variables, join
from covaria.kernels.cpu.outliers import pull_in
from covaria.kernels.cpu.sorting import sort_columns
from covaria.messages import Message, Option
from covaria.text import counted, excerpt, some


class Guarded(View):
    """A source whose blocks say, in `pulled_in`, how many cells of each column were moved."""

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        block, parts = read(positions), []
        pulled_in: dict[int, int] = {}
        for places, variables in block.parts:
            if variables.kind is Kind.NUMBER:
                variables, counts = pulled(variables)
                pulled_in |= {int(places[index]): count for index, count in counts.items()}
            parts.append((places, variables))
        return replace(block, parts=parts, pulled_in=pulled_in)

    def join(self, columns: list[Variables]) -> Variables:
        """On one scale, so that no coordinate of a vector is lost to its units."""
        return join(list(map(_standardised, columns)) if len(columns) > 1 else columns)


def guarded(source: Source) -> Source:
    """The guard goes beneath any groups, since it judges single columns."""
    if isinstance(source, Subset):
        return source.over(guarded(source.source))
    return Guarded(source)


def pulled(numbers: Variables) -> tuple[Variables, dict[int, int]]:
    """These columns with their outliers pulled in, and by index how many cells that moved."""
    suspects = np.flatnonzero(numbers.may_have_outliers())
    if not len(suspects):
        return numbers, {}
    cells = numbers.select(suspects).values
    present = ~np.isnan(cells)
    usable = present.any(axis=1) & ~np.isinf(cells).any(axis=1)
    suspects, cells, present = suspects[usable], cells[usable], present[usable]
    finite = Variables(Kind.NUMBER, np.where(present, cells, np.finfo(np.float64).max))
    counts = np.empty(len(cells), np.int64)
    pull_in(*sort_columns(finite.values), present.sum(axis=1), numbers.n, cells, counts)
    if not counts.any():
        return numbers, {}
    values = numbers.values.copy()
    values[suspects] = cells
    moved = zip(suspects[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True)
    return numbers.with_values(values), dict(moved)


def without_dirt(column: Variables) -> tuple[Variables, int]:
    """One column with its outliers made missing, and their number. A fit is then as if clean.

    Many outliers that differ may be real, as where a rare group lies far off. Those are pulled in.
    """
    tamed, counts = pulled(column) if column.kind is Kind.NUMBER else (column, {})
    if not counts:
        return column, 0
    moved = column.present() & (tamed.values != column.values)
    is_dirt = counts[0] <= max(2, column.n / 100) or len(np.unique(column.values[moved])) <= 2
    return Variables(
        Kind.NUMBER, np.where(moved, np.nan, column.values)
    ) if is_dirt else tamed, counts[0]


def _standardised(column: Variables) -> Variables:
    """With a standard deviation of 1/2, as a balanced flag has."""
    values = column.values
    if column.kind is not Kind.NUMBER or column.validity_flags().item() & (INFINITE | CONSTANT):
        return column
    centred = values / 2 - np.nanmedian(values / 2)
    centred /= np.nanmax(np.abs(centred))
    return Variables(Kind.NUMBER, centred / (2 * np.nanstd(centred)))


def pulled_in_notes(pulled_in: Mapping[Hashable, int], way_out: str | Option) -> list[str]:
    """`way_out` is the option that takes the cells as they are."""
    if not pulled_in:
        return []
    cells = [
        f"{counted(count, 'cell')} of {excerpt(str(name))}" for name, count in pulled_in.items()
    ]
    note = (
        f"Pulled in gross outliers or sentinels: {some(cells, 6)}. To take them as they are, pass "
    )
    return [Message(note, way_out, ".")]
