"""Whether the rows are a series: the one rule that tests and selections share.

Autocorrelation alone is the wrong sign, as most sorted tables have it and may still be shuffled.
A time order settles it. Without one, a variable must *wander*: see `kernels.cpu.series`.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.sources import Source
from covaria.data.stored import Columns
from covaria.data.timeline import Timeline
from covaria.data.usable import BATCH_CELLS
from covaria.data.variables import Kind, Variables
from covaria.executors.jobs import Job, map_columns
from covaria.inference.seasons import find_periods
from covaria.kernels.cpu.series import CERTAIN, find_memory, find_patterns, find_wandering
from covaria.measures.distance import DistanceCorrelation
from covaria.messages import Message, Option
from covaria.tasks.batches import Batch, CheckedBlock
from covaria.tasks.question import Question
from covaria.tasks.significance.nulls import Null

_REMEMBERS, _WANDERS, _HINT = 2.8, 2.5, 0.0
"""In standard errors. The benchmark `series` shows what they let through, and what they cost."""
_SAMPLED, _LEAST_SAMPLED = 48, 6
_SEASONAL_SAMPLE, _MOST_CLASSES = 8, 20

ASSUMED_INDEPENDENT = Message(
    "The rows look sorted or follow a trend, but were taken as independent. If they are a series, "
    "name their times with ",
    Option("time", ...),
    ", or pass ",
    Option("serial", True),
    ".",
)


class Signs(NamedTuple):
    """For each of some columns."""

    has_memory: BoolArray
    is_pattern: BoolArray
    """Whether it is a sort key, or a factor of a design in standard order."""
    wandering: FloatArray

    @property
    def may_be_series(self) -> BoolArray:
        return self.has_memory & ~self.is_pattern


@dataclass(frozen=True)
class Series:
    """Why the rows may be a series."""

    reason: str
    is_certain: bool
    """Otherwise a pair is taken for series only if it wanders itself."""
    is_forced: bool = False
    periods: list[float] = field(default_factory=list)

    def holds_for(self, x: Signs, y: Signs) -> BoolArray:
        both = x.may_be_series[:, None] & y.may_be_series
        if self.is_certain:
            return both
        one, other = x.wandering[:, None], y.wandering
        together = (np.minimum(one, other) > _HINT) & (one + other > 2**0.5 * _WANDERS)
        return both & (together | (np.maximum(one, other) > CERTAIN))

    def signs(self, batch: Batch, null: Null, timeline: Timeline, tests: int = 1) -> Signs:
        """Of what the null leaves of each column. Memory must stand out among so many `tests`."""
        k = len(batch.places)
        signs = Signs(np.ones(k, np.bool_), np.zeros(k, np.bool_), np.zeros(k))
        if self.is_forced:
            return signs
        values = _in_order(null.features(batch).values, timeline)
        find_memory(values, float(np.sqrt(_REMEMBERS**2 + 2 * np.log(tests))), signs.has_memory)
        if timeline.origin is not None or not len(which := np.flatnonzero(signs.has_memory)):
            return signs
        signs.is_pattern[which] = _are_patterns(batch.variables.select(which))
        cells = batch.variables.values
        growing = [at for at in np.flatnonzero(signs.is_pattern) if _grows(cells[at])]
        signs.is_pattern[growing] = False
        if not self.is_certain:
            wandering = np.empty(len(which))
            find_wandering(values[which], batch.present[which], wandering)
            signs.wandering[which] = wandering.clip(-9)
            signs.wandering[growing] = 2 * CERTAIN
        return signs


def _grows(monotone: FloatArray) -> bool:
    """Whether it is a series that only rises or falls, as a population does, and no sort key.

    The gaps of a sorted sample vary by a factor of three from one to the next, and a grid's follow
    a formula. A growing series' vary a little, and at random.
    """
    gaps = np.abs(np.diff(monotone[~np.isnan(monotone)] / 2))
    if np.count_nonzero(gaps) < 0.9 * len(gaps):
        return False
    changes = np.diff(np.log(gaps[gaps > 0])).round(6)
    is_random = len(np.unique(changes)) > 10 and np.mean(changes[1:] * changes[:-1] < 0) > 0.1
    return bool(is_random and np.median(np.abs(changes)) < 0.5)


def _in_order(values: FloatArray, timeline: Timeline) -> FloatArray:
    is_in_order = timeline.origin is None and timeline.segments is None
    return np.ascontiguousarray(values if is_in_order else values.take(timeline.order, axis=-1))


def _are_patterns(variables: Variables) -> BoolArray:
    found, values = np.zeros(len(variables), np.bool_), variables.values
    if variables.kind is Kind.CATEGORY:  # numbered as they appear, grouped levels rise
        values = Variables(Kind.NUMBER, np.array(list(map(_by_appearance, values)))).values
    if variables.kind is not Kind.VECTOR:
        find_patterns(values, found)
    return found


def _by_appearance(codes: FloatArray) -> FloatArray:
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(np.isnan(codes), np.nan, firsts[inverse])


def timeline_of(question: Question, forced: bool = False) -> Timeline:
    """The known times, or else the order of the rows, in which those left out are gaps."""
    rows = question.rows
    ticks = np.arange(rows.n) if question.kept is None else question.kept
    return rows.timeline or Timeline(ticks, None, rows.strata if forced else None)


def find_series(
    question: Question, null: Null, forced: bool, target: Variables | None
) -> tuple[Series | None, list[str]]:
    """What may make the rows a series, or else any note on what was assumed of them.

    With one `target`, only it need be looked at: if it has no memory, no pair has.
    """
    timeline = timeline_of(question, forced)
    if forced:
        guess = Series("as asked", is_certain=True, is_forced=True)
    elif timeline.origin is not None:
        guess = Series(f"in the order of {timeline.origin}", is_certain=True)
    else:
        guess = Series("as they wander from one to the next", is_certain=False)
    if target is None:
        sources = list(filter(None, [question.candidates, question.targets]))
        signs, series = _survey(guess, null, timeline, sources, sampled=False)
        if not signs.has_memory.any():
            return None, []
        is_series = guess.is_certain or (signs.wandering * signs.may_be_series).max() > _WANDERS
        if not (is_series or _most_wander(signs)):
            return None, [ASSUMED_INDEPENDENT]
    else:
        batch = Batch(DistanceCorrelation(), np.zeros(1, np.int64), target, True, is_target=True)
        signs = guess.signs(batch, null, timeline)
        sides = [target, question.x] if question.is_pair else [target]
        if not signs.has_memory.item() or (
            not forced and any(is_time(one, timeline) for one in sides)
        ):
            return None, []
        if signs.is_pattern.item():  # classes that lie together are no trend
            return None, [ASSUMED_INDEPENDENT] * (len(np.unique(target.values)) > _MOST_CLASSES)
        series = list(_in_order(null.features(batch).values[:, 0], timeline))
        is_wide = not question.is_pair and len(question.candidates.names) >= _LEAST_SAMPLED
        if not guess.is_certain and signs.wandering.item() <= CERTAIN and is_wide:
            signs = _survey(guess, null, timeline, [question.candidates], sampled=True)[0]
    ticks = timeline.ticks[timeline.order]
    found = Counter(period for one in series for period in find_periods(one, ticks))
    periods = [one for one, count in found.most_common(4) if count >= min(2, len(series))]
    is_certain = guess.is_certain or _most_wander(signs)
    is_certain |= (
        target is not None and signs.wandering.size == 1 and signs.wandering.item() > CERTAIN
    )
    return Series(guess.reason, is_certain, forced, sorted(periods)), []


def _most_wander(signs: Signs) -> bool:
    """In a short series one variable often fails to show it, where many together do."""
    wandering = signs.wandering[signs.may_be_series]
    return len(wandering) >= _LEAST_SAMPLED and bool(
        wandering.clip(-3, 2.5).mean() > 0.6 + 1.5 / np.sqrt(len(wandering))
    )


def is_time(variable: Variables, timeline: Timeline) -> bool:
    """Dependence on the time itself is a trend, which a shuffle tests."""
    if timeline.origin is None or variable.kind is not Kind.NUMBER:
        return False
    values = variable.values[0] / 2 - variable.values[0, 0] / 2
    ticks = timeline.ticks - timeline.ticks.mean()
    values = values / np.abs(values).max()
    values -= values.mean()
    return bool((values @ ticks) ** 2 > (1 - 1e-5) * (values @ values) * (ticks @ ticks))


_Surveyed = tuple[list[Signs], list[FloatArray]]


@dataclass(frozen=True)
class _Survey(Job[IntArray, _Surveyed]):
    """The signs of a block of columns, and the leading feature of a few that have memory."""

    guess: Series
    null: Null
    timeline: Timeline
    source: Source
    tests: int

    def reads(self, positions: IntArray) -> list[Columns]:
        return [(self.source, positions)]

    def __call__(self, positions: IntArray) -> _Surveyed:
        found, series = [], []
        block = self.source.read(positions).in_small_parts(BATCH_CELLS // 8)
        for batch in CheckedBlock(block, DistanceCorrelation(), 4).batches:
            found.append(signs := self.guess.signs(batch, self.null, self.timeline, self.tests))
            if positions[0] < 4 * _SAMPLED:
                some = np.flatnonzero(signs.may_be_series)[:_SEASONAL_SAMPLE]
                series += list(_in_order(self.null.features(batch).values[some, 0], self.timeline))
        return found, series


def _survey(
    guess: Series, null: Null, timeline: Timeline, sources: list[Source], sampled: bool
) -> tuple[Signs, list[FloatArray]]:
    found = [Signs(np.zeros(0, np.bool_), np.zeros(0, np.bool_), np.zeros(0))]
    series: list[FloatArray] = []
    tests = 1 if sampled else sum(len(source.names) for source in sources)
    for source in sources:
        positions = np.arange(len(source.names))
        positions = positions[:: -(-len(positions) // _SAMPLED)] if sampled else positions
        job = _Survey(guess, null, timeline, source, tests)
        for signs, some in map_columns(job, source, positions, "Looking for series"):
            found, series = found + signs, [*series, *some][: 2 * _SEASONAL_SAMPLE]
    return Signs(*map(np.concatenate, zip(*found, strict=True))), series
