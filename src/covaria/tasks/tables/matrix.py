"""The dependence between all pairs of columns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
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
from covaria.measures.catalogue import MeasureLike, resolve
from covaria.messages import Option
from covaria.tasks.opening import open_table
from covaria.tasks.placement import Device, place
from covaria.tasks.scoring import rows_needed
from covaria.tasks.significance.resampling import ScoredPairs
from covaria.tasks.significance.testing import Method, Significance, Testing, Wanted
from covaria.tasks.tables.results import TableResult, pvalue_columns
from covaria.tasks.tables.tiles import Tiling

_BYTES_PER_CELL, _BYTES_WITH_PVALUES = 12, 140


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
        best = np.argsort(-(np.abs(scores) if self.signed else scores), kind="stable")
        cells = rows[best], columns[best]
        pairs = {
            "left": name_column(self.row_names)[cells[0]],
            "right": name_column(self.column_names)[cells[1]],
            "score": scores[best],
        }
        return pairs | pvalue_columns(self, cells) | {"n": self.n[cells]}


def matrix(
    X: Any,
    Y: Any = None,
    *,
    measure: MeasureLike = "dcor_bc",
    pvalues: Wanted = False,
    min_rows: int | None = None,
    categorical: Iterable[Hashable] | None = None,
    fdr: Procedure = "bh",
    method: Method = "auto",
    n_resamples: int | None = None,
    rng: Rng = 0,
    serial: bool = False,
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
    measure, running = place(resolve(measure), (X, Y), n_jobs, progress, device, client)
    with running:
        question = open_table(X, Y=Y, categorical=categorical, strata=strata)
        testing = Testing(question, measure, method, n_resamples, rng, serial, pvalues, fdr)
        scorer = testing.scorer(rows_needed(min_rows, question.rows.n, measure))
        tiling = Tiling(scorer, question)
        left, right = tiling.left, tiling.right
        shape = len(left.names), len(right.names)
        _check_room(shape, bool(pvalues))

        values, n = np.empty(shape), np.empty(shape, np.int32)
        analytic = np.empty(shape) if scorer.null else None
        skipped: dict[Hashable, str] = {}
        kinds: frozenset[Kind] = frozenset()
        scored = 0
        for tile in map_job(tiling, tiling.tiles(), "Scoring pairs"):
            skipped |= tile.skipped
            kinds |= tile.kinds
            scored += int(np.count_nonzero(tiling.scored(tile)))
            where = tile.rows, tile.columns, tiling.mirrored
            _place(values, tile.scores.values, *where)
            _place(n, tile.scores.n, *where)
            if analytic is not None:
                _place(analytic, tile.scores.log_pvalues, *where)

        significance, tested = Significance(), None
        if pvalues:
            everything = slice(0, shape[0]), slice(0, shape[1])
            rows, columns = tested = np.nonzero(tiling.distinct(*everything) & ~np.isnan(values))
            pairs = ScoredPairs(
                measure,
                left.source,
                right.source,
                left=rows,
                right=columns,
                scores=values[tested],
                n=n[tested].astype(np.int64),
                analytic=None if analytic is None else analytic[tested],
                kinds=kinds,
            )
            significance = testing.run(pairs, len(rows))

    def as_matrix(flat: FloatArray) -> FloatArray:
        whole = np.full(shape, np.nan)
        whole[tested] = flat
        if tiling.mirrored:
            whole.T[tested] = flat
        return whole

    return Matrix(
        row_names=left.names,
        column_names=right.names,
        values=values,
        n=n,
        skipped=skipped,
        measure=measure.name,
        estimator=measure.title,
        square=tiling.square,
        symmetric=tiling.mirrored,
        signed=measure.signed,
        **significance.fields(as_matrix, tiling.unscored_notes(scored, skipped)),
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
