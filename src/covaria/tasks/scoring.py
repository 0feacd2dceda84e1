"""Scores every pair of columns between two blocks: the step that all table tasks share.

Complete columns are prepared once. A pair with missing cells is cut down to the rows that both
have, and pairs left with equally many rows are prepared and scored together. So no measure needs
to know about missing cells, though distance correlation has a quicker way: see `tasks.masking`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import (
    InputError,
    IntArray,
    slices,
)
from covaria.checks import check_count
from covaria.data.usable import BATCH_CELLS
from covaria.data.variables import Block, Kind, Variables
from covaria.executors.jobs import executor
from covaria.executors.threads import parallel_map
from covaria.inference.shapes import with_shapes
from covaria.inference.ties import allow_for_ties
from covaria.kernels.cpu.missing import count_shared
from covaria.measures.protocol import Measure, Pairs
from covaria.tasks.batches import Batch, CheckedBlock, Scores
from covaria.tasks.describing import describe
from covaria.tasks.masking import can_mask, least_rows_to_mask, score_masked
from covaria.tasks.shapes import is_estimated, score_and_test
from covaria.tasks.significance.nulls import Null

CALL_SECONDS = 0.1
"""Work is cut into pieces of about this cost, so that progress shows and Ctrl-C is prompt."""
_THREADED_ROWS = 30_000
"""Below this, starting threads costs more than preparing two variables side by side saves."""


def prepare_both(measure: Measure[Any], x: Variables, y: Variables) -> list[Any]:
    if x.n < _THREADED_ROWS:
        return [measure.prepare(x), measure.prepare(y)]
    return parallel_map(measure.prepare, [x, y])


def rows_needed(min_rows: int | None, n_rows: int, measure: Measure[Any]) -> int:
    """The fewest usable rows that earn a score: by default 30 or half the table, if less."""
    if n_rows < measure.least_rows:
        raise InputError(f"{measure.title} needs at least {measure.least_rows} rows, not {n_rows}")
    check_count("min_rows", min_rows, 0, n_rows)
    return max(measure.least_rows, min(30, (n_rows + 1) // 2) if min_rows is None else min_rows)


@dataclass(frozen=True)
class Scorer:
    measure: Measure[Any]
    min_rows: int
    null: Null | None = None
    """The null under which to work out analytic p-values too, if any."""
    describes: bool = False
    """Whether to work out directions too."""

    def check(self, block: Block) -> CheckedBlock:
        if self.null is not None and self.null.is_analytic:
            block = block.in_small_parts(BATCH_CELLS // 8)
        is_plain = self.null is not None and not self.null.plain.is_analytic
        return CheckedBlock(block, self.measure, self.min_rows, is_plain and can_mask(self.measure))

    def score(self, left: CheckedBlock, right: CheckedBlock) -> Scores:
        of_classes = right.kinds == {Kind.CATEGORY} and right.batches[0].is_target
        scores = self.blank((left.width, right.width), of_classes)
        for xs in left.batches:
            for ys in right.batches:
                self._score_batches(scores, xs, ys, Pairs(len(xs.places), len(ys.places)))
        for block in (left, right):
            for batch in filter(lambda batch: batch.skipped, block.batches):
                block.skipped = block.skipped | batch.skipped
        return scores

    def score_pair(self, x: Variables, y: Variables) -> tuple[Scores, str | None]:
        """`score`, for one pair of complete variables; and why x was of no use, if so."""
        scores, first = self.blank((1, 1)), np.zeros(1, np.int64)
        xs, ys = Batch(self.measure, first, x, True), Batch(self.measure, first, y, True, True)
        if self.uses_measure and not is_estimated(self.measure, {x.kind, y.kind}, x.n):
            xs.prepared, ys.prepared = prepare_both(self.measure, x, y)
        self._score_batches(scores, xs, ys, Pairs(1))
        return scores.at(0), xs.skipped.get(0)

    @property
    def uses_measure(self) -> bool:
        return self.null is None or not self.null.gives_scores

    @property
    def is_plain_test(self) -> bool:
        """Whether the measure's own p-values are wanted, and hold."""
        return self.null is not None and self.null.is_exchangeable

    def blank(self, shape: tuple[int, ...], of_classes: bool = False) -> Scores:
        def filled(is_needed: object, value: Any, dtype: type = np.float64) -> Any:
            return np.full(shape, value, dtype) if is_needed else None

        is_structured = self.null and self.null is not self.null.plain
        return Scores(
            values=np.full(shape, np.nan),
            n=np.zeros(shape, np.int64),
            log_pvalues=filled(self.null, np.nan),
            is_structured=filled(is_structured, False, np.bool_),
            is_unsettled=filled(is_structured, False, np.bool_),
            other=filled(is_structured, np.nan),
            chance=filled(self.measure.has_chance_scores, 0.0),
            directions=filled(self.describes, 0, np.int8),
            highest=filled(self.describes and of_classes, -1, np.int64),
        )

    def _score_batches(self, scores: Scores, xs: Batch, ys: Batch, pairs: Pairs) -> None:
        cells = scores.cells(xs, ys)
        if self.uses_measure and xs.complete and ys.complete:
            self._fill(scores, cells, xs, ys, pairs)
        elif self.uses_measure:
            self._score_incomplete(scores, xs, ys)
        if self.null is not None:
            self.null.test(xs, ys, scores)
        if self.null is None or not self.null.holds_fixed:  # such a null describes its residuals
            describe(scores, xs, ys)
        if not self.uses_measure:
            scores.values[cells] += np.where(scores.n[cells] < self.min_rows, np.nan, 0.0)

    def _fill(self, scores: Scores, cells: Any, xs: Batch, ys: Batch, pairs: Pairs) -> None:
        measure, scores.n[cells] = xs.measure, xs.variables.n
        if measure.weighs_shapes:
            values, fitted, evidence = score_and_test(xs, ys, pairs, self.is_plain_test)
        else:
            values = measure.score(xs.prepared, ys.prepared, pairs)
        scores.values[cells] = values
        if scores.chance is not None:
            chance = measure.chance_scores(xs.prepared, ys.prepared, pairs)
            scores.chance[cells] = 0.0 if chance is None else chance
        if scores.log_pvalues is not None and self.is_plain_test:
            if measure.weighs_shapes:
                fitted = with_shapes(fitted, evidence)
            else:
                fitted = measure.log_pvalues(xs.prepared, ys.prepared, pairs, values)
            order = xs.order if measure.weighs_shapes else None  # a GPU would have to send it
            scores.log_pvalues[cells] = allow_for_ties(fitted, xs.variables, ys.variables, order)

    def _score_incomplete(self, scores: Scores, xs: Batch, ys: Batch) -> None:
        shared = np.empty((len(xs.places), len(ys.places)), np.int64)
        count_shared(xs.present, ys.present, shared)
        scores.n[np.ix_(xs.places, ys.places)] = shared
        least = max(self.min_rows, least_rows_to_mask(xs, ys))
        if (masked := shared >= least).any():
            score_masked(scores, xs, ys, np.where(masked, shared, 0), self.is_plain_test)
        if not (shared := np.where(masked, 0, shared)).any():
            return
        by_count = np.argsort(shared, axis=None, kind="stable")
        counts, starts = np.unique(shared.ravel()[by_count], return_index=True)
        groups = [
            group[piece]
            for count, group in zip(counts, np.split(by_count, starts[1:]), strict=True)
            if count >= self.min_rows
            for piece in slices(len(group), BATCH_CELLS * executor().scale // xs.variables.n)
        ]

        def score_group(group: IntArray) -> None:
            left, right = np.divmod(group, len(ys.places))
            rows = xs.present[left] & ys.present[right]
            x, y = xs.variables.cut(left, rows), ys.variables.cut(right, rows)
            varying = (x.validity_flags() | y.validity_flags()) == 0
            if varying.any():
                kept = slice(None) if varying.all() else varying
                measure = self.measure.on_rows(rows[kept])
                cut_x = Batch(measure, xs.places[left[kept]], x.select(kept), complete=True)
                cut_y = Batch(measure, ys.places[right[kept]], y.select(kept), complete=True)
                cells = cut_x.places, cut_y.places
                self._fill(scores, cells, cut_x, cut_y, Pairs(len(cut_x.places)))

        parallel_map(score_group, groups)
