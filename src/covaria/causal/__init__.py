"""`independence_test` as the test of causal-learn, tigramite, pgmpy and DoWhy.

A host is imported only when its adapter is called. Further options go to `independence_test`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from covaria.causal.queries import FrameTest, pvalue

__all__ = ["for_causal_learn", "for_dowhy", "for_pgmpy", "for_tigramite"]


def for_causal_learn() -> str:
    """Register the test with causal-learn, and return the name that `pc`, `fci` and `CIT` take.

    Give options to those functions, which pass them on.
    """
    from covaria.causal import in_causal_learn

    return in_causal_learn.register()


def for_tigramite(*, mask_type: str | None = None, **options: Any) -> Any:
    """The `cond_ind_test` of PCMCI, PCMCI+ or LPCMCI. `mask_type` is tigramite's own."""
    from covaria.causal.in_tigramite import CovariaTest

    return CovariaTest(mask_type, options)


def for_pgmpy(data: Any, **options: Any) -> FrameTest:
    """The `ci_test` of pgmpy's searches and metrics, on the pandas frame that they will get."""
    return FrameTest(data, options)


def for_dowhy(**options: Any) -> Callable[..., float]:
    """Both the `independence_test` and the `conditional_independence_test` of `dowhy.gcm`.

    >>> import numpy as np
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    >>> test = for_dowhy()
    >>> test(z**2 + a, z**2 + b) < 0.001 < test(z**2 + a, z**2 + b, z)
    True
    """
    return partial(pvalue, **options)
