"""Scores every pair of columns between two blocks: the step that all table tasks share.

Complete columns are prepared once. A pair with missing cells is cut down to the rows that both
have, and pairs left with equally many rows are prepared and scored together. So no measure needs
to know about missing cells.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import (
    CONSTANT,
    INFINITE,
    MISSING,
    BoolArray,
    FloatArray,
    InputError,
    IntArray,
    lazy,
    slices,
)
from covaria.data.variables import Block, Kind, Variables
from covaria.executors.jobs import executor
from covaria.executors.threads import parallel_map
from covaria.inference.ties import allow_for_ties
from covaria.measures.protocol import Measure, Pairs

BATCH_CELLS = 1 << 18
"""Cells prepared in one go: enough to hide Python's overhead, few enough to stay in the cache."""
IDENTIFIER_SHARE = 0.95
"""A category with this many levels per row tells the rows apart, and nothing more."""


def refusal(measure: Measure[Any], kind: Kind) -> str:
    return f"is a {kind.value}, which {measure.name} cannot take; dcor and dcor_bc can"


def rows_needed(min_rows: int | None, n_rows: int, measure: Measure[Any]) -> int:
    """The fewest usable rows that earn a score: by default 30 or half the table, if less."""
    if n_rows < measure.least_rows:
        raise InputError(f"{measure.title} needs at least {measure.least_rows} rows, not {n_rows}")
    if min_rows is not None and not 0 <= min_rows <= n_rows:
        raise InputError(f"min_rows must lie between 0 and the {n_rows:,} rows, not {min_rows}")
    return max(measure.least_rows, min(30, (n_rows + 1) // 2) if min_rows is None else min_rows)


def too_few_rows(usable: int, needed: int) -> str:
    return f"has too few rows: {usable} usable, {needed} needed"


def reasons_to_skip(variables: Variables, flags: IntArray, min_rows: int) -> dict[int, str]:
    """Why some of these variables are of no use to any task, by index."""
    reasons = {}
    suspects = np.arange(len(flags)) if variables.kind is Kind.CATEGORY else np.flatnonzero(flags)
    usable_rows = variables.select(suspects).usable_rows()
    for index, usable in zip(suspects.tolist(), usable_rows.tolist(), strict=True):
        if flags[index] & INFINITE:
            reasons[index] = "holds an infinity"
        elif usable < min_rows:
            reasons[index] = too_few_rows(usable, min_rows)
        elif flags[index] & CONSTANT:
            reasons[index] = "is constant"
        elif variables.kind is Kind.CATEGORY:
            codes = variables.values[index]
            levels = np.count_nonzero(np.bincount(codes[codes == codes].astype(np.int64)))
            if levels >= IDENTIFIER_SHARE * usable:
                reasons[index] = f"is an identifier: {levels:,} different values on {usable:,} rows"
    return reasons


@dataclass
class Batch:
    """Usable columns of one kind that are all complete, or all incomplete."""

    measure: Measure[Any]
    places: IntArray
    variables: Variables
    complete: bool

    @lazy
    def prepared(self) -> Any:
        return self.measure.prepare(self.variables)

    @lazy
    def present(self) -> BoolArray:
        return self.variables.present()


class CheckedBlock:
    """A block, sorted into batches that a measure can take and columns to skip."""

    def __init__(self, block: Block, measure: Measure[Any], min_rows: int) -> None:
        self.width = block.width
        self.skipped = dict(block.skipped)
        self.batches: list[Batch] = []
        for places, variables in block.parts:
            flags = variables.validity_flags()
            reasons = reasons_to_skip(variables, flags, min_rows)
            if not measure.takes(variables.kind):
                reasons = (
                    dict.fromkeys(range(len(places)), refusal(measure, variables.kind)) | reasons
                )
            self.skipped |= {int(places[index]): reason for index, reason in reasons.items()}
            usable = np.ones(len(places), np.bool_)
            usable[list(reasons)] = False
            for complete in (True, False):
                chosen = usable & ((flags & MISSING == 0) == complete)
                if chosen.any():
                    subset = variables if chosen.all() else variables.select(chosen)
                    self.batches.append(Batch(measure, places[chosen], subset, complete))

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(batch.variables.kind for batch in self.batches)


@dataclass(frozen=True)
class Scores:
    """Arrays with a row for each left column and a column for each right one."""

    values: FloatArray
    """NaN where there is no score."""
    n: IntArray
    log_pvalues: FloatArray | None
    """Analytic ones; NaN where there is none."""


@dataclass(frozen=True)
class Scorer:
    measure: Measure[Any]
    min_rows: int
    analytic: bool = False
    """Whether to work out analytic p-values too."""

    def check(self, block: Block) -> CheckedBlock:
        return CheckedBlock(block, self.measure, self.min_rows)

    def score(self, left: CheckedBlock, right: CheckedBlock) -> Scores:
        shape = left.width, right.width
        log_pvalues = np.full(shape, np.nan) if self.analytic else None
        scores = Scores(np.full(shape, np.nan), np.zeros(shape, np.int64), log_pvalues)
        for xs in left.batches:
            for ys in right.batches:
                if xs.complete and ys.complete:
                    pairs = Pairs(len(xs.places), len(ys.places))
                    cells = np.s_[:, :] if pairs.shape == shape else np.ix_(xs.places, ys.places)
                    self._fill(scores, cells, xs, ys, pairs)
                else:
                    self._score_incomplete(scores, xs, ys)
        return scores

    def _fill(self, scores: Scores, cells: Any, xs: Batch, ys: Batch, pairs: Pairs) -> None:
        scores.values[cells] = values = self.measure.score(xs.prepared, ys.prepared, pairs)
        scores.n[cells] = xs.variables.n
        if scores.log_pvalues is not None:
            fitted = self.measure.log_pvalues(xs.prepared, ys.prepared, pairs, values)
            scores.log_pvalues[cells] = allow_for_ties(fitted, xs.variables, ys.variables)

    def _score_incomplete(self, scores: Scores, xs: Batch, ys: Batch) -> None:
        shared = np.column_stack([(xs.present & rows).sum(axis=1) for rows in ys.present])
        scores.n[np.ix_(xs.places, ys.places)] = shared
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
                cut_x = Batch(self.measure, xs.places[left[kept]], x.select(kept), complete=True)
                cut_y = Batch(self.measure, ys.places[right[kept]], y.select(kept), complete=True)
                cells = cut_x.places, cut_y.places
                self._fill(scores, cells, cut_x, cut_y, Pairs(len(cut_x.places)))

        parallel_map(score_group, groups)
