"""Between scikit-learn's conventions and Covaria's."""

from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state

from covaria.basics import InputError
from covaria.checks import check_choice
from covaria.data.inputs import as_source, as_variable
from covaria.data.sources import OneVariable, WithCategories
from covaria.data.variables import Kind

MOST_INTEGER_CLASSES = 20
_ROWS_PER_CLASS = 5


def seed_from(random_state: Any) -> int:
    if isinstance(random_state, int):
        return random_state
    return int(check_random_state(random_state).randint(2**31 - 1))


def threads_from(n_jobs: int | None) -> int:
    """As in scikit-learn, None means 1 unless joblib's `parallel_config` says otherwise."""
    return effective_n_jobs(n_jobs)


def by_position(y: Any) -> Any:
    """scikit-learn pairs rows by position, whatever a pandas index says."""
    return as_source(y, "y") if hasattr(y, "iloc") else y


def split_survival(y: Any) -> tuple[Any, Any]:
    """The times and the events of scikit-survival's y; or any other y, and None."""
    fields: Any = getattr(getattr(y, "dtype", None), "names", None) or ()
    if len(fields) == 2 and y.dtype[0].kind == "b":
        return y[fields[1]], y[fields[0]]
    return y, None


def as_target(y: Any, target_type: str, takes_categories: bool) -> Any:
    """y, with its codes marked as classes if that is what they are.

    As in scikit-learn, whole numbers are labels, but only if they are few and repeated: counts and
    prices are whole numbers too. Two classes are left as numbers, which every measure takes.
    """
    check_choice("target_type", target_type, ("auto", "classes", "numeric"))
    variable = as_variable(y, "y")
    if variable.kind is Kind.VECTOR:
        if target_type == "classes":
            raise InputError('target_type="classes" needs a single column of labels')
        return y
    if variable.kind is Kind.CATEGORY and target_type == "numeric":
        raise InputError('y holds text, so target_type cannot be "numeric"')
    levels = np.unique(variable.values[variable.present()])
    if len(levels) <= 2:
        return variable.values[0] if variable.kind is Kind.CATEGORY else y
    few = len(levels) <= min(MOST_INTEGER_CLASSES, variable.n / _ROWS_PER_CLASS)
    guessed = target_type == "auto" and few and bool((levels == levels.round()).all())
    if guessed and variable.kind is Kind.NUMBER and not takes_categories:
        raise InputError(
            f"y looks like the codes of {len(levels)} classes, which this measure cannot take; use "
            '"dcor_bc", or target_type="numeric" if the numbers are quantities'
        )
    if guessed or target_type == "classes":
        return WithCategories(OneVariable(variable, "y"), "y")
    return y
