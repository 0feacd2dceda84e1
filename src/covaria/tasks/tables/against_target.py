"""Every column of a table against a target, or several at once, a block of columns at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.data.sources import OneVariable, Source
from covaria.data.stored import Columns
from covaria.data.usable import too_few_rows
from covaria.data.variables import Block, Kind, Variables
from covaria.executors.jobs import Job, executor, map_job
from covaria.measures.protocol import Measure
from covaria.tasks.batches import CheckedBlock, Scores
from covaria.tasks.describing import Explained, explain
from covaria.tasks.scoring import CALL_SECONDS, Scorer
from covaria.tasks.significance.nulls import Null
from covaria.tasks.significance.resampling import ScoredPairs
from covaria.tasks.tables.missingness import GAP_MEASURE, gap_log_pvalues

_WIDTH, _LEAST_BLOCKS, _BLOCK_CELLS = 48, 8, (1 << 18, 1 << 20)
"""A block this wide uses most of each cache line of a row-major table. It is narrower if threads
would otherwise idle, and its cells are bounded to hide Python's overhead and to stay in cache."""
_MOST_SAVED = 8
_FITTED_WIDTH = 144
"""Each block passes over all the covariates' columns, so it pays to have fewer blocks."""


def check_target(target: Variables, measure: Measure[Any], min_rows: int) -> CheckedBlock:
    checked = CheckedBlock(Block.of(target), measure, min_rows)
    if checked.skipped:
        raise InputError(f"the target {checked.skipped[0]}")
    checked.batches[0].is_target = True
    return checked


@dataclass(frozen=True)
class Findings:
    """About some columns, by their place. Until `against` picks one, the arrays have a line for
    each column and an entry in it for each target."""

    scores: Scores
    skipped: dict[int, str]
    pulled_in: dict[int, int]
    gap_log_pvalues: FloatArray
    kinds: frozenset[Kind]
    explained: Explained
    summaries: FloatArray | None = None

    def against(
        self, index: int, scorer: Scorer, source: Source, target: Variables
    ) -> tuple[ScoredPairs, "Findings"]:
        """Narrow them to the target of this index."""
        scores, skipped = self.scores.at(np.s_[:, index]), dict(self.skipped)
        for at in np.flatnonzero(np.isnan(scores.values)).tolist():
            skipped.setdefault(at, _why_unscored(int(scores.n[at]), target.n, scorer.min_rows))
        own = replace(
            self,
            scores=scores,
            skipped=skipped,
            gap_log_pvalues=self.gap_log_pvalues[:, index],
            explained=self.explained.of_target(index),
        )
        positions = np.arange(len(source.names))
        sides = source, OneVariable(target, "target"), positions, np.zeros_like(positions)
        return ScoredPairs(scorer.measure, *sides, scores, self.kinds), own


def score_columns(
    scorer: Scorer, source: Source, target: Variables, gap_null: Null | None = None
) -> tuple[ScoredPairs, Findings]:
    """Against a complete target. Under `gap_null`, each column's gaps are tested too."""
    return score_targets(scorer, source, target, gap_null).against(0, scorer, source, target)


def score_targets(
    scorer: Scorer,
    source: Source,
    target: Variables,
    gap_null: Null | None = None,
    summarise: Callable[[Block], FloatArray] | None = None,
) -> Findings:
    """Read and prepare each block once for a batch of targets, and `summarise` it while at hand."""
    positions = np.arange(len(source.names))
    measure, n = scorer.measure, source.n_rows
    right = check_target(target, measure, scorer.min_rows)
    if scorer.uses_measure:
        _ = right.batches[0].prepared  # once, here, and not by every worker
    compact = measure.takes_sparse(target.kind) and (not scorer.null or scorer.null.takes_sparse)
    cells = source.compact_cells(positions) if compact else np.full(len(positions), n)
    if scorer.null and scorer.null.is_analytic:  # some of its steps are dense
        cells = np.maximum(cells, n // _MOST_SAVED)
    affordable = n * CALL_SECONDS / measure.seconds_per_pair(n, right.kinds)
    affordable /= 1 if measure.takes_sparse(target.kind) else len(target)
    width = _FITTED_WIDTH if scorer.null and scorer.null.holds_fixed else _WIDTH
    wanted = np.clip(min(width * n, cells.sum() / _LEAST_BLOCKS), *_BLOCK_CELLS)
    pieces = _cut(cells, executor().block_cells(min(wanted, affordable)))
    gap_target = None if gap_null is None else check_target(target, GAP_MEASURE, 0)
    job = _ScreenBlock(scorer, source, right, compact, gap_null, gap_target, summarise)
    blocks = list(map_job(job, [positions[piece] for piece in pieces], "Screening"))

    def by_place(each: Iterable[dict[int, Any]]) -> dict[int, Any]:
        found = zip(pieces, each, strict=True)
        return {piece.start + at: value for piece, one in found for at, value in one.items()}

    summaries = [block.summaries for block in blocks if block.summaries is not None]
    return Findings(
        Scores.joined([block.scores for block in blocks]),
        by_place(block.skipped for block in blocks),
        pulled_in=by_place(block.pulled_in for block in blocks),
        gap_log_pvalues=np.concatenate([block.gap_log_pvalues for block in blocks]),
        kinds=right.kinds.union(*(block.kinds for block in blocks)),
        explained=Explained(
            np.concatenate([block.explained.shares for block in blocks]),
            by_place(block.explained.extremes for block in blocks),
        ),
        summaries=np.concatenate(summaries) if summaries else None,
    )


def _cut(cells: IntArray, most: float) -> list[slice]:
    """Runs of columns with about equally many cells, and at least one column, in each."""
    ends = np.cumsum(cells)
    count = int(min(len(cells), np.ceil(ends[-1] / most)))
    stops = np.searchsorted(ends, np.linspace(0, ends[-1], count + 1), side="right")
    return [slice(start, stop) for start, stop in pairwise(stops.tolist()) if start < stop]


def _why_unscored(usable: int, n: int, min_rows: int) -> str:
    if usable < min_rows:
        return too_few_rows(usable, min_rows)
    return "has values only where the target is constant" if usable < n else "has no score (NaN)"


@dataclass(frozen=True)
class _ScreenBlock(Job[IntArray, Findings]):
    scorer: Scorer
    source: Source
    target: CheckedBlock
    compact: bool
    gap_null: Null | None
    gap_target: CheckedBlock | None
    summarise: Callable[[Block], FloatArray] | None

    def reads(self, positions: IntArray) -> list[Columns]:
        return [(self.source, positions)]

    def __call__(self, positions: IntArray) -> Findings:
        read = self.source.read_compact if self.compact else self.source.read
        checked = self.scorer.check(block := read(positions))
        scores = self.scorer.score(checked, self.target)
        gaps = np.full(scores.values.shape, np.nan)
        has_gaps = checked.skipped or not all(batch.complete for batch in checked.batches)
        if has_gaps and self.gap_null and self.gap_target:
            gaps = gap_log_pvalues(block, self.gap_target, self.gap_null)
        found = explain(scores, checked, self.target.batches[0], self.scorer.null)
        about = checked.kinds, found, self.summarise(block) if self.summarise else None
        return Findings(scores, checked.skipped, block.pulled_in, gaps, *about)
