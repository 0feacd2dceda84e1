"""The class that causal-learn's registry of tests takes."""

from collections.abc import Iterable
from typing import Any

from causallearn.utils.cit import CIT_Base, register_ci_test

from covaria.causal.queries import pvalue

NAME = "covaria"


class CovariaTest(CIT_Base):  # type: ignore[misc]
    def __init__(self, data: Any, cache_path: str | None = None, **options: Any) -> None:
        super().__init__(data, cache_path)
        self.check_cache_method_consistent(NAME, repr(sorted(options.items())))
        self.options = options

    def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
        *places, query = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
        if query not in self.pvalue_cache:
            self.pvalue_cache[query] = pvalue(*(self.data[:, at] for at in places), **self.options)
        return self.pvalue_cache[query]


def register() -> str:
    register_ci_test(NAME, CovariaTest)
    return NAME
