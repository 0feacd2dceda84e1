"""What a fitted curve says: its shape, the two values to compare, and the intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.inference.directions import solid_levels
from covaria.structure.intervals import Intervals
from covaria.tasks.effects.results import Effect, Scale, Shape

_TAIL, _STEPS = 0.025, 60
"""A curve leaves out this share of the rows at either end, where it would be mostly a guess."""
_FEW_VALUES = 12
_MOVE, _TURN, _LEAST_MOVE = 2.8, 2.0, 0.15
"""A rise or a fall counts from so many standard errors, and from this share of the whole range.
Once there is one, a turn needs less."""
_CLOSE = 1.5
"""A level within so many standard errors of the highest could as well be the highest."""
_LEVEL, _RARE = 0.05, 0.03


@dataclass(frozen=True)
class Points:
    """The values of a column at which its curve is read."""

    rows: IntArray
    """A row that has each value."""
    is_solid: BoolArray
    """Which values have the rows to count as the highest or the lowest."""
    ends: tuple[int, int] | None
    """The places of a number's 90th and 10th percentiles. A category has none."""

    @classmethod
    def of(cls, values: FloatArray, order: IntArray, is_number: bool) -> "Points":
        firsts = np.flatnonzero(np.diff(values[order], prepend=-np.inf))
        distinct, counts = values[order[firsts]], np.diff(firsts, append=len(values))
        is_solid = solid_levels(counts)
        if not is_number:
            return cls(order[firsts], is_solid, None)
        # Where one value fills both percentiles, it counts as half of the rows.
        is_swamped = counts.max() > 0.8 * len(values)
        shares = (np.minimum(counts, len(values) - counts) if is_swamped else counts).cumsum()
        shares = shares / shares[-1]
        ends = (counts.cumsum() / len(values)).searchsorted([0.9, 0.1])
        ends = shares.searchsorted([0.9, 0.1]) if ends[0] == ends[1] else ends
        kept = np.arange(len(distinct))
        if len(distinct) > _FEW_VALUES:
            by_rank = shares.searchsorted(np.linspace(_TAIL, 1 - _TAIL, _STEPS // 2))
            evenly = np.linspace(distinct[by_rank[0]], distinct[by_rank[-1]], _STEPS)[1:-1]
            kept = np.unique(np.r_[by_rank, distinct.searchsorted(evenly), ends])
            is_solid = np.ones(len(kept), np.bool_)
        high, low = kept.searchsorted(ends).tolist()
        is_solid[[high, low]] = True
        return cls(order[firsts[kept]], is_solid, (high, low))


def read_effect(
    found: Intervals, points: Points, labels: NDArray[Any], scale: Scale, tries: int, **about: Any
) -> Effect:
    """`labels` are the points as the user wrote them. This fit is the best of so many `tries`."""
    from scipy.special import ndtr, ndtri, stdtrit

    solid = np.flatnonzero(points.is_solid)
    n = len(found.fit.errors)
    # Without an effect all rows have one noise, so a stretch that is calm by luck proves nothing.
    null_errors = np.maximum(found.errors, np.sqrt(found.even * found.fit.errors.var()))
    values, errors = found.values[solid], null_errors[np.ix_(solid, solid)]
    top, bottom = int(values.argmax()), int(values.argmin())
    at, against, pairs, rivals = solid[top], solid[bottom], 1, 1
    shape: Shape = "differs by level"
    moves: list[int] = []
    if points.ends is None:
        pairs = len(solid) * (len(solid) - 1) // 2
        # The gap between the extremes of many like levels is partly luck.
        close = [np.abs(values - values[end]) <= _CLOSE * errors[end] for end in (top, bottom)]
        rivals = min(int(close[0].sum() * close[1].sum()), pairs)
    else:
        needed = -stdtrit(found.freedom(*points.ends), ndtr(-_MOVE) / tries)
        moves = _moves(values, needed * errors) and _moves(values, _TURN * errors)
        if len(moves) > 1:
            shape = "wave" if len(moves) > 2 else "peak" if moves[0] > 0 else "valley"
        else:
            at, against = points.ends
            rises = moves[0] > 0 if moves else found.values[at] >= found.values[against]
            shape = "rising" if rises else "falling"
    effect, error = found.values[at] - found.values[against], found.errors[at, against]
    freedom = found.freedom(at, against)
    if scale == "rate":  # as in Wilson's interval, rows that all agree leave a doubt of about 1 / n
        error = max(error, found.even[at, against], 2 / n)
    null_error = max(error, null_errors[at, against])
    above = -stdtrit(freedom, _LEVEL / 2) * error
    beyond = -stdtrit(freedom, _LEVEL / 2 / (pairs * tries)) * null_error
    below = above + (ndtri(_LEVEL / 2) - ndtri(_LEVEL / 2 / rivals)) * error
    is_clear = bool(moves) or abs(effect) > beyond + 1e-12
    if points.ends is None and len(solid) > 2:  # the extremes may be the levels that are least sure
        is_clear |= bool((np.subtract.outer(values, values) * null_error > beyond * errors).any())
    figures = np.array([effect, effect - below, effect + above])
    if len(labels) <= _FEW_VALUES or points.ends is None:
        freedom = np.array([found.freedom(one, -1) for one in range(len(labels))])  # type: ignore[assignment]
    band = _band(found, -stdtrit(freedom, _LEVEL / 2), scale)
    if scale != "mean":
        figures = np.exp(figures.clip(-50, 50)) if scale == "hazard" else figures.clip(-1, 1)
    return Effect(
        scale=scale,
        shape=shape,
        **dict(zip(("effect", "low", "high"), figures.tolist(), strict=True)),
        at=_plain(labels[at]),
        against=_plain(labels[against]),
        estimates=(float(band[0, at]), float(band[0, against])),
        clear=bool(is_clear),
        n=n,
        curve={"value": labels, "estimate": band[0], "low": band[1], "high": band[2]},
        **about,
    )


def _moves(values: FloatArray, margins: FloatArray) -> list[int]:
    """Find the longest run of sure rises (+1) and falls (-1) that take turns along a curve."""
    changes = np.subtract.outer(values, values)
    signs = np.sign(changes) * (np.abs(changes) > margins.clip(_LEAST_MOVE * np.ptp(values) + 1e-9))
    moves, start = list[int](), 0
    for stop in range(1, len(values)):
        for sign in (-moves[-1],) if moves else (1, -1):
            if (signs[stop, start:stop] == sign).any():
                moves, start = [*moves, sign], stop
                break
    return moves


def _band(found: Intervals, quantiles: Any, scale: Scale) -> FloatArray:
    """Give the estimates and their limits. Rates get Wilson's (1927), which stay within 0 and 1."""
    centres, errors = found.values[:-1], found.errors[:-1, -1]
    estimates, widths = centres, quantiles * errors
    if scale == "rate":
        estimates = centres.clip(0, 1)
        variances = estimates * (1 - estimates)
        # This is 1 over the rows that an estimate is worth, which a rate of 0 cannot show itself.
        worth = (errors**2 + _RARE * found.even[:-1, -1]) / (variances + _RARE)
        steps = quantiles**2 * worth
        centres = (estimates + steps / 2) / (1 + steps)
        widths = np.sqrt(np.maximum(steps * variances, widths**2) + steps**2 / 4) / (1 + steps)
    band = np.array([estimates, centres - widths, centres + widths])
    if scale == "hazard":
        return np.exp(band.clip(-50, 50))
    return band.clip(0, 1) if scale == "rate" else band


def _plain(value: Any) -> Any:
    """NumPy would turn a fine date into a count of nanoseconds."""
    return value.item() if isinstance(value, np.generic) and value.dtype.kind not in "mM" else value
