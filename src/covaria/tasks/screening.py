"""Rank every column of a table by its dependence on a target."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.data.inputs import as_source, as_variable, check_same_rows
from covaria.data.names import find_columns
from covaria.data.variables import Block
from covaria.executors.threads import running, slices, stream
from covaria.measures.catalogue import MeasureLike, resolve
from covaria.tasks.results import Result, Table, name_column, skip_remarks
from covaria.tasks.scoring import (
    BATCH_CELLS,
    Scorer,
    Scores,
    rows_needed,
)


@dataclass(frozen=True, eq=False, repr=False)
class Screening(Result):
    """Arrays are in the order of X's columns, with NaN where a column was skipped."""

    names: list[Hashable]
    scores: FloatArray
    n: IntArray
    ranking: IntArray
    skipped: dict[Hashable, str]
    measure: str
    estimator: str

    def top(self, k: int) -> list[Hashable]:
        return [self.names[position] for position in self.ranking[:k]]

    def headline(self) -> str:
        return f"{len(self.ranking):,} columns ranked by {self.estimator}"

    def table(self) -> Table:
        order = self.ranking
        return {
            "column": name_column(self.names)[order],
            "score": self.scores[order],
            "n": self.n[order],
        }

    def remarks(self) -> list[str]:
        return skip_remarks(self.skipped)

    def details(self) -> dict[str, Any]:
        return {"measure": self.measure, "skipped": {str(k): v for k, v in self.skipped.items()}}


def screen(
    X: Any,
    y: Any,
    *,
    measure: MeasureLike = "dcor_bc",
    pvalues: bool = False,
    min_rows: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Screening:
    measure = resolve(measure)
    source = as_source(X)
    positions = np.arange(len(source.names))
    if isinstance(y, str | int):
        at = find_columns(source.names, y)
        target, positions = source.variable(at), np.setdiff1d(positions, at)
    else:
        target = as_variable(y, "y")
        check_same_rows(X=(X, source.n_rows), y=(y, target.n))
    scorer = Scorer(measure, rows_needed(min_rows, source.n_rows, measure))
    right = scorer.check(Block.of(target))
    if right.skipped:
        raise InputError(f"the target {right.skipped[0]}")

    def work(piece: slice) -> tuple[Scores, dict[int, str]]:
        left = scorer.check(source.read(positions[piece]))
        return scorer.score(left, right), {piece.start + k: v for k, v in left.skipped.items()}

    with running(n_jobs, progress):
        parts = list(
            stream(work, slices(len(positions), max(1, BATCH_CELLS // source.n_rows)), "Screening")
        )
    scores = np.concatenate([part.values[:, 0] for part, _ in parts])
    n = np.concatenate([part.n[:, 0] for part, _ in parts])
    names = [source.names[position] for position in positions.tolist()]
    skipped = {names[k]: v for _, part in parts for k, v in part.items()}
    ranking = np.argsort(-measure.strength(scores), kind="stable")[: np.isfinite(scores).sum()]
    return Screening(names, scores, n, ranking, skipped, measure.name, measure.title)
