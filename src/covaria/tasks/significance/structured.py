"""The null for rows that depend on each other, whatever their structure."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from covaria.basics import IntArray, lazy
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Variables
from covaria.executors.threads import begin_work
from covaria.inference.subjects import SubjectTest
from covaria.measures.protocol import Measure
from covaria.structure import Series, Structure
from covaria.structure.independent import ProductTest, Shown
from covaria.tasks.batches import Batch, Scores
from covaria.tasks.significance.conditional import Conditional
from covaria.tasks.significance.nulls import Null


@dataclass(frozen=True)
class Structured(Null):
    """It changes the p-values of the pairs that the structure chooses, and never a score."""

    otherwise: Null
    """The null of the same question on independent rows."""
    structure: Structure

    @property
    def is_exchangeable(self) -> bool:
        return self.otherwise.is_exchangeable

    @property
    def is_analytic(self) -> bool:
        return True

    @property
    def gives_scores(self) -> bool:
        return self.otherwise.gives_scores

    @property
    def takes_sparse(self) -> bool:
        return not self.holds_fixed and isinstance(self._test, SubjectTest) and self._test.is_large

    @property
    def resamples(self) -> str | None:
        """Whole subjects cannot move between strata, but each stratum's series can turn."""
        is_bound = self.otherwise.is_analytic and self.structure.subjects is not None
        if self.otherwise.resamples is None or is_bound:
            return None
        return self.structure.resamples + " within strata" * (self.rows.strata is not None)

    @property
    def plain(self) -> Null:
        return self.otherwise

    def on_rows(self, rows: IntArray) -> Self:
        parts = self.rows.take(rows), self.otherwise.on_rows(rows), self.structure.take(rows)
        return type(self)(*parts)

    def for_target(self, target: Variables) -> Self:
        return replace(self, otherwise=self.otherwise.for_target(target))

    def signs(self, batch: Batch) -> Any:
        def find() -> Any:
            classes = self.rows.classes if batch.is_target else None
            features, is_adjusted = self.otherwise.features(batch), bool(self.rows.held_fixed)
            return self.structure.signs(Shown(batch.variables, features, is_adjusted, classes))

        return batch.derived("signs", find) if self.structure.judges_pairs else None

    def test(self, xs: Batch, ys: Batch, scores: Scores) -> None:
        begin_work()
        self.otherwise.test(xs, ys, scores)
        assert scores.log_pvalues is not None and scores.other is not None
        assert scores.is_structured is not None and scores.is_unsettled is not None
        cells = np.ix_(xs.places, ys.places)
        plain, scored = scores.log_pvalues[cells], ~np.isnan(scores.values[cells])
        readings = self.structure.readings(self.signs(xs), self.signs(ys))
        applies, is_unsettled = (scored & one for one in readings)
        own = np.full(plain.shape, np.nan)
        if len(wanted := np.flatnonzero((applies | is_unsettled).any(axis=1))):
            is_whole = len(wanted) == len(own) or len(ys.places) > 1 or self.takes_sparse
            if is_whole:
                x = self._prepared(xs)
            else:
                x = self._test.prepare(xs.features.select(wanted), xs.variables.select(wanted))
            own[np.s_[:] if is_whole else wanted] = self._test.log_pvalues(x, self._prepared(ys))
        applies, is_unsettled = applies & ~np.isnan(own), is_unsettled & ~np.isnan(own)
        scores.log_pvalues[cells] = np.where(applies, own, plain)
        has_other = applies & self.structure.judges_pairs
        scores.other[cells] = np.where(is_unsettled, own, np.where(has_other, plain, np.nan))
        scores.is_structured[cells], scores.is_unsettled[cells] = applies, is_unsettled

    @lazy
    def _test(self) -> ProductTest:
        return self.structure.test(self.rows.held_fixed)

    def _prepared(self, batch: Batch) -> Any:
        if isinstance(x := batch.variables, SparseVariables):
            assert isinstance(self._test, SubjectTest)
            return self._test.prepare_sparse(x)
        other, is_censored = self.otherwise, batch.is_target and self.rows.events is not None
        times = other.censored_features if is_censored and isinstance(other, Conditional) else None
        parts = (times, None) if times else (batch.features, batch.variables)
        return batch.derived("structured", lambda: self._test.prepare(*parts))

    @lazy
    def _resampled(self) -> Structure:
        """Strata are separate series, which turn on their own."""
        strata, structure = self.rows.strata, self.structure
        if strata is None or not isinstance(structure, Series):
            return structure
        return replace(structure, timeline=replace(structure.timeline, segments=strata))

    def available(self, wanted: int) -> int:
        return self._resampled.available(wanted)

    def compared(self, variables: Variables) -> Variables:
        return self.otherwise.compared(variables)

    def arrange(self, xs: Variables, y: Variables) -> tuple[Variables, Variables]:
        order = self._resampled.order
        return xs.take_rows(order), y.take_rows(order)

    def resample(
        self, measure: Measure[Any], y: Variables, prepared: Any, seed: int, resamples: range
    ) -> Any:
        donors = self._resampled.donors(y, seed, resamples)
        if np.bincount(donors[0]).max() == 1:  # a permutation serves as well as its inverse
            return measure.permute(y, prepared, donors)
        return measure.prepare(Variables(y.kind, y.values[0][donors]))
