"""The dependence between all pairs of columns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, InputError
from covaria.data.memory import available_bytes
from covaria.data.variables import Kind
from covaria.display import Table, name_column
from covaria.executors.jobs import map_job
from covaria.inference.fdr import Procedure
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike
from covaria.messages import Option
from covaria.tasks.batches import ranking_key
from covaria.tasks.measuring import ChosenMeasure, guard_notes
from covaria.tasks.opening import open_table
from covaria.tasks.placement import Device
from covaria.tasks.scoring import rows_needed
from covaria.tasks.significance.choice import IsSerial
from covaria.tasks.significance.resampling import ScoredPairs
from covaria.tasks.significance.testing import Method, Testing, TestOptions, Wanted
from covaria.tasks.tables.results import TableResult, direction_column, pvalue_columns
from covaria.tasks.tables.tiles import Tiling

_BYTES_PER_CELL, _BYTES_WITH_PVALUES = 13, 141


@dataclass(frozen=True, eq=False, repr=False)
class Matrix(TableResult):
    """`values[i, j]` is the dependence of column j on column i; NaN where there is no score."""

    row_names: list[Hashable]
    column_names: list[Hashable]
    values: FloatArray
    n: NDArray[np.int32]
    pvalues: FloatArray | None
    """NaN on the diagonal of one table's matrix: a column against itself is no test."""
    log10_pvalues: FloatArray | None
    qvalues: FloatArray | None
    square: bool
    """Whether rows and columns are those of one table."""
    symmetric: bool
    signed: bool
    evidence: FloatArray | None = None
    """What `table` ranks by, where that is not the score, as for series and covariates."""

    def headline(self) -> str:
        return "{:,} x {:,} matrix of {}".format(*self.values.shape, self.estimator)

    def table(self) -> Table:
        """Each distinct pair that has a score, strongest first."""
        distinct = ~np.isnan(self.values)
        if self.square:
            distinct = (
                np.triu(distinct, 1)
                if self.symmetric
                else distinct & ~np.eye(len(distinct), dtype=np.bool_)
            )
        rows, columns = np.nonzero(distinct)
        scores = self.values[rows, columns]
        if self.evidence is None:
            strength = np.abs(scores) if self.signed else scores
            keys = ranking_key(strength, self.n[rows, columns], self.n.max(initial=1))
        else:
            keys = self.evidence[rows, columns]
        best = np.argsort(-keys, kind="stable")
        cells = rows[best], columns[best]
        pairs = {
            "left": name_column(self.row_names)[cells[0]],
            "right": name_column(self.column_names)[cells[1]],
            "score": scores[best],
        }
        return (
            pairs
            | direction_column(self, cells)
            | pvalue_columns(self, cells)
            | {"n": self.n[cells]}
        )


def matrix(
    X: Any,
    Y: Any = None,
    *,
    measure: MeasureLike | None = None,
    given: Any = None,
    pvalues: Wanted = False,
    min_rows: int | None = None,
    categorical: Iterable[Hashable] | None = None,
    layer: str | None = None,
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
) -> Matrix:
    """The dependence between every two columns of X, or each column of X and each of Y.

    The options are those of `screen`. Q-values count each distinct pair once. A matrix that would
    not fit in memory is refused at once; `top_pairs` needs no room for it.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 101)
    >>> matrix({"x": x, "square": x**2}, measure="xi").values.round(1)
    array([[ 1. ,  0.9],
           [-0.2,  1. ]])
    """
    chosen, running = ChosenMeasure.of(measure).placed((X, Y), n_jobs, progress, device, client)
    options = TestOptions(method, n_resamples, rng, serial, pvalues, fdr)
    with running:
        about = {"given": given, "strata": strata, "clusters": clusters, "time": time}
        question = chosen.applied(open_table(X, Y=Y, categorical=categorical, layer=layer, **about))
        shape = len(question.candidates.names), len((question.targets or question.candidates).names)
        _check_room(shape, bool(pvalues))
        testing = Testing(question, chosen, options, has_target=False)
        pulled_in = testing.question.pulled_in(of_candidates=True) if chosen.is_default else {}
        scorer = testing.scorer(rows_needed(min_rows, question.rows.n, chosen.measure))
        tiling = Tiling(scorer, testing.question)
        left, right = tiling.left, tiling.right
        _check_room(shape, scorer.null is not None)

        arrays = {
            name: np.empty(shape, np.int32 if name == "n" else array.dtype)
            for name, array in scorer.blank((0,)).arrays().items()
        }
        skipped: dict[Hashable, str] = {}
        kinds: frozenset[Kind] = frozenset()
        scored = 0
        for tile in map_job(tiling, tiling.tiles(), "Scoring pairs"):
            skipped |= tile.skipped
            kinds |= tile.kinds
            scored += int(np.count_nonzero(tiling.scored(tile)))
            for name, part in tile.scores.arrays().items():
                _place(arrays[name], part, tile.rows, tile.columns, tiling.mirrored)
        scores = replace(scorer.blank((0,)), **arrays)

        tested = np.zeros(0, np.int64), np.zeros(0, np.int64)
        is_ranked = scores.evidence is not None or scores.chance is not None
        if pvalues or is_ranked:
            everything = slice(0, shape[0]), slice(0, shape[1])
            rows, columns = np.nonzero(tiling.distinct(*everything) & ~np.isnan(scores.values))
            tested = rows, columns
        pairs = ScoredPairs(
            testing.measure, left.source, right.source, *tested, scores.at(tested), kinds
        )
        significance = testing.run(pairs, len(tested[0]))

    def as_matrix(flat: FloatArray) -> FloatArray:
        whole = np.full(shape, np.nan)
        whole[tested] = flat
        if tiling.mirrored:
            whole.T[tested] = flat
        return whole

    return Matrix(
        row_names=left.names,
        column_names=right.names,
        values=scores.values,
        n=arrays["n"],
        evidence=as_matrix(testing.ranking_key(pairs.scores)) if is_ranked else None,
        skipped=skipped,
        layer=layer,
        measure=testing.name,
        estimator=testing.title,
        directions=scores.directions,
        pulled_in=pulled_in,
        **question.rows.names(),
        square=tiling.square,
        symmetric=tiling.mirrored,
        signed=testing.measure.signed,
        **significance.fields(
            as_matrix, guard_notes(pulled_in) + tiling.unscored_notes(scored, skipped)
        ),
    )


def _check_room(shape: tuple[int, int], pvalues: bool) -> None:
    needed = shape[0] * shape[1] * (_BYTES_WITH_PVALUES if pvalues else _BYTES_PER_CELL)
    if needed > 1e8 and needed > (free := available_bytes()):
        raise InputError(
            f"a {shape[0]:,} x {shape[1]:,} matrix needs {needed / 1e9:,.1f} GB of memory, and "
            f"{free / 1e9:,.1f} GB is free; ",
            Option("top_pairs"),
            " finds the strongest pairs without it",
        )


def _place(whole: NDArray[Any], part: Any, rows: slice, columns: slice, mirrored: bool) -> None:
    if mirrored and rows == columns:  # rounding must not make the two halves differ
        part = np.where(np.tri(len(part), dtype=bool), part.T, part)
    elif mirrored:
        whole[columns, rows] = part.T
    whole[rows, columns] = part
