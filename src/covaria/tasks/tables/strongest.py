"""The strongest pairs of columns, found without ever holding the matrix."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import FloatArray, InputError
from covaria.checks import check_count, check_range
from covaria.data.stored import Columns
from covaria.data.variables import Kind
from covaria.display import Table, name_column
from covaria.executors.jobs import Job, map_job
from covaria.inference.fdr import Procedure
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike
from covaria.messages import Option
from covaria.tasks.asking import asking
from covaria.tasks.batches import Scores, ranking_key
from covaria.tasks.options import Duplicates, Method, Switch
from covaria.tasks.placement import Device
from covaria.tasks.scoring import rows_needed
from covaria.tasks.significance.resampling import ScoredPairs
from covaria.tasks.tables.pruning import Pruner, Scout, pruning_width
from covaria.tasks.tables.results import TableResult
from covaria.tasks.tables.tiles import Span, Tiling
from covaria.tasks.tables.weaker_pairs import rescored, with_weaker_pairs

USUAL_PAIRS = 100
MOST_PAIRS = 20_000_000
_ROUNDING = 2e-5
"""The root of twice the 1e-10 by which a squared score may err, and a little more."""
_FOUND = np.dtype(
    [(name, "f8") for name in ("weakness", "score")]
    + [(name, "i4") for name in ("left", "right", "n")]
)


@dataclass(frozen=True, eq=False, repr=False)
class TopPairs(TableResult):
    """Pairs of columns, strongest first. A directed measure means left -> right."""

    left: list[Hashable]
    right: list[Hashable]
    scores: FloatArray
    examined: int
    """How many pairs had a score. The q-values allow for all of them."""

    def headline(self) -> str:
        return f"The strongest {len(self.scores):,} of {self.examined:,} pairs by {self.estimator}"

    def table(self) -> Table:
        names = {"left": name_column(self.left), "right": name_column(self.right)}
        return {**names, "score": self.scores, **self.figures(slice(None))}


def top_pairs(
    X: Any,
    Y: Any = None,
    *,
    k: int | None = None,
    threshold: float | None = None,
    measure: MeasureLike | None = None,
    given: Any = None,
    pvalues: Switch = "auto",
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
) -> TopPairs:
    """The strongest pairs among the columns of X, or between those of X and Y.

    Parameters
    ----------
    k : int, optional
        How many pairs to keep: 100, unless a threshold is given.
    threshold : float, optional
        Keep only pairs that score at least this, in absolute value for a signed measure.

    The other options are those of `screen`. Q-values allow for every pair, and may be a little
    above those of `matrix`. With "dcor" and "dcor_bc", bounds spare most pairs of a large table
    from being scored; the answer is the same.

    Returns
    -------
    TopPairs
        The pairs are in the order of their score.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(100, 500))
    >>> x[:, 400] = np.abs(x[:, 3])
    >>> best = top_pairs(x, k=1)
    >>> best.left, best.right, best.examined
    ([3], [400], 124750)
    """
    check_count("k", k, 1, MOST_PAIRS)
    check_range("threshold", threshold or 0)
    with asking(locals()) as asked:
        testing = asked.testing(has_target=False)
        scorer = testing.scorer(rows_needed(min_rows, asked.question.rows.n, testing.measure))
        searching = testing.null.plain if testing.null.gives_scores else None
        tiling = Tiling(replace(scorer, null=searching, describes=False), asked.question)
        left, right = tiling.left, tiling.right
        found, examined, skipped, kinds = _strongest(tiling, k, threshold)
        scores = Scores(found["score"].copy(), found["n"].astype(np.int64), None)
        sides = found["left"].astype(np.int64), found["right"].astype(np.int64)
        pairs = ScoredPairs(testing.measure, left.source, right.source, *sides, scores, kinds)
        # Only the pairs that were kept pay for a p-value and a direction.
        scores = replace(rescored(pairs, scorer).scores, values=scores.values)
        pairs = replace(pairs, scores=scores)
        significance = testing.run(pairs, examined)
        significance = with_weaker_pairs(significance, pairs, examined, tiling, testing)
        fields = testing.fields(significance, *tiling.unscored(examined, skipped))
    return TopPairs(
        left=[left.names[at] for at in found["left"].tolist()],
        right=[right.names[at] for at in found["right"].tolist()],
        scores=scores.values,
        n=scores.n,
        examined=examined,
        skipped=skipped,
        layer=layer,
        directions=scores.directions,
        **fields,
        **significance.fields(),
    )


_Findings = tuple[NDArray[Any], int, dict[Hashable, str], frozenset[Kind]]
"""The best pairs, the number examined, the columns skipped and the kinds of variable met."""


def _strongest(tiling: Tiling, k: int | None, threshold: float | None) -> _Findings:
    k = k or (USUAL_PAIRS if threshold is None else 0)
    scorer, bar = tiling.scorer, -np.inf if threshold is None else threshold
    width = pruning_width(scorer, tiling.left.source.n_rows, tiling.shape, k)
    tiles, settings = tiling.tiles(width), {"mirrored": tiling.mirrored, **vars(scorer)}
    if width and k:
        scouted = _Search(tiling.using(Scout(**settings, k=k)), k, bar).run_on(tiles, "Scouting")[0]
        # Another route may round that score differently. Below 0, gaps would raise a pair's rank.
        if len(scouted) == k and (least := scouted["score"].min() - _ROUNDING) > 0:
            bar = max(bar, least)
    if width:
        bar = max(bar, -1.0)  # which is above RULED_OUT, and no score is lower
        tiling = tiling.using(Pruner(**settings, bar=bar))
    return _Search(tiling, k or MOST_PAIRS + 1, bar).run_on(tiles, "Scoring pairs")


@dataclass(frozen=True)
class _Search(Job[Span, _Findings]):
    tiling: Tiling
    keep: int
    threshold: float

    def reads(self, span: Span) -> list[Columns]:
        return self.tiling.reads(span)

    def bundle(self, items: Sequence[Span], most_items: int, most_cells: int) -> list[list[Span]]:
        return self.tiling.bundle(items, most_items, most_cells)

    def merge(self, results: list[_Findings]) -> list[_Findings]:
        return [self.reduce(results)]

    def run_on(self, tiles: list[Span], label: str) -> _Findings:
        return self.reduce(map_job(self, tiles, label))

    def __call__(self, span: Span) -> _Findings:
        """The best of one tile, so that a worker sends back little."""
        tile = self.tiling(span)
        strength = self.tiling.scorer.measure.strength(tile.scores.values)
        scored = self.tiling.scored(tile)
        passing, n_rows = scored & (strength >= self.threshold), self.tiling.left.source.n_rows
        some = tile.scores.at(passing)
        key = ranking_key(some.strength(self.tiling.scorer.measure), some.n, n_rows)
        at = np.flatnonzero(passing)
        if len(key) > self.keep:
            best = key >= np.partition(key, -self.keep)[-self.keep]
            at, key = at[best], key[best]
        rows, columns = cells = np.divmod(at, passing.shape[1])
        found = np.zeros(len(rows), _FOUND)
        found["weakness"], found["score"] = -key, tile.scores.values[cells]
        found["left"], found["right"] = rows + tile.rows.start, columns + tile.columns.start
        found["n"] = tile.scores.n[cells]
        return found, int(np.count_nonzero(scored)), tile.skipped, tile.kinds

    def reduce(self, findings: Iterable[_Findings]) -> _Findings:
        held, waiting, examined = [], 0, 0
        skipped: dict[Hashable, str] = {}
        kinds: frozenset[Kind] = frozenset()
        for found, count, reasons, met in findings:
            held.append(found)
            waiting, examined, kinds = waiting + len(found), examined + count, kinds | met
            skipped |= reasons
            if self.keep > MOST_PAIRS and waiting > MOST_PAIRS:
                raise InputError(
                    f"over {MOST_PAIRS:,} pairs pass the threshold; raise it, or set ", Option("k")
                )
            if waiting > 2 * self.keep + 10_000:
                held, waiting = [self._best(held)], self.keep
        return self._best(held), examined, skipped, kinds

    def _best(self, held: list[NDArray[Any]]) -> NDArray[Any]:
        found = np.concatenate(held)
        return found[np.lexsort((found["right"], found["left"], found["weakness"]))[: self.keep]]
