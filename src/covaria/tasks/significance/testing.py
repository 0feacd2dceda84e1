"""The one policy for analytic and resampled p-values, for a pair as for a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray, lazy
from covaria.checks import check_choice, check_count
from covaria.data.sources import OneVariable
from covaria.executors.jobs import executor
from covaria.inference.fdr import Procedure, qvalues
from covaria.inference.resampling import Rng, seed_of
from covaria.measures.distance.partial import PartialDistanceCorrelation
from covaria.messages import Message, Option
from covaria.tasks.batches import Scores, ranking_key
from covaria.tasks.measuring import ChosenMeasure
from covaria.tasks.question import Question
from covaria.tasks.scoring import Scorer
from covaria.tasks.significance.choice import IsSerial, choose_null
from covaria.tasks.significance.nulls import Null
from covaria.tasks.significance.resampling import Resampler, ScoredPairs

Method = Literal["auto", "analytic", "permutation"]
Wanted = bool | Literal["auto"]

ANALYTIC_ROWS = 30
"""With fewer rows the tail fits are not trusted, and permutations are cheap."""


@dataclass(frozen=True)
class Significance:
    pvalues: FloatArray | None = None
    log_pvalues: FloatArray | None = None
    qvalues: FloatArray | None = None
    method: str | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_no_dependence(cls, notes: Sequence[str]) -> "Significance":
        """For one pair, of which nothing varies."""
        return cls(np.ones(1), np.zeros(1), np.ones(1), "analytic", list(notes))

    def fields(self, arrange: Any = np.asarray, notes: Sequence[str] = ()) -> dict[str, Any]:
        """The fields that every table result has, each array put through `arrange`."""
        arrays: dict[str, Any] = dict.fromkeys(["pvalues", "log10_pvalues", "qvalues"])
        if self.log_pvalues is not None:
            found = self.pvalues, self.log_pvalues / np.log(10), self.qvalues
            arrays = dict(zip(arrays, map(arrange, found), strict=True))
        return arrays | {"method": self.method, "notes": [*notes, *self.notes]}


@dataclass(frozen=True)
class TestOptions:
    """What the user asked of the p-values."""

    __test__ = False  # pytest would take it for a class of tests

    method: Method
    n_resamples: int | None
    rng: Rng
    serial: IsSerial
    pvalues: Wanted = True
    fdr: Procedure = "bh"

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("auto", "analytic", "permutation"))
        check_count("n_resamples", self.n_resamples)
        check_choice("serial", self.serial, (True, False, "auto"))
        check_choice("pvalues", self.pvalues, (True, False, "auto"))
        check_count("rng", None if isinstance(self.rng, np.random.Generator) else self.rng, 0)
        check_choice("fdr", self.fdr, ("bh", "by"))


class Testing:
    """A question, the measure that scores it and the null that it calls for."""

    __test__ = False

    def __init__(
        self, question: Question, chosen: ChosenMeasure, options: TestOptions, has_target: bool
    ) -> None:
        serial = options.serial if options.serial == "auto" else bool(options.serial)
        # A named measure without p-values is asked for as a plain statistic, of all the rows.
        if serial == "auto" and (chosen.is_default or options.pvalues is not False):
            question = question.without_copies()
        self.question = question
        self.options, self.wanted, self.measure = options, options.pvalues, chosen.measure
        self.notes = list(question.notes)
        covariates = list((question.rows.covariates or {}).values())
        if chosen.is_partial:
            self.measure = PartialDistanceCorrelation.of(chosen.measure, covariates)
            if self.wanted is True:
                raise InputError("partial distance correlation has no p-values")
            self.notes += ["Partial distance correlation has no p-values."] * bool(self.wanted)
            self.null, self.wanted = Null(question.rows), False
        else:
            if covariates and not chosen.is_distance:
                raise InputError(
                    Option("given", ...),
                    " takes no measure but dcor_bc or partial_dcor; for its own test, leave out ",
                    Option("measure", ...),
                )
            target, own_scores = (
                question.y if has_target else None,
                bool(covariates) or chosen.is_default,
            )
            self.null, notes = choose_null(question, target, serial, own_scores)
            self.notes += notes * bool(self.wanted)
        if options.method == "permutation" and self.null.resamples is None and self.wanted:
            raise InputError(
                "no permutation of these rows keeps what is held fixed; use ",
                Option("method", "auto"),
            )
        if self.null.is_analytic and executor().is_gpu:
            self.notes.append("This test has no GPU path, so it ran on the host.")
        self.name, self.title = self.measure.name, self.measure.title
        if self.null.gives_scores:
            self.name, self.title = "conditional", "covariate-adjusted dependence"
            if not question.rows.held_fixed:
                self.title = "dependence of the hazard"

    def scorer(self, min_rows: int) -> Scorer:
        is_needed = self.null.is_analytic or (self.wanted and self.options.method != "permutation")
        describes = not self.question.is_pair and self.measure.name != "partial_dcor"
        return Scorer(
            self.measure,
            min(min_rows, self.question.rows.n),
            self.null if is_needed else None,
            describes,
        )

    def ranking_key(self, scores: Scores) -> FloatArray:
        """Larger for the pairs that should come first; NaN where there is no score."""
        has_series = scores.serial is not None and bool(scores.serial.any())
        follows_test = has_series or self.null.case(serial=False).is_analytic
        evidence = scores.evidence if follows_test else None
        return ranking_key(scores.strength(self.measure), scores.n, self.question.rows.n, evidence)

    def run_pair(self) -> tuple[float, Significance]:
        """Score and test the question's one pair of complete variables."""
        x, y, first = self.question.x, self.question.y, np.zeros(1, np.int64)
        scores, reason = self.scorer(0).score_pair(x, y)
        if reason is not None:
            return 0.0, Significance.of_no_dependence([*self.notes, f"x {reason}."])
        sources = OneVariable(x, "x"), OneVariable(y, "y")
        pair = ScoredPairs(
            self.measure, *sources, first, first, scores, frozenset([x.kind, y.kind])
        )
        return scores.values.item(), self.run(pair, 1)

    def run(self, pairs: ScoredPairs, tests: int) -> Significance:
        """Test the pairs that have a score. Q-values allow for `tests` tests in all."""
        scores, method = pairs.scores, self.options.method
        notes = self.null.notes(scores) + self.notes
        if not self.wanted:
            return Significance(notes=notes)
        scored = ~np.isnan(scores.values)
        serial = np.zeros(len(scored), np.bool_) if scores.serial is None else scores.serial
        analytic = np.full(len(scored), np.nan)
        if scores.log_pvalues is not None and method != "permutation":
            analytic[scored] = scores.log_pvalues[scored]
        log_p = analytic.copy()
        if method == "auto" and (plain := self.null.case(serial=False)).resamples:
            log_p[(plain.movable(scores.n) < ANALYTIC_ROWS) & ~serial] = np.nan
        p, pending = np.exp(log_p), scored & np.isnan(log_p)
        methods = [] if 0 < pending.sum() == scored.sum() else ["analytic"]
        if pending.any() and method == "analytic":
            raise InputError(
                f"{pairs.measure.title} has no sound analytic p-value for these data; use ",
                Option("method", "auto"),
            )
        for case in (False, True):
            if len(chosen := np.flatnonzero(pending & (serial == case))):
                found = self._resample(self.null.case(case), pairs, chosen, analytic[chosen], tests)
                p[chosen], log_p[chosen] = found.pvalues, found.log_pvalues
                methods, notes = (
                    methods + [found.method or ""] * bool(found.method),
                    notes + found.notes,
                )
        if not methods:
            return Significance(notes=notes)
        found_q = qvalues(log_p, tests, self.options.fdr)
        return Significance(p, log_p, found_q, " and ".join(methods), notes)

    def _resample(
        self, null: Null, pairs: ScoredPairs, chosen: IntArray, analytic: FloatArray, tests: int
    ) -> Significance:
        options, is_table = self.options, not self.question.is_pair
        asked = self.wanted is True or options.method == "permutation" or options.n_resamples
        # A pair that has an analytic p-value is resampled only for being short, so it is cheap.
        insisted = bool(asked) or not np.isnan(analytic).any()
        resampler = Resampler(null, self._seed, options.n_resamples, stops_early=is_table)
        extreme, drawn, cut_short = resampler.run(pairs, chosen, tests, insisted)
        if not drawn.any():
            which = (
                "There are"
                if len(chosen) == np.count_nonzero(~np.isnan(pairs.scores.values))
                else f"{len(chosen):,} of the scores have"
            )
            slow = f"{which} no p-values: permuting would be slow. To wait for them, pass "
            unknown = np.full(len(chosen), np.nan)
            return Significance(
                unknown, unknown, notes=[Message(slow, Option("pvalues", True), ".")]
            )
        p = (1 + extreme) / (1 + drawn)
        log_p, notes = np.log(p), []
        if cut_short and (beyond := (extreme == 0) & (analytic < log_p)).any():
            log_p[beyond], p[beyond] = analytic[beyond], np.exp(analytic[beyond])
            notes.append(
                f"{beyond.sum():,} p-values are analytic, as they are too small for the "
                "resamples to show."
            )
        method = f"{'up to ' * is_table}{drawn.max():,} {null.resamples}"
        return Significance(p, log_p, None, method, notes)

    @lazy
    def _seed(self) -> int:
        return seed_of(self.options.rng)
