"""How one column differs between two tables: by how much, and in what way."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from math import nan, sqrt
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.outliers import pulled
from covaria.data.plain import PlainColumn, Type, amount_text, date_text
from covaria.text import excerpt, some

_CHANCE_RANGE = sqrt(np.pi / 2)
"""The mean range of a Brownian bridge, which is what chance gives Kuiper's statistic."""
_ONE_SIDED, _OTHER_SPREAD = 0.4, 1.15
_DAY, _BINS, _LEVELS = 86_400, 24, 6


@dataclass(frozen=True, kw_only=True)
class Shift:
    """Each pair of figures is that of the first table, and that of the second."""

    column: Hashable
    type: Type
    change: str = "none"
    size: float = 0.0
    """The greatest difference between the tables in the share of rows that lie in one range, or in
    one set of levels, or that are empty. What chance gives is taken out."""
    values: tuple[float, float] = (nan, nan)
    """The means, for dates in days since 1970. A category has the shares of its `level`."""
    spreads: tuple[float, float] = (nan, nan)
    """The standard deviations."""
    level: str | None = None
    """The level whose share changed most."""
    gaps: tuple[float, float]
    new_levels: tuple[str, ...] = ()
    lost_levels: tuple[str, ...] = ()
    bins: Sequence[Any] = field(default=(), repr=False)
    """The edges of a histogram, in the units of `values`; or the levels that changed most."""
    shares: FloatArray | None = field(default=None, repr=False, compare=False)
    """Each table's share of rows in each of the bins."""
    pvalue: float = nan
    qvalue: float = nan

    @property
    def shift(self) -> float:
        return self.values[1] - self.values[0]

    def in_words(self) -> str:
        """Give the figures that show the change."""
        if self.change in ("more gaps", "fewer gaps"):
            return "empty in {:.1%} → {:.1%}".format(*self.gaps)
        if self.change in ("new levels", "lost levels"):
            levels = self.new_levels if self.change == "new levels" else self.lost_levels
            return some(list(map(excerpt, levels)))
        if self.level is not None:
            return "{} {:.1%} → {:.1%}".format(excerpt(self.level), *self.values)
        if np.isnan(self.shift):
            return ""
        if self.change in ("wider", "narrower", "shape"):
            unit = " days" * (self.type == "date")
            return f"s.d. {_from_to(*self.spreads)}{unit}"
        if self.type == "date":
            return "mean {} → {}".format(*(date_text(_DAY * mean) for mean in self.values))
        sign = "+" * (self.shift > 0)
        return f"mean {_from_to(*self.values)} ({sign}{amount_text(self.shift)})"


def _from_to(a: float, b: float) -> str:
    return f"{amount_text(a, b)} → {amount_text(b, a)}"


def pooled(a: PlainColumn, b: PlainColumn) -> PlainColumn:
    """One column above the other, with one code for each label."""
    labels = tuple(dict.fromkeys(a.labels + b.labels))
    below = b.values
    if b.type == "category":
        codes = {label: code for code, label in enumerate(labels)}
        recoded = np.array([*map(codes.__getitem__, b.labels), nan])
        below = recoded[np.nan_to_num(below, nan=-1).astype(np.int64)]
    return PlainColumn(a.name, (b if a.type == "empty" else a).type, np.r_[a.values, below], labels)


def shift_of(
    a: PlainColumn, b: PlainColumn, are_found: tuple[bool, bool], is_guarded: bool
) -> tuple[Shift, int]:
    """Describe two parts of a pooled column, and count the outliers that its means leave out.

    `are_found` says whether the values, and the gaps, differ beyond chance.
    """
    shift, outliers = Shift(column=a.name, type=a.type, gaps=(a.gaps, b.gaps)), 0
    if len(a.known) and len(b.known) and a.type == "category":
        shift = _of_levels(shift, a, b)
    elif len(a.known) and len(b.known):
        # Each table is guarded alone, or a real jump in the smaller one would pass for outliers.
        guarded = [pulled(one.variable) if is_guarded else (one.variable, {}) for one in (a, b)]
        outliers = sum(counts.get(0, 0) for _, counts in guarded)
        shift = _of_numbers(shift, a, b, [numbers.values[0] for numbers, _ in guarded])
    cells = np.array([[len(one.known), len(one.values) - len(one.known)] for one in (a, b)])
    of_gaps = max(abs(b.gaps - a.gaps) - _chance_variation(cells), 0.0)
    if are_found[1] and (of_gaps > shift.size or not are_found[0]):
        change = "more gaps" if b.gaps > a.gaps else "fewer gaps"
        return replace(shift, change=change, size=of_gaps), outliers
    return shift if are_found[0] else replace(shift, change="none"), outliers


