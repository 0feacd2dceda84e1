"""The time order of the rows, from a column of times or from a pandas index."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.data.columns import from_array

RESTART = 1 << 40
"""The step before the first row of a series."""
_MOSTLY = 0.9
_LEAST_TIMES, _MOST_AT_ONCE = 20, 0.2
"""A clock shows so many times, and no single time holds more than this share of the rows."""
_DAY, _WEEK, _YEAR = 86_400, 604_800, 31_556_952
_LEAST_CYCLES, _OCCUPIED = 3, 0.75


@dataclass(frozen=True)
class Timeline:
    ticks: IntArray
    """Each row's time, in sampling intervals. An absent time leaves its tick unused."""
    origin: str | None = None
    """What gave the times, as a note names it. None means the order of the rows."""
    segments: IntArray | None = None
    """The codes of separate series, such as subjects."""
    is_declared: bool = False
    """Whether the user named these times, or indexed the table by them."""
    cycles: tuple[float, ...] = ()
    """The lengths in ticks of the day, the week and the year, where the dates hold a few."""

    @classmethod
    def of(cls, times: FloatArray, are_dates: bool, origin: str, **fields: Any) -> "Timeline":
        """Times are complete, in any order and any unit. Dates are in seconds."""
        distinct, codes = np.unique(times, return_inverse=True)
        gaps = np.diff(distinct)
        interval = _interval(gaps)
        steps = np.clip(np.rint(gaps / interval), 1, RESTART >> 10).astype(np.int64)
        ticks = np.r_[0, steps.cumsum()]
        ticks, cycles = _by_calendar(ticks, interval) if are_dates else (ticks, ())
        return cls(ticks[codes], origin, cycles=cycles, **fields)

    def take(self, rows: IntArray) -> "Timeline":
        segments = None if self.segments is None else self.segments[rows]
        return replace(self, ticks=self.ticks[rows], segments=segments)

    def within(self, segments: IntArray) -> "Timeline":
        """Split it into series. Rows that have no times are counted within each series."""
        if self.origin is not None:
            return replace(self, segments=segments)
        order = np.argsort(segments, kind="stable")
        places = np.arange(len(order)) - segments[order].searchsorted(segments[order])
        return replace(self, ticks=places[np.argsort(order)], segments=segments)

    @lazy
    def order(self) -> IntArray:
        """The rows in time order, one series after another."""
        if self.segments is None:
            return np.argsort(self.ticks, kind="stable")
        return np.lexsort((self.ticks, self.segments))

    @lazy
    def is_in_order(self) -> bool:
        return bool((np.diff(self.order) > 0).all())

    def in_order(self, values: Any) -> Any:
        """Put the last axis in time order."""
        return np.ascontiguousarray(values if self.is_in_order else values.take(self.order, -1))

    @lazy
    def steps(self) -> IntArray:
        """The ticks since the row before, in time order."""
        steps = np.diff(self.ticks[self.order], prepend=-2 * RESTART).clip(max=RESTART)
        if self.segments is not None:
            steps[np.flatnonzero(np.diff(self.segments[self.order])) + 1] = RESTART
        return steps

    @lazy
    def has_repeats(self) -> bool:
        return bool((np.diff(np.sort(self.ticks)) == 0).any())

    def before(self, lag: int, is_known: Any = None) -> IntArray:
        """Find the row that lies `lag` ticks before each row, in its own series, or else -1.

        Given a mask `is_known`, find the latest known row that lies at least so far back.
        """
        keys, rising = self._keys
        rows = self.order if is_known is None else self.order[is_known[self.order]]
        rising = rising if is_known is None else keys[rows]
        places = rising.searchsorted(keys - lag, "right") - 1
        found = rows[places]
        usable = (places >= 0) & (is_known is not None or keys[found] == keys - lag)
        if self.segments is not None:
            usable &= self.segments[found] == self.segments
        return np.where(usable, found, -1)

    @lazy
    def _keys(self) -> tuple[IntArray, IntArray]:
        """The ticks, shifted so that they rise from one series to the next; and those in order."""
        shifts = 0 if self.segments is None else self.segments * (np.ptp(self.ticks) + 1)
        return (keys := self.ticks + shifts), keys[self.order]


