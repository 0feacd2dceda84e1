"""Tells a row that sums up the others, by its label or by its numbers."""

import re

import numpy as np
import polars as pl

from covaria.files.grid import Grid, trimmed

_TOTAL = re.compile(
    r"(?i)((grand )?totals?|sums?|summe|gesamt|totaal|totale|average|mean)( \(.*\))?:?"
)
_STATISTIC = re.compile(r"(?i)(s\.?d|st\.?d(ev)?|sem?|var|cv|median|min|max|n|count)\.?:?")
"""These are ordinary labels, unless they follow a total or a mean."""
_COLUMNS, _LEAST_ROWS, _ROUNDING = 20, 5, 1e-3


def is_labelled_total(grid: Grid, row: int) -> bool:
    """A label that also occurs further up is a level of a category."""
    for column, cell in [one for one in enumerate(grid.row(row)) if one[1]][:3]:
        is_total = bool(_TOTAL.fullmatch(cell))
        may_be = is_total or (row > 2 and _STATISTIC.fullmatch(cell))
        if may_be and (trimmed(grid.cells.to_series(column)) == cell).sum() == 1:
            return is_total or is_labelled_total(grid, row - 1)
    return False


def ends_in_sums(columns: list[pl.Series]) -> bool:
    """Whether, in at least half of the leading numeric columns, the last cell is their sum."""
    numeric = (one for one in columns[:_COLUMNS] if one.dtype.is_numeric() and one[-1] is not None)
    cells = [one.alias("cells").cast(pl.Float64) for one in numeric if len(one) >= _LEAST_ROWS]
    summed = list(filter(_ends_in_sum, cells))
    return 2 * len(summed) >= len(cells) and any(map(_is_no_chance, summed))


def _ends_in_sum(cells: pl.Series) -> bool:
    last = cells[-1] or 0.0
    return bool(abs(float(cells[:-1].sum()) - last) <= _ROUNDING * abs(last) < np.inf)


def _is_no_chance(cells: pl.Series) -> bool:
    """Small numbers are now and then the sum of those above, and a doubling series always is."""
    above = np.abs(cells[:-1].fill_null(0).to_numpy())
    is_large = abs(cells[-1]) / 1.5 > above.max() and np.count_nonzero(above) >= _LEAST_ROWS - 1
    return bool(is_large) and not _ends_in_sum(cells[:-1])
