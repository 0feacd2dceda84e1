"""The null for repeated measurements: subjects are independent, and the rows of one are not."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import IntArray, lazy
from covaria.data.variables import Variables
from covaria.inference.resampling import shuffles, uniforms
from covaria.inference.subjects import SubjectFeatures, SubjectTest
from covaria.measures.protocol import Measure
from covaria.tasks.batches import Batch, Scores
from covaria.tasks.significance.conditional import Conditional
from covaria.tasks.significance.nulls import Overriding


@dataclass(frozen=True)
class Clustered(Overriding):
    @property
    def is_exchangeable(self) -> bool:
        return False

    @property
    def resamples(self) -> str | None:
        return None if self.otherwise.is_analytic else "permutations of whole subjects"

    @lazy
    def _subjects(self) -> IntArray:
        assert self.rows.subjects is not None
        return np.unique(self.rows.subjects, return_inverse=True)[1]

    @lazy
    def _test(self) -> SubjectTest:
        return SubjectTest(self._subjects, self.rows.held_fixed)

    def notes(self, scores: Scores) -> list[str]:
        count = self._subjects.max() + 1
        note = f"The p-values take the {count:,} subjects, and not their rows, as independent."
        return [*self.otherwise.notes(scores), note]

    def test(self, xs: Batch, ys: Batch, scores: Scores) -> None:
        self.otherwise.test(xs, ys, scores)
        log_p = self._test.log_pvalues(self._prepared(xs), self._prepared(ys))
        scores.set_test(np.ix_(xs.places, ys.places), log_p)

    def _prepared(self, batch: Batch) -> SubjectFeatures:
        other = self.otherwise
        censored = (
            other.censored_features if batch.is_target and isinstance(other, Conditional) else None
        )
        return batch.derived("subjects", lambda: self._test.prepare(censored or batch.variables))

    @lazy
    def _layout(self) -> tuple[IntArray, IntArray]:
        """The rows subject by subject, the smallest subjects first; and their sizes."""
        sizes, timeline = np.bincount(self._subjects), self.rows.timeline
        ticks = np.arange(self.rows.n) if timeline is None else timeline.ticks
        return np.lexsort((ticks, self._subjects, sizes[self._subjects])), np.sort(sizes)

    def arrange(self, xs: Variables, y: Variables) -> tuple[Variables, Variables]:
        return xs.take_rows(self._layout[0]), y.take_rows(self._layout[0])

    def resample(
        self, measure: Measure[Any], y: Variables, prepared: Any, seed: int, resamples: range
    ) -> Any:
        """Subjects with equally many rows swap them. If y is one value each, any two swap it."""
        sizes = self._layout[1]
        firsts, draws = sizes.cumsum() - sizes, uniforms(seed, resamples, len(sizes))
        if (y.values == y.values[:, firsts].repeat(sizes, axis=1)).all():
            donors = firsts[shuffles(draws, np.array([len(sizes)]))].repeat(sizes, axis=1)
            return measure.prepare(Variables(y.kind, y.values[0][donors]))
        partners = firsts[shuffles(draws, np.unique(sizes, return_counts=True)[1])]
        places = (partners - firsts).repeat(sizes, axis=1) + np.arange(y.n)
        return measure.permute(y, prepared, places)