def _interval(gaps: FloatArray) -> float:
    """Find the shortest usual gap, on average, since months differ in length."""
    if not len(gaps):
        return 1.0
    least = np.quantile(gaps, 0.1, method="lower")
    interval = gaps[np.abs(gaps - least) <= 0.2 * least].mean()
    on_grid = (np.abs(gaps / interval - np.rint(gaps / interval)) < 0.2) & (gaps > interval / 2)
    return float(interval if on_grid.mean() >= _MOSTLY else np.median(gaps))


def _by_calendar(ticks: IntArray, interval: float) -> tuple[IntArray, tuple[float, ...]]:
    """Close the hours and days on which no week has a row, and find the calendar's cycles."""
    lengths = [length / interval for length in (_DAY, _WEEK, _YEAR)]
    day, week, year = (round(one) if abs(one - round(one)) < 0.05 else one for one in lengths)
    if isinstance(week, int) and 1 < week <= ticks[-1] / 2:
        weeks, phases = np.divmod(ticks, week)
        used, places = np.unique(phases, return_inverse=True)
        if len(ticks) >= _OCCUPIED * len(used) * ticks[-1] / week:
            day = len(np.unique(used % day)) if isinstance(day, int) else day
            ticks, week, year = weeks * len(used) + places, len(used), year * len(used) / week
    fitting = (one for one in (day, week, year) if 2 <= one <= (ticks[-1] + 1) / _LEAST_CYCLES)
    return ticks, tuple(map(float, dict.fromkeys(fitting)))


def from_dates(times: FloatArray, origin: str, subjects: IntArray | None) -> Timeline | None:
    """Take dates that nobody named for the rows' clock, if they could be one.

    A clock runs one way, overall or within subjects, and shows many times. Birthdays do not run
    one way, and the date of an export does not move.
    """
    known = ~np.isnan(times)
    counts = np.unique(times[known], return_counts=True)[1]
    if known.mean() < _MOSTLY or len(counts) < _LEAST_TIMES:
        return None
    if counts.max() > _MOST_AT_ONCE * len(times):
        return None
    times = times[np.maximum.accumulate(np.where(known, np.arange(len(times)), known.argmax()))]
    for segments in [None] if subjects is None else [None, subjects]:
        order = np.arange(len(times)) if segments is None else np.argsort(segments, kind="stable")
        moves = np.sign(np.diff(times[order]))
        if segments is not None:
            moves[np.diff(segments[order]) != 0] = 0
        usual = np.sign(moves.sum())
        if usual and (moves == usual).sum() >= _MOSTLY * np.count_nonzero(moves):
            if segments is None and (moves == -usual).any():  # series end to end, or a clock change
                segments = _restarts(times, moves == -usual)
            return Timeline.of(times, True, origin, segments=segments)
    return None


def _restarts(times: FloatArray, backwards: Any) -> IntArray | None:
    """A new series begins where the time goes far back; a row that is a little late does not."""
    far = backwards & (np.abs(np.diff(times)) > 0.1 * np.ptp(times))
    return np.r_[0, far.cumsum()] if far.any() else None


def from_index(data: Any) -> Timeline | None:
    """Read a pandas index of times or periods. Its other levels name separate series."""
    index: Any = getattr(data, "index", None)
    if not hasattr(index, "get_level_values"):
        return None
    for level in range(index.nlevels):
        times = index.get_level_values(level)
        times = times.to_timestamp() if hasattr(times, "to_timestamp") else times
        if times.dtype.kind in "mM" and not times.hasnans and times.nunique() > 1:
            others = index.droplevel(level).factorize()[0] if index.nlevels > 1 else None
            seconds = from_array(times.values)[1]
            return Timeline.of(seconds, True, "the time index", segments=others, is_declared=True)
    return None
