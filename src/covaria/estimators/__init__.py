"""Covaria's tasks as scikit-learn estimators. They need the extra `sklearn`."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "covaria.estimators needs scikit-learn: install Covaria with its extra, covaria[sklearn]",
        name="sklearn",
    )

from covaria.estimators.selectors import DependenceSelector, InputSelector
from covaria.estimators.separation import DependenceICA

__all__ = ["DependenceICA", "DependenceSelector", "InputSelector"]
