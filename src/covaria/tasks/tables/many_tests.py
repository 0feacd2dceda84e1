"""P-values and q-values for the many pairs of a table task.

Pairs without a sound analytic p-value are permuted in growing rounds. A pair drops out once its
p-value is known well enough, so that the resamples go to the few pairs that lead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray, slices
from covaria.data.sources import Source
from covaria.data.stored import Columns
from covaria.data.variables import Kind, by_gaps
from covaria.display import Table
from covaria.executors.jobs import Job, map_job
from covaria.inference.fdr import Procedure, qvalues
from covaria.inference.resampling import Scheme
from covaria.measures.protocol import Measure
from covaria.tasks.permuting import (
    ANALYTIC_ROWS,
    Method,
    check_test_options,
    count_reaching,
    no_analytic_pvalue,
)
from covaria.tasks.scoring import BATCH_CELLS

Wanted = bool | Literal["auto"]

USUAL_RESAMPLES = 9_999
MOST_RESAMPLES = 9_999_999
_FIRST_ROUND, _GROWTH = 199, 5
_SETTLED = 30
"""Once this many resamples have reached a score, its p-value is known to about a fifth."""
_USEFUL_QVALUE = 0.005
_CHEAP_SECONDS = 10.0
"""The estimated cost, on one core, above which a round is not run unless it was asked for."""
_SECONDS_PER_MOVED_CELL = 3e-8


@dataclass(frozen=True)
class Scored:
    """Scored pairs, as flat arrays, and the tables that their columns lie in."""

    measure: Measure[Any]
    left_source: Source
    right_source: Source
    left: IntArray
    right: IntArray
    scores: FloatArray
    n: IntArray
    analytic: FloatArray | None
    kinds: frozenset[Kind]


@dataclass(frozen=True)
class Significance:
    log_pvalues: FloatArray | None = None
    qvalues: FloatArray | None = None
    method: str | None = None
    notes: list[str] = field(default_factory=list)

    def fields(self, arrange: Any = np.asarray, notes: Sequence[str] = ()) -> dict[str, Any]:
        """The fields that every table result has, each array put through `arrange`."""
        arrays: dict[str, Any] = dict.fromkeys(["pvalues", "log10_pvalues", "qvalues"])
        if self.log_pvalues is not None:
            found = np.exp(self.log_pvalues), self.log_pvalues / np.log(10), self.qvalues
            arrays = dict(zip(arrays, map(arrange, found), strict=True))
        return arrays | {"method": self.method, "notes": [*notes, *self.notes]}


def pvalue_columns(result: Any, index: Any) -> Table:
    if result.pvalues is None:
        return {}
    return {"pvalue": result.pvalues[index], "qvalue": result.qvalues[index]}


@dataclass(frozen=True)
class Testing:
    """What the user asked of a table task's p-values."""

    __test__ = False  # pytest would take it for a class of tests

    wanted: Wanted
    method: Method
    n_resamples: int | None
    fdr: Procedure
    scheme: Scheme

    def __post_init__(self) -> None:
        if self.wanted not in (True, False, "auto"):
            raise InputError(f'pvalues must be True, False or "auto", not {self.wanted!r}')
        if self.fdr not in ("bh", "by"):
            raise InputError(f'fdr must be "bh" or "by", not {self.fdr!r}')
        check_test_options(self.method, self.n_resamples, self.scheme)

    @property
    def uses_analytic(self) -> bool:
        return bool(self.wanted) and self.method != "permutation" and self.scheme.is_plain

    def run(self, pairs: Scored, tests: int) -> Significance:
        """Test the pairs that have a score. Q-values allow for `tests` tests in all."""
        if not self.wanted:
            return Significance()
        scored = ~np.isnan(pairs.scores)
        log_p = np.full(len(scored), np.nan) if pairs.analytic is None else pairs.analytic.copy()
        if self.method == "auto":
            log_p[pairs.n < ANALYTIC_ROWS] = np.nan
        pending = np.flatnonzero(scored & np.isnan(log_p))
        methods = [] if 0 < len(pending) == scored.sum() else ["analytic"]
        notes = []
        if len(pending) and self.method == "analytic":
            raise no_analytic_pvalue(pairs.measure)
        if len(pending):
            reached, drawn, cut_short = self._resample(pairs, pending, tests)
            if drawn.any():
                log_p[pending] = np.log((1 + reached) / (1 + drawn))
                methods.append(f"up to {drawn.max():,} {self.scheme.name}")
                if cut_short and pairs.analytic is not None:
                    notes += _extend_by_analytic(log_p, pairs.analytic, pending[reached == 0])
            else:
                which = f"{len(pending):,} of the scores have" if methods else "There are"
                notes.append(
                    f"{which} no p-values: permuting would be slow. "
                    "To wait for them, pass pvalues=True (--pvalues)."
                )
        if not methods:
            return Significance(notes=notes)
        return Significance(log_p, qvalues(log_p, tests, self.fdr), " and ".join(methods), notes)

    def _resample(
        self, pairs: Scored, pending: IntArray, tests: int
    ) -> tuple[IntArray, IntArray, bool]:
        """Resamples that reached each score, resamples drawn, and whether cost ended the rounds."""
        insisted = self.wanted is True or self.method == "permutation" or bool(self.n_resamples)
        limit = self.scheme.available(self.n_resamples or MOST_RESAMPLES)
        reached, drawn = np.zeros((2, len(pending)), np.int64)
        alive, done = np.arange(len(pending)), 0
        while len(alive) and done < limit:
            goal = min(limit, (done + 1) * _GROWTH - 1 if done else _FIRST_ROUND)
            goal = min(goal, USUAL_RESAMPLES) if done < USUAL_RESAMPLES else goal
            extra = done >= USUAL_RESAMPLES and not self.n_resamples
            if extra and tests / (len(alive) * done) <= _USEFUL_QVALUE:
                break
            chosen = pending[alive]
            # Stopping after a few hundred resamples would hide every discovery among many tests.
            planned = goal - done if done else min(limit, USUAL_RESAMPLES // 10)
            optional = extra or not (insisted or done or self._always_cheap(pairs, chosen))
            if optional and planned * _seconds_per_resample(pairs, chosen) > _CHEAP_SECONDS:
                return reached, drawn, True
            job = _Round(pairs.measure, pairs.left_source, pairs.right_source, self.scheme)
            runs = list(pieces(pairs, chosen))
            items = [
                (
                    pairs.left[chosen[at]],
                    pairs.right[chosen[at[0]]],
                    pairs.scores[chosen[at]],
                    range(done, goal),
                )
                for at in runs
            ]
            for at, counts in zip(runs, map_job(job, items, "Resampling"), strict=True):
                reached[alive[at]] += counts[0]
                drawn[alive[at]] += counts[1]
            alive, done = alive[reached[alive] < _SETTLED], goal
        return reached, drawn, False

    @staticmethod
    def _always_cheap(pairs: Scored, chosen: IntArray) -> bool:
        """Pairs that only their shortness keeps from an analytic p-value always get one."""
        return pairs.analytic is not None and not np.isnan(pairs.analytic[chosen]).any()


def _extend_by_analytic(log_p: FloatArray, analytic: FloatArray, unreached: IntArray) -> list[str]:
    beyond = unreached[analytic[unreached] < log_p[unreached]]
    log_p[beyond] = analytic[beyond]
    note = f"{len(beyond):,} p-values are analytic, as they lie beyond the reach of the resamples."
    return [note] if len(beyond) else []


def _seconds_per_resample(pairs: Scored, chosen: IntArray) -> float:
    n = int(pairs.n[chosen].max())
    own_rows = np.count_nonzero(pairs.n[chosen] < pairs.n.max())
    moved = len(np.unique(pairs.right[chosen])) + own_rows
    scoring = len(chosen) * pairs.measure.seconds_per_pair(n, pairs.kinds)
    return scoring + moved * n * _SECONDS_PER_MOVED_CELL


def pieces(pairs: Scored, chosen: IntArray) -> Iterator[IntArray]:
    """Places in `chosen`, in runs that share their right column and fit one batch."""
    by_right = np.argsort(pairs.right[chosen], kind="stable")
    starts = np.flatnonzero(np.diff(pairs.right[chosen][by_right])) + 1
    width = min(512, BATCH_CELLS // pairs.left_source.n_rows)
    for run in np.split(by_right, starts):
        yield from (run[piece] for piece in slices(len(run), width))


_Run = tuple[IntArray, int, FloatArray, range]
"""Left columns, the right one that they share, their scores and the resamples to draw."""


@dataclass(frozen=True)
class _Round(Job[_Run, IntArray]):
    measure: Measure[Any]
    left_source: Source
    right_source: Source
    scheme: Scheme

    def reads(self, item: _Run) -> list[Columns]:
        return [(self.left_source, item[0]), (self.right_source, np.array([item[1]]))]

    def __call__(self, item: _Run) -> IntArray:
        """(2, columns): the resamples that reached each observed score, and those drawn."""
        left, right, observed, resamples = item
        y = self.right_source.variable(np.array([right]))
        counts = np.zeros((2, len(left)), np.int64)
        for places, xs in self.left_source.read(left).parts:
            shared = xs.present() & y.present()
            for indices in by_gaps(shared):
                rows = np.flatnonzero(shared[indices[0]])
                scheme, at = self.scheme.on_rows(rows), places[indices]
                drawn = range(resamples.start, scheme.available(resamples.stop))
                x_cut, y_cut = xs.select(indices).take_rows(rows), y.take_rows(rows)
                counts[0, at] = count_reaching(
                    self.measure, x_cut, y_cut, observed[at], scheme, drawn
                )
                counts[1, at] = len(drawn)
        return counts
