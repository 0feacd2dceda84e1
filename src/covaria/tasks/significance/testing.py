"""The one place that chooses a null and a kind of p-value, for a pair as for a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from covaria.basics import FloatArray, InputError
from covaria.checks import check_choice, check_count
from covaria.data.sources import OneVariable
from covaria.data.variables import Variables
from covaria.inference.fdr import Procedure, qvalues
from covaria.inference.resampling import Rng, seed_of
from covaria.measures.distance.partial import PartialDistanceCorrelation
from covaria.measures.protocol import Measure
from covaria.messages import Message, Option
from covaria.tasks.question import Question
from covaria.tasks.scoring import Scorer
from covaria.tasks.significance.nulls import Null, Serial, WithinStrata
from covaria.tasks.significance.resampling import Resampler, ScoredPairs

Method = Literal["auto", "analytic", "permutation"]
Wanted = bool | Literal["auto"]

ANALYTIC_ROWS = 30
"""With fewer rows the tail fits are not trusted, and permutations are cheap."""


def choose_null(question: Question, serial: bool) -> Null:
    rows = question.rows
    if rows.strata is not None and np.bincount(rows.strata).max() == 1:
        raise InputError(
            "every row is a stratum of its own, or is missing its label, so no row can be permuted"
        )
    return (Serial if serial else Null if rows.strata is None else WithinStrata)(rows)


@dataclass(frozen=True)
class Significance:
    pvalues: FloatArray | None = None
    log_pvalues: FloatArray | None = None
    qvalues: FloatArray | None = None
    method: str | None = None
    notes: list[str] = field(default_factory=list)

    def fields(self, arrange: Any = np.asarray, notes: Sequence[str] = ()) -> dict[str, Any]:
        """The fields that every table result has, each array put through `arrange`."""
        arrays: dict[str, Any] = dict.fromkeys(["pvalues", "log10_pvalues", "qvalues"])
        if self.log_pvalues is not None:
            found = self.pvalues, self.log_pvalues / np.log(10), self.qvalues
            arrays = dict(zip(arrays, map(arrange, found), strict=True))
        return arrays | {"method": self.method, "notes": [*notes, *self.notes]}


class Testing:
    """What the user asked of the p-values, and the null that the question calls for."""

    __test__ = False  # pytest would take it for a class of tests

    def __init__(
        self,
        question: Question,
        measure: Measure[Any],
        method: Method,
        n_resamples: int | None,
        rng: Rng,
        serial: bool,
        pvalues: Wanted = True,
        fdr: Procedure = "bh",
        stops_early: bool = True,
    ) -> None:
        check_choice("pvalues", pvalues, (True, False, "auto"))
        check_choice("fdr", fdr, ("bh", "by"))
        check_choice("method", method, ("auto", "analytic", "permutation"))
        check_count("n_resamples", n_resamples)
        self.wanted, self.method, self.fdr = pvalues, method, fdr
        self.null, self.notes = choose_null(question, serial), list(question.notes)
        self.resampler = Resampler(self.null, seed_of(rng), n_resamples, stops_early)
        self.measure = measure
        if covariates := question.rows.covariates:
            self.measure = PartialDistanceCorrelation.of(measure, list(covariates.values()))
            if pvalues is True:
                raise InputError("partial distance correlation has no p-values")
            self.wanted = False
            self.notes += ["Partial distance correlation has no p-values."] * bool(pvalues)
        self.uses_analytic = bool(self.wanted) and method != "permutation"
        self.uses_analytic &= self.null.is_exchangeable or self.null.is_analytic
        if method == "analytic" and not (self.null.is_exchangeable or self.null.is_analytic):
            raise InputError("these rows need resampling; use ", Option("method", "auto"))

    def scorer(self, min_rows: int) -> Scorer:
        return Scorer(self.measure, min_rows, self.null if self.uses_analytic else None)

    def run_pair(self, x: Variables, y: Variables) -> tuple[float, Significance]:
        """Score and test one pair of complete variables."""
        scores, first = self.scorer(0).score_pair(x, y), np.zeros(1, np.int64)
        pair = ScoredPairs(
            self.measure,
            OneVariable(x, "x"),
            OneVariable(y, "y"),
            left=first,
            right=first,
            scores=scores.values[0],
            n=scores.n[0],
            analytic=None if scores.log_pvalues is None else scores.log_pvalues[0],
            kinds=frozenset([x.kind, y.kind]),
        )
        return scores.values.item(), self.run(pair, 1)

    def run(self, pairs: ScoredPairs, tests: int) -> Significance:
        """Test the pairs that have a score. Q-values allow for `tests` tests in all."""
        notes = list(self.notes)
        if not self.wanted:
            return Significance(notes=notes)
        scored = ~np.isnan(pairs.scores)
        analytic = np.full(len(scored), np.nan) if pairs.analytic is None else pairs.analytic
        log_p = np.where((pairs.n < ANALYTIC_ROWS) & (self.method == "auto"), np.nan, analytic)
        p, pending = np.exp(log_p), np.flatnonzero(scored & np.isnan(log_p))
        methods = [] if 0 < len(pending) == scored.sum() else ["analytic"]
        if len(pending) and self.method == "analytic":
            raise InputError(
                f"{pairs.measure.title} has no sound analytic p-value for these data; use ",
                Option("method", "auto"),
            )
        if len(pending):
            asked = self.wanted is True or self.method == "permutation" or self.resampler.limit
            # A pair that has an analytic p-value is pending only for being short, so it is cheap.
            insisted = bool(asked) or not np.isnan(analytic[pending]).any()
            extreme, drawn, cut_short = self.resampler.run(pairs, pending, tests, insisted)
            if drawn.any():
                p[pending] = (1 + extreme) / (1 + drawn)
                log_p[pending] = np.log(p[pending])
                most = "up to " * self.resampler.stops_early
                methods.append(f"{most}{drawn.max():,} {self.null.resamples}")
                beyond = pending[(extreme == 0) & (analytic[pending] < log_p[pending])]
                if cut_short and len(beyond):
                    log_p[beyond], p[beyond] = analytic[beyond], np.exp(analytic[beyond])
                    notes.append(
                        f"{len(beyond):,} p-values are analytic, as they are too small for the "
                        "resamples to show."
                    )
            else:
                which = f"{len(pending):,} of the scores have" if methods else "There are"
                slow = f"{which} no p-values: permuting would be slow. To wait for them, pass "
                notes.append(Message(slow, Option("pvalues", True), "."))
        if not methods:
            return Significance(notes=notes)
        return Significance(p, log_p, qvalues(log_p, tests, self.fdr), " and ".join(methods), notes)
