"""The class that causal-learn's registry of tests takes."""

import hashlib
from collections.abc import Iterable
from traceback import walk_stack
from typing import Any

import numpy as np
from causallearn.utils.cit import CIT_Base, register_ci_test

from covaria.basics import InputError
from covaria.causal.queries import checked, pvalue

NAME = "covaria"


class CovariaTest(CIT_Base):  # type: ignore[misc]
    def __init__(self, data: Any, cache_path: str | None = None, **options: Any) -> None:
        # A test is not told that it runs under mvpc=True, so only its callers can show that.
        if any(frame.f_code.co_name == "mvpc_alg" for frame, _ in walk_stack(None)):
            raise InputError(
                "with mvpc=True, causal-learn ends with Fisher's z, whatever test is named; leave "
                "it out, as each of Covaria's tests skips the rows that lack one of its variables"
            )
        super().__init__(data, cache_path)
        self.options, self.digest = checked(options), _digest(data, options)
        self.check_cache_method_consistent(NAME, self.digest)

    def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
        *places, query = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
        # causal-learn loads any test's cache, and compares no more than the corners of the data.
        key = f"{NAME} {self.digest} {query}"
        if key not in self.pvalue_cache:
            self.pvalue_cache[key] = pvalue(*(self.data[:, at] for at in places), **self.options)
        return self.pvalue_cache[key]


def _digest(data: Any, options: dict[str, Any]) -> str:
    """Arrays among the options become lists, because a long array's repr leaves cells out."""
    spelt = repr([(name, np.asarray(options[name]).tolist()) for name in sorted(options)])
    return hashlib.sha256(data.tobytes() + spelt.encode()).hexdigest()[:16]


def register() -> str:
    register_ci_test(NAME, CovariaTest)
    return NAME
