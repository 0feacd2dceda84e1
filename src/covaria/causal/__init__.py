"""`independence_test` as the test of causal-learn, tigramite, pgmpy and DoWhy.

A host is imported only when its adapter is called. Further options go to `independence_test`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from covaria.basics import InputError
from covaria.causal.queries import FrameTest, checked, pvalue

__all__ = ["for_causal_learn", "for_dowhy", "for_pgmpy", "for_tigramite"]


def for_causal_learn() -> str:
    """Register the test with causal-learn.

    Give options to `pc`, `fci` or `CIT`, which pass them on. `mvpc=True` is refused.

    Returns
    -------
    str
        The name by which those functions know the test.
    """
    from covaria.causal import in_causal_learn

    return in_causal_learn.register()


def for_tigramite(
    *,
    mask_type: str | None = None,
    significance: str = "analytic",
    verbosity: int = 0,
    **options: Any,
) -> Any:
    """Make the test for tigramite. Variables that its `data_type` marks discrete are categories.

    Parameters
    ----------
    mask_type, significance, verbosity
        These are tigramite's own. `significance` is "analytic" or "fixed_thres".
    **options
        These go to `independence_test`. `clusters` and its like have an entry for each time step.

    Returns
    -------
    tigramite.independence_tests.independence_tests_base.CondIndTest
        The `cond_ind_test` of PCMCI, PCMCI+ or LPCMCI.
    """
    from covaria.causal.in_tigramite import CovariaTest

    if significance not in ("analytic", "fixed_thres"):
        raise InputError(f'significance must be "analytic" or "fixed_thres", not {significance!r}')
    own = {"mask_type": mask_type, "significance": significance, "verbosity": verbosity}
    return CovariaTest(checked(options), **own)


def for_pgmpy(data: Any, **options: Any) -> FrameTest:
    """Make the test for pgmpy, on the pandas frame that its search will get.

    Returns
    -------
    callable
        The `ci_test` of pgmpy's searches and metrics.
    """
    return FrameTest(data, checked(options))


def for_dowhy(**options: Any) -> Callable[..., float]:
    """Make the test for DoWhy.

    Returns
    -------
    callable
        A function from x, y and optionally z to the p-value. It serves as both the
        `independence_test` and the `conditional_independence_test` of `dowhy.gcm`.

    Examples
    --------
    >>> import numpy as np
    >>> z, a, b = np.random.default_rng(0).normal(size=(3, 300))
    >>> test = for_dowhy()
    >>> test(z**2 + a, z**2 + b) < 0.001 < test(z**2 + a, z**2 + b, z)
    True
    """
    return partial(pvalue, **checked(options))
