"""Effects as data, and in words."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from covaria.basics import FloatArray, InputError
from covaria.data.names import find_columns
from covaria.display import Table, name_column
from covaria.tasks.results import Result
from covaria.text import counted

Shape = Literal["rising", "falling", "valley", "peak", "wave", "differs by level", "spread only"]
Scale = Literal["mean", "rate", "hazard"]

_SAID = 5


@dataclass(frozen=True, eq=False)
class Effect:
    """The target where a column has the value `at`, against where it has the value `against`."""

    column: Hashable
    target: Hashable
    scale: Scale
    shape: Shape
    effect: float
    """A difference of means or of rates, or a ratio of hazards."""
    low: float
    high: float
    at: Any
    against: Any
    estimates: tuple[float, float]
    """The curve at those two values."""
    clear: bool
    """Whether the shape stands out from chance, for this column on its own."""
    n: int
    curve: Table
    label: Any = None
    """The class whose rate this is; None if the target is a number or a flag."""
    doubtful: bool = False
    """Whether it would be clear if the rows are independent, which the data cannot settle."""
    spread: "Effect | None" = None
    """If only the spread changes: the effect on the target's distance from its mean."""
    strays: tuple[int, int] = (0, 0)
    """How many cells of the column, and of the target, were left out as outliers."""
    rows: tuple[FloatArray, FloatArray, FloatArray] | None = None
    """Plots need each row's value and adjusted target, and the curve's values, as numbers."""

    def sentence(self, named: Callable[[Any], str] = str) -> str:
        """Say the effect in the user's own units, with its 95% interval.

        Parameters
        ----------
        named : callable
            It writes the names of columns and levels, as in quotation marks.

        Returns
        -------
        str
        """
        what, column = named(self.target), named(self.column)
        if self.scale == "hazard":
            what = "The hazard"
        elif self.scale == "rate":
            what = f"The rate of {what}" + ("" if self.label is None else f" = {named(self.label)}")
        at, against = (
            named(one) if isinstance(one, str) else value_text(one)
            for one in (self.at, self.against)
        )
        return f"{what} {self._claim(column, at, against, named)}."

    def _claim(self, column: str, at: str, against: str, named: Callable[[Any], str]) -> str:
        if self.spread is not None:
            spread = replace(self.spread, target="Its typical distance from its mean")
            detail = spread.sentence(lambda one: one if one == spread.target else named(one))
            return f"changes with {column} only in its spread. {detail.removesuffix('.')}"
        is_ratio = self.scale == "hazard"
        size = f"a hazard ratio of {self.size()}" if is_ratio else f"a difference of {self.size()}"
        if self.doubtful:
            return (
                f"may change with {column}, but that is doubtful, as it holds only if the rows are "
                f"independent: {at} against {against} has {size}"
            )
        if not self.clear:
            return f"shows no clear change with {column}: {at} against {against} has {size}"
        first, second = map(self.figure, self.estimates)
        if self.shape in ("rising", "falling"):
            verb, span = "rises" if self.shape == "rising" else "falls", f"from {against} to {at}"
            if (self.low > is_ratio, self.high < is_ratio) != (verb == "rises", verb == "falls"):
                return f"{verb} along only part of {column}: {span} there is {size}"
            if is_ratio:
                return f"{verb} as {column} goes {span}: {size}"
            size = self.size(1 if verb == "rises" else -1)
            return f"{verb} by {size}, from {second} to {first}, as {column} goes {span}"
        ends = [("highest", first, at), ("lowest", second, against)]
        (one, level, place), (other, other_level, other_place) = ends[
            :: -1 if self.shape == "valley" else 1
        ]
        level, other_level = ("", "") if is_ratio else (f" ({level})", f" ({other_level})")
        waves = f"goes up and down with {column}. It " * (self.shape == "wave")
        near = "near " * (self.shape != "differs by level")
        return (
            f"{waves}is {one}{level} where {column} is {near}{place}, and {other}{other_level} at "
            f"{other_place}: {size}"
        )

    def size(self, sign: int = 1) -> str:
        """Write the effect and its interval. Rates differ by percentage points."""
        low, high = sorted([sign * self.low, sign * self.high])
        effect, *ends = (self.figure(one).rstrip("%") for one in (sign * self.effect, low, high))
        return f"{effect}{' points' * (self.scale == 'rate')} (95% interval {' to '.join(ends)})"

    def figure(self, value: float) -> str:
        """Round a figure in the target's units to the digits that the interval supports."""
        if self.scale == "hazard":
            return f"{value:.2f}" if 0.1 <= value < 10 else value_text(float(f"{value:.2g}"))
        scale, unit = (100, "%") if self.scale == "rate" else (1, "")
        step = scale * max(self.high - self.low, abs(self.effect) / 100) / 2 or 1.0
        digits = int(np.ceil(-np.log10(step / 10)))
        if not -12 < digits < 8:
            return f"{value * scale:.4g}{unit}"
        return f"{round(value * scale, digits):z,.{max(digits, 0)}f}{unit}"


