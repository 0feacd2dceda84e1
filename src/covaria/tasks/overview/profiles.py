"""What each column is, on its own."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from covaria.data.outliers import pulled
from covaria.data.plain import PlainColumn
from covaria.text import excerpt

ColumnKind = Literal["number", "date", "flag", "category", "identifier", "constant", "empty"]

MOSTLY = 0.5
_BARS, _LEVEL_BARS = 16, 8


@dataclass(frozen=True)
class Profile:
    name: Hashable
    kind: ColumnKind
    empty: float
    """The share of its cells that are missing."""
    distinct: int
    typical: str
    """Its median and range, or its commonest value, in words."""
    bars: tuple[float, ...] = ()
    """The shares of its histogram, or of its commonest levels."""

    @property
    def is_usable(self) -> bool:
        return self.kind not in ("identifier", "constant", "empty")


def profile_of(column: PlainColumn) -> Profile:
    kind, (values, counts) = _kind_of(column), column.tally
    about = column.name, kind, column.gaps, len(values)
    if kind == "empty":
        return Profile(*about, "")

    def spell(value: float) -> str:
        return excerpt(column.spell(value)) if column.type == "category" else column.spell(value)

    shares = counts / counts.sum()
    if kind == "identifier":
        return Profile(*about, f"such as {spell(column.known[0])}")
    if len(values) == 1:
        return Profile(*about, f"always {spell(values[0])}" + " or empty" * (kind == "flag"))
    if kind in ("flag", "category"):
        at = 1 if column.type == "number" else int(shares.argmax())
        bars = shares if kind == "flag" else np.sort(shares)[::-1][:_LEVEL_BARS]
        return Profile(*about, f"{share_text(shares[at])} are {spell(values[at])}", tuple(bars))
    low, middle, high = map(spell, values[[0, shares.cumsum().searchsorted(0.5), -1]])
    typical = f"{low} to {high}" + f", median {middle}" * (kind == "number")
    return Profile(*about, typical, _histogram(column))


def share_text(share: float) -> str:
    """A share is never rounded to none or to all."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _kind_of(column: PlainColumn) -> ColumnKind:
    if column.type == "empty":
        return "empty"
    if column.distinct == 1:
        return "flag" if column.gaps else "constant"
    if column.is_identifier:
        return "identifier"
    return "flag" if column.distinct == 2 and column.type != "date" else column.type


def _histogram(column: PlainColumn) -> tuple[float, ...]:
    """Each bar of whole numbers holds equally many of them, or it would look like a comb."""
    values = pulled(column.variable)[0].values[0] / 2
    values = values[np.isfinite(values)]
    if not len(values) or not (step := np.ptp(values) / _BARS):
        return ()
    if (2 * values == np.rint(2 * values)).all():
        step = np.ceil(2 * step + 1 / _BARS) / 2
    bars = np.bincount(np.minimum((values - values.min()) // step, _BARS - 1).astype(np.int64))
    return tuple((bars / len(values)).tolist())
