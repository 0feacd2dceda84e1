"""The options that tasks share. Each is checked here, once, and means the same in every task."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np

from covaria.basics import InputError
from covaria.checks import check_choice, check_count
from covaria.inference.fdr import Procedure
from covaria.inference.resampling import Rng
from covaria.messages import Option

Switch = bool | Literal["auto"]
Duplicates = Literal["auto", "keep", "drop"]
NanPolicy = Literal["raise", "omit"]
Method = Literal["auto", "analytic", "permutation"]


@dataclass
class _Options:
    @classmethod
    def of(cls, arguments: Mapping[str, Any], **fixed: Any) -> Self:
        """Pick these options from a task's `locals()`, so that none can be forgotten on the way."""
        own = {one.name: arguments[one.name] for one in fields(cls) if one.name in arguments}
        return cls(**own | fixed)


@dataclass
class DataOptions(_Options):
    """How to prepare a table. `screen` describes each."""

    categorical: Iterable[Hashable] | None = None
    layer: str | None = None
    groups: Mapping[Hashable, Any] | None = None
    given: Any = None
    strata: Any = None
    event: Any = None
    event_value: Any = None
    clusters: Any = None
    time: Any = None
    serial: Switch = "auto"
    guard: Switch = "auto"
    duplicates: Duplicates = "auto"

    def __post_init__(self) -> None:
        self.serial, self.guard = _switch("serial", self.serial), _switch("guard", self.guard)
        check_choice("duplicates", self.duplicates, ("auto", "keep", "drop"))
        if self.event is None and self.event_value is not None:
            raise InputError(
                Option("event_value", ...), " needs a column in ", Option("event", ...)
            )
        if self.serial is False and self.time is not None:
            raise InputError(
                Option("time", ...),
                " makes the rows a series, and ",
                Option("serial", False),
                " says that they are none; leave out one of the two",
            )


@dataclass
class TestOptions(_Options):
    """What the user asked of the p-values."""

    __test__ = False  # pytest would take it for a class of tests

    pvalues: Switch = True
    method: Method = "auto"
    n_resamples: int | None = None
    fdr: Procedure = "bh"
    rng: Rng = 0

    def __post_init__(self) -> None:
        self.pvalues = _switch("pvalues", self.pvalues)
        check_choice("method", self.method, ("auto", "analytic", "permutation"))
        check_count("n_resamples", self.n_resamples)
        check_choice("fdr", self.fdr, ("bh", "by"))
        check_count("rng", None if isinstance(self.rng, np.random.Generator) else self.rng, 0)
        if self.pvalues is False and self.chosen:
            raise InputError(
                Option(self.chosen[0], ...),
                " is about p-values, which ",
                Option("pvalues", False),
                " turns off; leave out one of the two",
            )

    @property
    def chosen(self) -> list[str]:
        """The options on how to find p-values that differ from their defaults."""
        names = "method", "n_resamples", "fdr"
        return [name for name in names if getattr(self, name) != getattr(TestOptions, name)]


def _switch(name: str, value: Any) -> Switch:
    value = bool(value) if isinstance(value, np.bool_) else value
    check_choice(name, value, (True, False, "auto"))
    return "auto" if value == "auto" else bool(value)
