"""Columns in the user's own units: which cells a fit takes, and what their values are called."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.columns import _is_missing
from covaria.data.outliers import set_aside
from covaria.data.sources import Source
from covaria.data.variables import Kind, Variables
from covaria.tasks.effects.results import value_text
from covaria.tasks.tables.classes import fills_its_class


@dataclass(frozen=True)
class Column:
    kind: Kind
    values: FloatArray
    cells: NDArray[Any] | None
    is_stray: BoolArray
    """The cells that the guard takes for accidents. Unlike other outliers, they are no amounts."""

    @classmethod
    def of(cls, source: Source, position: int, variable: Variables, is_guarded: bool) -> "Column":
        values, is_stray = variable.values[0], np.zeros(variable.n, np.bool_)
        if is_guarded and variable.kind is Kind.NUMBER:
            is_stray = np.isnan(set_aside(variable)[0].values[0]) & ~np.isnan(values)
            is_stray |= np.isinf(values)
        return cls(variable.kind, values, source.cells(position), is_stray)

    def labels(self, rows: IntArray) -> NDArray[Any]:
        """Name the values in these rows: levels, dates and booleans as they were written."""
        if self.cells is None:
            return self.values[rows]
        cells = self.cells[rows]
        if len(cells) == 2 and _is_missing(cells[0]):  # a flag that is ticked or left empty
            return np.array(["empty", value_text(cells.tolist()[1])], object)
        if self.kind is Kind.CATEGORY:
            return cells.astype(object)
        if cells.dtype.kind == "O":
            is_date = hasattr(cells[0], "year")
            return (
                np.array([_naive(one) for one in cells], "M8[s]") if is_date else self.values[rows]
            )
        return cells if cells.dtype.kind in "bmM" else cells.astype(np.float64)

    def strays_beside(self, codes: FloatArray) -> BoolArray:
        """Mark the stray cells, but for those that fill most of a group, since it explains them."""
        if not self.is_stray.any():
            return self.is_stray
        groups = np.unique(codes, return_inverse=True)[1]
        finite = self.is_stray & np.isfinite(self.values)
        return self.is_stray & ~fills_its_class(finite, groups, np.bincount(groups))


def _naive(moment: Any) -> Any:
    return moment.replace(tzinfo=None) if hasattr(moment, "tzinfo") else moment
