"""Rank every column of a table by its dependence on a target."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_count
from covaria.data.sources import OneVariable, Source
from covaria.data.stored import Columns
from covaria.data.usable import too_few_rows
from covaria.data.variables import Block, Kind, Variables, join
from covaria.display import Table, name_column
from covaria.executors.jobs import Job, executor, map_job
from covaria.inference.fdr import Procedure
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike
from covaria.measures.protocol import Measure
from covaria.tasks.batches import CheckedBlock, Scores
from covaria.tasks.measuring import ChosenMeasure
from covaria.tasks.opening import open_table
from covaria.tasks.placement import Device
from covaria.tasks.scoring import CALL_SECONDS, Scorer, rows_needed
from covaria.tasks.significance.choice import IsSerial
from covaria.tasks.significance.resampling import ScoredPairs
from covaria.tasks.significance.testing import Method, Testing, TestOptions, Wanted
from covaria.tasks.tables.iterative import iterate
from covaria.tasks.tables.results import TableResult, pvalue_columns
from covaria.text import counted

_WIDTH, _LEAST_BLOCKS, _BLOCK_CELLS = 48, 8, (1 << 17, 1 << 20)
"""A block this wide uses most of each cache line of a row-major table. It is narrower if threads
would otherwise idle, and its cells are bounded to hide Python's overhead and to stay in cache."""


@dataclass(frozen=True, eq=False, repr=False)
class Screening(TableResult):
    """The arrays follow the order of X's columns, with NaN where a column was skipped."""

    names: list[Hashable]
    scores: FloatArray
    n: IntArray
    """The rows that each score used."""
    pvalues: FloatArray | None
    log10_pvalues: FloatArray | None
    qvalues: FloatArray | None
    ranking: IntArray
    """Positions in `names`, best first, without the skipped columns."""
    residual_scores: FloatArray | None
    """If iterative: the score of what was left of each column; NaN if nothing was."""
    target: list[Hashable]
    """The columns of X that made the target, if it was given by name."""
    n_rows: int
    """The rows that have a target."""

    def top(self, k: int | None = None) -> list[Hashable]:
        """The names of the k best columns. The default is the usual model size, n / log n."""
        check_count("k", k, 0)
        best = self.ranking[: model_size(self.n_rows) if k is None else k]
        return [self.names[position] for position in best.tolist()]

    def headline(self) -> str:
        how = "" if self.residual_scores is None else "iteratively "
        return f"{counted(len(self.ranking), 'column')} ranked {how}by {self.estimator}"

    def table(self) -> Table:
        best = self.ranking
        scores = {"column": name_column(self.names)[best], "score": self.scores[best]}
        if self.residual_scores is not None:
            scores["residual"] = self.residual_scores[best]
        return scores | pvalue_columns(self, best) | {"n": self.n[best]}


def model_size(n: int) -> int:
    """Fan and Lv's number of columns to keep."""
    return int(n / np.log(max(n, 3)))