def _of_numbers(shift: Shift, a: PlainColumn, b: PlainColumn, tamed: list[FloatArray]) -> Shift:
    """The size is Kuiper's (1960) statistic, which sees a spread as well as it sees a level."""
    steps = np.union1d(a.tally[0], b.tally[0])
    counts = np.zeros((2, len(steps)), np.int64)
    for row, (values, times) in zip(counts, (a.tally, b.tally), strict=True):
        row[np.searchsorted(steps, values)] = times
    first, second = counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)
    rise, fall = float((first - second).max()), float((second - first).max())
    chance = _CHANCE_RANGE * sqrt(1 / len(a.known) + 1 / len(b.known))
    size = max(rise + fall - min(chance, _chance_variation(counts)), 0.0)
    tamed = [one[np.isfinite(one)] / (_DAY if a.type == "date" else 1) for one in tamed]
    moments = map(_moments, tamed)
    means, spreads = zip(*moments, strict=True)
    change = "shape"
    if min(rise, fall) < _ONE_SIDED * max(rise, fall) and (means[1] > means[0]) == (rise > fall):
        change = (("earlier", "later") if a.type == "date" else ("lower", "higher"))[
            int(rise > fall)
        ]
    elif max(spreads) > _OTHER_SPREAD * min(spreads):
        change = "wider" if spreads[1] > spreads[0] else "narrower"
    shift = replace(shift, change=change, size=size, values=means, spreads=spreads)
    if not all(map(len, tamed)):
        return shift
    edges = _edges(np.concatenate(tamed))
    bars = [np.histogram(one.clip(*edges[[0, -1]]), edges)[0] / len(one) for one in tamed]
    return replace(shift, bins=tuple(edges.tolist()), shares=np.array(bars))


def _edges(values: FloatArray) -> FloatArray:
    """The outer bins take the far tails. Each bin of whole numbers holds equally many of them."""
    low, high = np.quantile(values, [0.002, 0.998], method="nearest").tolist()
    low, high = (low, high) if low < high else (values.min(), values.max())
    if low < high and (np.abs(values).max() > 1e15 or (values != np.rint(values)).any()):
        return np.linspace(low / 2, high / 2, _BINS + 1) * 2
    step = np.ceil((high - low + 1) / _BINS)
    return low - 0.5 + step * np.arange((high - low) // step + 2)


def _moments(values: FloatArray) -> tuple[float, float]:
    if not len(values):
        return nan, nan
    scale = float(np.abs(values).max()) or 1.0  # squares of huge values would overflow
    return scale * float((values / scale).mean()), scale * float((values / scale).std())


def _of_levels(shift: Shift, a: PlainColumn, b: PlainColumn) -> Shift:
    counts = np.array(
        [np.bincount(one.known.astype(np.int64), None, len(a.labels)) for one in (a, b)]
    )
    shares = counts / counts.sum(axis=1, keepdims=True)
    moves = shares[1] - shares[0]
    order = np.argsort(-np.abs(moves).round(12) - 1e-13 * np.sign(moves), kind="stable")
    new, lost = (order[counts[side, order] == 0] for side in (0, 1))
    # Among many rare levels, some are in one table by chance. The singletons say how many rows
    # that affects (Good, 1953).
    unseen = (counts == 1).sum(axis=1) / counts.sum(axis=1)
    size = max(float(np.abs(moves).sum()) / 2 - _chance_variation(counts), 0.0)
    parts = {
        "new levels": shares[1, new].sum() - unseen[0],
        "lost levels": shares[0, lost].sum() - unseen[1],
        "shares": size / 2,
    }
    return replace(
        shift,
        change=max(parts, key=parts.__getitem__) if size else "shares",
        size=size,
        values=tuple(shares[:, order[0]].tolist()),
        level=a.labels[order[0]],
        bins=tuple(a.labels[at] for at in order[:_LEVELS]),
        shares=shares[:, order[:_LEVELS]],
        new_levels=tuple(a.labels[at] for at in new),
        lost_levels=tuple(a.labels[at] for at in lost),
    )


def _chance_variation(counts: IntArray) -> float:
    """The total variation that two rows of counts would show if the rows were dealt at random.

    Each level adds the mean deviation of a binomial count, which de Moivre found in closed form.
    """
    from scipy.special import gammaln

    sizes, times = np.unique(counts.sum(axis=0), return_counts=True)
    m, n = counts.sum(axis=1).tolist()
    p = n / (m + n)
    above = np.floor(sizes * p) + 1
    ways = gammaln(sizes + 1) - gammaln(above) - gammaln(sizes - above + 1)
    deviations = np.exp(ways + above * np.log(p) + (sizes - above + 1) * np.log1p(-p))
    return float(times @ (deviations * np.sqrt(1 - sizes / (m + n)))) * (1 / m + 1 / n)
