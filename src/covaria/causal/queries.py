"""The question that every host asks, and the adapters that need nothing of their host."""

from collections.abc import Hashable, Iterable
from inspect import signature
from typing import Any

import numpy as np

from covaria.basics import InputError
from covaria.tasks.pairs.independence import independence_test
from covaria.tasks.significance.conditional import DeterminedTarget
from covaria.text import unknown

_DEFAULTS: dict[str, Any] = {
    "serial": False,
    "duplicates": "keep",
    "nan_policy": "omit",
    "progress": False,
}
"""A host takes its rows as independent, or conditions on their past itself."""
_FROM_HOST = "x", "y", "given"


def checked(options: dict[str, Any]) -> dict[str, Any]:
    """Refuse an option at once, where it would otherwise fail deep in the host's search."""
    known = [one for one in signature(independence_test).parameters if one not in _FROM_HOST]
    for name in options:
        if name not in known:
            raise InputError(unknown("option of the test called", name, known))
    return options


def score_and_pvalue(x: Any, y: Any, z: Any, options: dict[str, Any]) -> tuple[float, float]:
    """Run the test. A z with no columns means that there are no conditions."""
    given = None if z is None or not np.size(z) else z
    try:
        result = independence_test(x, y, given=given, **_DEFAULTS | options)
    except DeterminedTarget:  # Given z it is constant, and so independent of everything.
        return 0.0, 1.0
    return result.statistic, result.pvalue


def pvalue(x: Any, y: Any, z: Any = None, **options: Any) -> float:
    return score_and_pvalue(x, y, z, options)[1]


class FrameTest:
    """This tests the columns of a pandas frame by name. pgmpy reads the last test's attributes."""

    statistic_: float
    effect_size_: float
    p_value_: float

    def __init__(self, data: Any, options: dict[str, Any]) -> None:
        self.data, self.options = data, options
        self._known: dict[Hashable, tuple[float, float]] = {}

    def run_test(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = ()) -> tuple[float, float]:
        """Return the score and the p-value. The order of the names does not matter."""
        (x, y), z = sorted([X, Y], key=repr), sorted(Z, key=repr)
        if (query := (x, y, *z)) not in self._known:
            columns = self.data[x], self.data[y], self.data[z]
            self._known[query] = score_and_pvalue(*columns, self.options)
        self.statistic_, self.p_value_ = found = self._known[query]
        self.effect_size_ = max(self.statistic_, 0.0)
        return found

    def is_independent(
        self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.05
    ) -> bool:
        return self.run_test(X, Y, Z)[1] >= significance_level

    __call__ = is_independent