def value_text(value: Any) -> str:
    """Write a column's value as a reader would: a year has no comma, and a day no midnight."""
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value.astype("M8[s]"), "auto")).replace("T", " ")
    if not isinstance(value, float):
        return str(value)
    if 100 <= abs(value) < 1e15:
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.0f}"
    return f"{value:z.4g}"


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Result):
    """`result[name]` is a column's `Effect`, and iterating gives them in the table's order."""

    target: Hashable
    scale: Scale
    by_column: Mapping[Hashable, tuple[Effect, ...]]
    """An effect for each class, if there are three or more, with the largest first. Else one."""

    @property
    def names(self) -> list[Hashable]:
        return list(self.by_column)

    def __iter__(self) -> Iterator[Effect]:
        return (each[0] for each in self.by_column.values())

    def __getitem__(self, name: Hashable) -> Effect:
        return self._of(name)[0]

    def _of(self, name: Hashable) -> tuple[Effect, ...]:
        if name in self.skipped:
            raise InputError(f"{name!r} has no effect to show, as it {self.skipped[name]}")
        return self.by_column[self.names[find_columns(self.names, [name])[0]]]

    def curve(self, name: Hashable) -> Table:
        """Give the target along one column, or for each of its levels.

        Returns
        -------
        dict of arrays
            `value`, `estimate`, and a 95% band from `low` to `high`. With three classes or more,
            their curves follow each other, and `class` tells them apart.
        """
        each = self._of(name)
        whole = {key: np.concatenate([one.curve[key] for one in each]) for key in each[0].curve}
        labels = name_column(one.label for one in each).repeat(len(each[0].curve["value"]))
        return {"class": labels} | whole if len(each) > 1 else whole

    def headline(self) -> str:
        units = {"mean": "in its own units", "rate": "as rates", "hazard": "as hazard ratios"}
        count = counted(len(self.by_column), "column")
        first, *others = next(iter(self.by_column.values()))
        target = self.target if others or first.label is None else f"{self.target} = {first.label}"
        return f"Effects of {count} on {target}, {units[self.scale]}, with 95% intervals"

    def table(self) -> Table:
        each = list(self)

        def cells(name: str, dtype: Any) -> Any:
            return np.fromiter((getattr(one, name) for one in each), dtype)

        table = {"column": cells("column", object), "shape": cells("shape", object)}
        if len(self.by_column[each[0].column]) > 1:
            table["class"] = cells("label", object)
        table |= {name: cells(name, float) for name in ("effect", "low", "high")}
        table |= {
            name: name_column(map(value_text, cells(name, object))) for name in ("at", "against")
        }
        table["clear"] = cells("clear", bool)
        if (doubtful := cells("doubtful", bool)).any():
            table["doubtful"] = doubtful
        return table | {"n": cells("n", np.int64)}

    def brief(self) -> Table:
        return {name: cells for name, cells in self.table().items() if name != "n"}

    def summary(self) -> list[str]:
        return [one.sentence() for one in self if one.clear][:_SAID]

    def details(self) -> dict[str, Any]:
        return {"scale": self.scale, "sentences": {str(e.column): e.sentence() for e in self}}
