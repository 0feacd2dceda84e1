"""The class that tigramite's searches take."""

from typing import Any

from tigramite.independence_tests.independence_tests_base import CondIndTest

from covaria.basics import FloatArray, IntArray
from covaria.causal.queries import score_and_pvalue


class CovariaTest(CondIndTest):  # type: ignore[misc]
    measure = "covaria"
    two_sided = False

    def __init__(self, mask_type: str | None, options: dict[str, Any]) -> None:
        super().__init__(mask_type=mask_type)
        self.options = options

    def get_dependence_measure(self, array: FloatArray, xyz: IntArray, **_: Any) -> float:
        """`xyz` is 0, 1 or 2 for each row of `array`: a part of x, of y or of the conditions."""
        x, y, z = (array[xyz == role].T for role in range(3))
        score, self._pvalue = score_and_pvalue(x, y, z, self.options)
        return max(score, 0.0)  # tigramite ranks parents by the absolute value

    def get_analytic_significance(self, *_: Any, **__: Any) -> float:
        """tigramite asks for this right after the score, and without the data."""
        return self._pvalue