def screen(
    X: Any,
    y: Any,
    *,
    measure: MeasureLike | None = None,
    pvalues: Wanted = "auto",
    min_rows: int | None = None,
    categorical: Iterable[Hashable] | None = None,
    groups: Mapping[Hashable, Any] | None = None,
    given: Any = None,
    event: Any = None,
    iterative: bool = False,
    fdr: Procedure = "bh",
    method: Method = "auto",
    n_resamples: int | None = None,
    rng: Rng = 0,
    serial: IsSerial = "auto",
    time: Any = None,
    clusters: Any = None,
    strata: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    device: Device = None,
    client: Any = None,
) -> Screening:
    """Rank the columns of X by their dependence on y.

    Missing cells are left out pair by pair. A column that is constant, holds an infinity, has too
    few rows or is an identifier is skipped, and `.skipped` says why.

    Parameters
    ----------
    X : array, frame, SciPy sparse matrix, Dask array or `scan` of a file
        One row per sample. Text columns are categories.
    y : name, list of names, or data
        The target: a number, a category or a vector. Columns named here are not ranked.
    measure : str, Measure or callable, optional
        As in `independence_test`. A directed measure means column -> target. With `given`,
        "partial_dcor" ranks by partial distance correlation, which has no p-values.
    n_jobs, progress, device
        As in `dependence`.
    pvalues : {"auto", True, False}
        "auto" gives analytic p-values where they exist, permutes where that is cheap, and
        otherwise leaves a note. True permutes wherever it must.
    min_rows : int, optional
        The fewest usable rows that earn a score: by default 30 or half the table, if less.
    categorical : names, optional
        Numeric columns, the target among them, whose values are the codes of categories.
    groups : mapping, optional
        A name for each list of columns that is to be ranked as one vector.
    given : name, list of names, or data, optional
        Covariates. Each column is scored and tested for what it says about y beyond them.
    event : name or data, optional
        y is a time that may be censored: this is 1 where the event was seen, and 0 elsewhere.
    iterative : bool
        Rank each column by what the better ones leave of it, by least squares. That passes over
        copies, and finds columns that matter only jointly. Scores and p-values stay marginal.
    fdr : {"bh", "by"}
        Benjamini-Hochberg, or Benjamini-Yekutieli, which holds under any dependence.
    n_resamples : int, optional
        The most resamples for one column. By default the leading columns get as many as their
        q-values need. Columns that are plainly not significant stop early.
    method, rng, serial, time, clusters, strata
        As in `independence_test`. The last three may name columns, which are then not ranked.
    client : dask.distributed.Client or address, optional
        A cluster to run on, with the same results. Workers read a `scan` or a Dask array
        themselves; a table in memory is sent to them in pieces.

    Examples
    --------
    >>> x = np.random.default_rng(0).uniform(-1, 1, (300, 50))
    >>> result = screen(x, x[:, 7] ** 2)
    >>> result.top(1), int((result.qvalues < 0.01).sum())
    ([7], 1)
    """
    chosen, running = ChosenMeasure.of(measure).placed((X, y), n_jobs, progress, device, client)
    options = TestOptions(method, n_resamples, rng, serial, pvalues, fdr)
    with running:
        about = {"given": given, "strata": strata, "clusters": clusters, "time": time}
        question = open_table(X, y, categorical=categorical, groups=groups, event=event, **about)
        min_rows = rows_needed(min_rows, question.rows.n, chosen.measure)
        check_target(question.y, chosen.measure, min_rows)
        question = question.where(question.y.present()[0])
        testing = Testing(question, chosen, options, has_target=True)
        question, scorer = testing.question, testing.scorer(min_rows)
        source, target = question.candidates, question.y
        positions = np.arange(len(source.names))

        pairs, reasons = score_columns(scorer, source, positions, target)
        significance = testing.run(pairs, len(positions) - len(reasons))
        ranking = np.argsort(-testing.ranking_key(pairs.scores), kind="stable")
        ranking, residual_scores = ranking[: len(positions) - len(reasons)], None
        if iterative:
            plain, covariates = replace(scorer, null=None), question.rows.covariates
            ranking, residual_scores = iterate(
                source,
                positions,
                pairs.scores.values,
                model_size(target.n),
                given=join(list(covariates.values())) if covariates else None,
                score=lambda left, at: score_columns(plain, left, at, target)[0].scores.values,
                strength=testing.measure.strength,
            )
    names = list(source.names)
    return Screening(
        names=names,
        scores=pairs.scores.values,
        n=pairs.scores.n,
        ranking=ranking,
        residual_scores=residual_scores,
        skipped={names[at]: reasons[at] for at in sorted(reasons)},
        measure=testing.name,
        estimator=testing.title,
        given=tuple(question.rows.covariates or ()),
        target=list(question.target_names),
        n_rows=target.n,
        **significance.fields(),
    )


def check_target(target: Variables, measure: Measure[Any], min_rows: int) -> CheckedBlock:
    checked = CheckedBlock(Block.of(target), measure, min_rows)
    if checked.skipped:
        raise InputError(f"the target {checked.skipped[0]}")
    return checked


def score_columns(
    scorer: Scorer, source: Source, positions: IntArray, target: Variables
) -> tuple[ScoredPairs, dict[int, str]]:
    """Score some columns against a complete target; also say, by place, why any was skipped."""
    measure, n = scorer.measure, source.n_rows
    right = check_target(target, measure, scorer.min_rows)
    right.batches[0].is_target = True
    if scorer.uses_measure:
        _ = right.batches[0].prepared  # once, here, and not by every worker
    compact = measure.takes_sparse(target.kind) and not (scorer.null and scorer.null.is_analytic)
    cells = source.compact_cells(positions) if compact else np.full(len(positions), n)
    affordable = n * CALL_SECONDS / measure.seconds_per_pair(n, right.kinds)
    wanted = np.clip(min(_WIDTH * n, cells.sum() / _LEAST_BLOCKS), *_BLOCK_CELLS)
    pieces = _cut(cells, executor().block_cells(min(wanted, affordable)))
    job = _ScreenBlock(scorer, source, right, compact)
    blocks = list(map_job(job, [positions[piece] for piece in pieces], "Screening"))

    pairs = ScoredPairs(
        measure,
        source,
        OneVariable(target, "target"),
        left=positions,
        right=np.zeros_like(positions),
        scores=Scores.joined([scores for scores, _, _ in blocks]).at(np.s_[:, 0]),
        kinds=right.kinds.union(*(kinds for _, _, kinds in blocks)),
    )
    reasons = {
        piece.start + at: reason
        for piece, (_, skipped, _) in zip(pieces, blocks, strict=True)
        for at, reason in skipped.items()
    }
    for at in np.flatnonzero(np.isnan(pairs.scores.values)).tolist():
        reasons.setdefault(at, _why_unscored(int(pairs.scores.n[at]), n, scorer.min_rows))
    return pairs, reasons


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


_BlockFindings = tuple[Scores, dict[int, str], frozenset[Kind]]
"""The scores of a block, its skipped columns and the kinds of variable met."""


@dataclass(frozen=True)
class _ScreenBlock(Job[IntArray, _BlockFindings]):
    scorer: Scorer
    source: Source
    target: CheckedBlock
    compact: bool

    def reads(self, positions: IntArray) -> list[Columns]:
        return [(self.source, positions)]

    def __call__(self, positions: IntArray) -> _BlockFindings:
        read = self.source.read_compact if self.compact else self.source.read
        block = self.scorer.check(read(positions))
        return self.scorer.score(block, self.target), block.skipped, block.kinds
