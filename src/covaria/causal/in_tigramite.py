"""The class that tigramite's searches take."""

from copy import copy
from typing import Any

import numpy as np
from tigramite.independence_tests.independence_tests_base import CondIndTest

from covaria.basics import FloatArray, InputError, IntArray
from covaria.causal.queries import score_and_pvalue

_ABOUT_ROWS = "clusters", "strata", "time", "event"


class CovariaTest(CondIndTest):  # type: ignore[misc]
    measure = "covaria"
    two_sided = False

    def __init__(self, options: dict[str, Any], **host_options: Any) -> None:
        super().__init__(**host_options)
        self.options = options
        self.about_rows = {
            name: np.asarray(options[name]) for name in _ABOUT_ROWS if options.get(name) is not None
        }
        self._trimmed: dict[str, Any] = {}

    def _get_array(self, *arguments: Any, **keywords: Any) -> Any:
        """tigramite trims the rows of each test. Trimming a frame of row numbers shows how."""
        if self.about_rows and self.dataframe is not None:
            numbered = copy(self)
            numbered.dataframe = self._row_numbers()
            numbers, xyz, *_ = CondIndTest._get_array(numbered, *arguments, **keywords)
            rows = numbers[xyz == 1][0].astype(np.int64)
            self._trimmed = {name: cells[rows] for name, cells in self.about_rows.items()}
        return super()._get_array(*arguments, **keywords)

    def _row_numbers(self) -> Any:
        """Return the data frame with its gaps, and with each cell replaced by its row's number."""
        frame, total = copy(self.dataframe), 0
        frame.values = {}
        for key, values in self.dataframe.values.items():
            numbers = total + np.arange(len(values))[:, None]
            frame.values[key] = np.where(np.isnan(values), np.nan, numbers)
            total += len(values)
        for name, cells in self.about_rows.items():
            if len(cells) != total:
                raise InputError(
                    f"{name}= has {len(cells):,} rows and the data has {total:,}; give one for "
                    "each time step, with the data sets end to end"
                )
        return frame

    def run_test_raw(self, *arguments: Any, **keywords: Any) -> Any:
        self._trimmed = {}  # These rows come as they are.
        return super().run_test_raw(*arguments, **keywords)

    def get_dependence_measure(
        self, array: FloatArray, xyz: IntArray, data_type: IntArray | None = None
    ) -> float:
        """`xyz` is 0, 1 or 2 for each row of `array`: a part of x, of y or of the conditions."""
        # A variable that is declared discrete becomes text, which the test takes as a category.
        columns = [
            cells.astype(str) if data_type is not None and data_type[at].all() else cells
            for at, cells in enumerate(array)
        ]
        x, y, z = ({at: columns[at] for at in np.flatnonzero(xyz == role)} for role in range(3))
        score, self._pvalue = score_and_pvalue(x, y, z or None, self.options | self._trimmed)
        return max(score, 0.0)  # tigramite ranks parents by the absolute value.

    def get_analytic_significance(self, *_: Any, **__: Any) -> float:
        """tigramite asks for this right after the score, and without the data."""
        return self._pvalue
