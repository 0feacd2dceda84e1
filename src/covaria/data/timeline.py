"""The time order of the rows, from a column of times or from a pandas index."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy

RESTART = 1 << 40
"""The step before the first row of a series."""
_MOSTLY = 0.9


@dataclass(frozen=True)
class Timeline:
    ticks: IntArray
    """Each row's time, in sampling intervals. An absent time leaves its tick unused."""
    origin: str | None = None
    """What gave the times, as a note names it; None if they are only the rows' own order."""
    segments: IntArray | None = None
    """Codes of separate series, such as subjects."""

    @classmethod
    def of(cls, times: FloatArray, origin: str, segments: IntArray | None = None) -> "Timeline":
        """From complete times, in any unit and any order."""
        distinct, codes = np.unique(times, return_inverse=True)
        gaps = np.diff(distinct)
        steps = np.clip(np.rint(gaps / _interval(gaps)), 1, RESTART >> 10).astype(np.int64)
        return cls(np.r_[0, steps.cumsum()][codes], origin, segments)

    def take(self, rows: IntArray) -> "Timeline":
        segments = None if self.segments is None else self.segments[rows]
        return replace(self, ticks=self.ticks[rows], segments=segments)

    @lazy
    def order(self) -> IntArray:
        """The rows in time order, one series after another."""
        if self.segments is None:
            return np.argsort(self.ticks, kind="stable")
        return np.lexsort((self.ticks, self.segments))

    @lazy
    def steps(self) -> IntArray:
        """In that order, the ticks since the row before. Rows at one time count as adjacent."""
        steps = np.maximum(np.diff(self.ticks[self.order], prepend=-RESTART), 1)
        if self.segments is not None:
            steps[np.flatnonzero(np.diff(self.segments[self.order])) + 1] = RESTART
        return steps

    @lazy
    def has_repeats(self) -> bool:
        return bool((np.diff(np.sort(self.ticks)) == 0).any())


def _interval(gaps: FloatArray) -> float:
    """The sampling interval: the shortest usual gap, on average, since months differ in length."""
    if not len(gaps):
        return 1.0
    least = np.quantile(gaps, 0.1, method="lower")
    interval = gaps[np.abs(gaps - least) <= 0.2 * least].mean()
    on_grid = (np.abs(gaps / interval - np.rint(gaps / interval)) < 0.2) & (gaps > interval / 2)
    return float(interval if on_grid.mean() >= _MOSTLY else np.median(gaps))


def from_dates(times: FloatArray, origin: str, subjects: IntArray | None) -> Timeline | None:
    """The order that a column of dates gives by itself: if it rises or falls, overall or in runs.

    Dates in no order, such as birthdays, say nothing of how the rows were collected.
    """
    known = ~np.isnan(times)
    if known.mean() < _MOSTLY:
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
            return Timeline.of(times, origin, segments)
    return None


def _restarts(times: FloatArray, backwards: Any) -> IntArray | None:
    """A new series begins where the time goes far back; a row that is a little late does not."""
    far = backwards & (np.abs(np.diff(times)) > 0.1 * np.ptp(times))
    return np.r_[0, far.cumsum()] if far.any() else None


def from_index(data: Any) -> Timeline | None:
    """Of a pandas index of times or periods. Any other levels of the index name separate series."""
    index: Any = getattr(data, "index", None)
    if not hasattr(index, "get_level_values"):
        return None
    for level in range(index.nlevels):
        times = index.get_level_values(level)
        if (times.dtype.kind in "mM" or hasattr(times, "to_timestamp")) and not times.hasnans:
            others = index.droplevel(level).factorize()[0] if index.nlevels > 1 else None
            return Timeline.of((times.asi8 - times.asi8[0]) * 1.0, "the time index", others)
    return None
