"""The dependence between all pairs of columns."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray
from covaria.data.memory import check_room
from covaria.data.variables import Kind
from covaria.display import Table, name_column
from covaria.executors.jobs import map_job
from covaria.inference.fdr import Procedure
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike
from covaria.messages import Message, Option
from covaria.tasks.asking import Asked, asking
from covaria.tasks.batches import ranking_key
from covaria.tasks.options import Duplicates, Method, Switch, TestOptions
from covaria.tasks.placement import Device
from covaria.tasks.scoring import rows_needed
from covaria.tasks.significance.resampling import ScoredPairs
from covaria.tasks.tables.results import TableResult
from covaria.tasks.tables.tiles import Tiling

_BYTES_PER_CELL, _BYTES_WITH_PVALUES = 13, 168


@dataclass(frozen=True, eq=False, repr=False)
class Matrix(TableResult):
    """`values[i, j]` is the dependence of column j on column i; NaN where there is no score.

    A column against itself is no test, so the diagonal of one table's p-values is NaN.
    """

    row_names: list[Hashable]
    column_names: list[Hashable]
    values: FloatArray
    square: bool
    """Whether rows and columns are those of one table."""
    symmetric: bool
    signed: bool
    chance: FloatArray | None = None
    """What independent columns would score, where that is enough to upset the order."""

    def headline(self) -> str:
        return "{:,} x {:,} matrix of {}".format(*self.values.shape, self.estimator)

    def table(self) -> Table:
        """List each distinct pair that has a score, the strongest first."""
        distinct = ~np.isnan(self.values)
        if self.square:
            distinct = (
                np.triu(distinct, 1)
                if self.symmetric
                else distinct & ~np.eye(len(distinct), dtype=np.bool_)
            )
        rows, columns = np.nonzero(distinct)
        scores = self.values[rows, columns]
        strength = np.abs(scores) if self.signed else scores
        strength = strength if self.chance is None else strength - self.chance[rows, columns]
        keys = ranking_key(strength, self.n[rows, columns], self.n.max(initial=1))
        best = np.argsort(-keys, kind="stable")
        cells = rows[best], columns[best]
        pairs = {
            "left": name_column(self.row_names)[cells[0]],
            "right": name_column(self.column_names)[cells[1]],
            "score": scores[best],
        }
        return pairs | self.figures(cells)


def matrix(
    X: Any,
    Y: Any = None,
    *,
    measure: MeasureLike | None = None,
    given: Any = None,
    pvalues: Switch | None = None,
    min_rows: int | None = None,
    categorical: Iterable[Hashable] | None = None,
    layer: str | None = None,
    fdr: Procedure = "bh",
    method: Method = "auto",
    n_resamples: int | None = None,
    rng: Rng = 0,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    strata: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
    device: Device = None,
    client: Any = None,
) -> Matrix:
    """The dependence between every two columns of X, or each column of X and each of Y.

    The options are those of `screen`, but there are p-values only if `pvalues` or another option
    of the test asks for them. Q-values count each distinct pair once. A matrix that would not fit
    in memory is refused at once; `top_pairs` needs no room for it.

    Returns
    -------
    Matrix
        Its table lists the pairs by their score.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 101)
    >>> matrix({"x": x, "square": x**2}, measure="xi").values.round(1)
    array([[ 1. ,  0.9],
           [-0.2,  1. ]])
    """
    arguments = dict(locals())
    if pvalues is None:
        is_asked = TestOptions.of(arguments, pvalues=True).chosen or serial is True
        arguments["pvalues"] = "auto" if is_asked or not (time is clusters is None) else False
    with asking(arguments) as asked:
        return matrix_of(asked, min_rows, layer)


def matrix_of(asked: Asked, min_rows: int | None, layer: str | None) -> Matrix:
    """Score the pairs of a question that is already open."""
    question = asked.question
    shape = len(question.candidates.names), len((question.targets or question.candidates).names)
    _check_room(shape, bool(asked.options.pvalues))
    testing = asked.testing(has_target=False)
    scorer = testing.scorer(rows_needed(min_rows, question.rows.n, testing.measure))
    tiling = Tiling(scorer, question)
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
    if testing.wanted:
        everything = slice(0, shape[0]), slice(0, shape[1])
        rows, columns = np.nonzero(tiling.distinct(*everything) & ~np.isnan(scores.values))
        tested = rows, columns
    pairs = ScoredPairs(
        testing.measure, left.source, right.source, *tested, scores.at(tested), kinds
    )
    significance = testing.run(pairs, len(tested[0]))
    fields = testing.fields(significance, *tiling.unscored(scored, skipped))

    def as_matrix(flat: NDArray[Any]) -> NDArray[Any]:
        whole = np.full(shape, np.nan if flat.dtype.kind == "f" else False)
        whole[tested] = flat
        if tiling.mirrored:
            whole.T[tested] = flat
        return whole

    return Matrix(
        row_names=left.names,
        column_names=right.names,
        values=scores.values,
        n=arrays["n"],
        chance=scores.chance,
        skipped=skipped,
        layer=layer,
        directions=scores.directions,
        square=tiling.square,
        symmetric=tiling.mirrored,
        signed=testing.measure.signed,
        **fields,
        **significance.fields(as_matrix),
    )


def _check_room(shape: tuple[int, int], pvalues: bool) -> None:
    needed = shape[0] * shape[1] * (_BYTES_WITH_PVALUES if pvalues else _BYTES_PER_CELL)
    way_out = Message(Option("top_pairs"), " finds the strongest pairs without it")
    check_room(needed, f"a {shape[0]:,} x {shape[1]:,} matrix", way_out)


def _place(whole: NDArray[Any], part: Any, rows: slice, columns: slice, mirrored: bool) -> None:
    if mirrored and rows == columns:  # rounding must not make the two halves differ
        part = np.where(np.tri(len(part), dtype=bool), part.T, part)
    elif mirrored:
        whole[columns, rows] = part.T
    whole[rows, columns] = part
