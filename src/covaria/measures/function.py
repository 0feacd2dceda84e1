"""A user's own function of two arrays, as a measure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from covaria.basics import FloatArray
from covaria.data.variables import Kind, Variables
from covaria.measures.protocol import PairwiseMeasure


@dataclass(frozen=True)
class Function(PairwiseMeasure[FloatArray]):
    """`function(x, y)` gets read-only arrays with no missing cell, and returns a number.

    Larger must mean more dependent. A result with a `statistic`, as SciPy's have, will do.
    """

    function: Callable[[FloatArray, FloatArray], Any]

    cost = "unknown"
    symmetric = False
    takes_vectors = True

    @property
    def name(self) -> str:  # type: ignore[override]
        return getattr(self.function, "__name__", "function")

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"the function {self.name}"

    def prepare_one(self, variable: Variables) -> FloatArray:
        return variable.values[0]

    def score_one(self, x: FloatArray, y: FloatArray) -> float:
        result = self.function(x, y)
        return float(getattr(result, "statistic", result))

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 1e-3 + 1e-7 * n
