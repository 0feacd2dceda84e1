"""The null for series. It is chosen pair by pair, where both variables have memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.data.timeline import Timeline
from covaria.data.variables import Variables, by_gaps
from covaria.inference.resampling import circular_shifts, uniforms
from covaria.inference.series import SeriesFeatures, SeriesTest
from covaria.messages import Message, Option
from covaria.tasks.batches import Batch, Scores
from covaria.tasks.significance.memory import ASSUMED_INDEPENDENT, Series, Signs
from covaria.tasks.significance.nulls import Null, Overriding, run_sizes
from covaria.text import counted

_LEAST_ROWS = 8
_Found = tuple[IntArray, IntArray, FloatArray, BoolArray]
"""Some left and right columns, their log p-values, and where either is nothing but the season."""


@dataclass(frozen=True)
class Serial(Overriding):
    series: Series

    @property
    def is_exchangeable(self) -> bool:
        return self.otherwise.is_exchangeable

    @property
    def resamples(self) -> str | None:
        if self.otherwise.resamples is None:
            return None
        return "circular shifts" + " within strata" * (self.rows.strata is not None)

    @property
    def _timeline(self) -> Timeline:
        assert self.rows.timeline is not None
        return self.rows.timeline

    @lazy
    def _test(self) -> SeriesTest:
        return SeriesTest(self._timeline, self.rows.held_fixed, self.series.periods)

    def case(self, serial: bool) -> Null:
        return self if serial else self.otherwise

    def notes(self, scores: Scores) -> list[str]:
        assert scores.serial is not None
        notes, count = self.otherwise.notes(scores), int(scores.serial.sum())
        if not count:
            return notes + [ASSUMED_INDEPENDENT] * (self._timeline.origin is None)
        note = f"All {self.rows.n:,} rows were taken for a series, {self.series.reason}. "
        if scores.serial.size > 1:
            which = "" if self.series.is_forced else ", as both of their variables have memory"
            note += f"{counted(count, 'pair')} got the series test{which}. "
            note += "The ranking follows the tests. "
        if periods := self.series.periods:
            note += (
                f"Seasons of {' and '.join(f'{one:.4g}' for one in periods)} steps were taken out. "
            )
        if self.series.is_forced:
            return [*notes, note.strip()]
        return [
            *notes,
            Message(note, "If the rows are independent, pass ", Option("serial", False), "."),
        ]

    def test(self, xs: Batch, ys: Batch, scores: Scores) -> None:
        assert scores.log_pvalues is not None and scores.evidence is not None
        assert scores.serial is not None
        self.otherwise.test(xs, ys, scores)
        cells = np.ix_(xs.places, ys.places)
        known, scored = scores.log_pvalues[cells], ~np.isnan(scores.values[cells])
        serial = self.series.holds_for(self._signs(xs), self._signs(ys)) & scored
        # The series test holds for any pair, so it ranks those that have no analytic p-value.
        wanted, log_p = (serial | np.isnan(known)) & scored, np.zeros(known.shape)
        if wanted.any():
            for left, right, found, seasonal in self._run(xs, ys, wanted):
                log_p[np.ix_(left, right)] = found
                serial[np.ix_(left, right)] &= ~seasonal | self.series.is_forced
        scores.log_pvalues[cells] = np.where(serial, log_p, known)
        scores.evidence[cells] = np.where(serial | np.isnan(known), log_p, known)
        scores.serial[cells] = serial

    def _signs(self, batch: Batch) -> Signs:
        return batch.derived(
            "signs", lambda: self.series.signs(batch, self.otherwise, self._timeline)
        )

    def _run(self, xs: Batch, ys: Batch, wanted: BoolArray) -> Iterator[_Found]:
        """The test needs complete columns, so it runs for each pattern of gaps."""
        for left in [np.arange(len(wanted))] if xs.complete else map(np.array, by_gaps(xs.present)):
            for right in (
                [np.arange(wanted.shape[1])] if ys.complete else map(np.array, by_gaps(ys.present))
            ):
                if not wanted[np.ix_(left, right)].any():
                    continue
                if xs.complete and ys.complete:
                    test, x, y = self._test, self._prepared(xs), self._prepared(ys)
                else:
                    rows = np.flatnonzero(xs.present[left[0]] & ys.present[right[0]])
                    if len(rows) < _LEAST_ROWS:
                        continue
                    test = self.on_rows(rows)._test
                    x = test.prepare(xs.variables.select(left).take_rows(rows))
                    y = test.prepare(ys.variables.select(right).take_rows(rows))
                yield left, right, test.log_pvalues(x, y), x.is_seasonal[:, None] | y.is_seasonal

    def _prepared(self, batch: Batch) -> SeriesFeatures:
        unfitted = None if self.holds_fixed else self.otherwise.features(batch)
        return batch.derived("series", lambda: self._test.prepare(batch.variables, unfitted))

    def available(self, wanted: int) -> int:
        return min(wanted, self.rows.n - 1) if self.rows.strata is None else wanted

    def arrange(self, xs: Variables, y: Variables) -> tuple[Variables, Variables]:
        strata = self.rows.strata
        order = (
            self._timeline if strata is None else replace(self._timeline, segments=strata)
        ).order
        return xs.take_rows(order), y.take_rows(order)

    def permutations(self, seed: int, resamples: range) -> IntArray:
        sizes = run_sizes(self.rows.strata, self.rows.n)
        if self.rows.strata is None:
            shifts = 1 + np.random.default_rng(seed).permutation(self.rows.n - 1)[resamples, None]
        else:
            shifts = (uniforms(seed, resamples, len(sizes)) * sizes).astype(np.int64)
        return circular_shifts(shifts, sizes)
