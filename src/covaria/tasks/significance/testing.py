"""The one policy for analytic and resampled p-values, for a pair as for a table."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from covaria.basics import BoolArray, FloatArray, InputError, IntArray, lazy
from covaria.data.sources import OneVariable
from covaria.decisions import (
    Decision,
    Doubts,
    Estimated,
    Remark,
    Resampled,
    TakenAsSeries,
    TakenAsSubjects,
    TooFewRows,
)
from covaria.executors.jobs import executor
from covaria.inference.fdr import discoveries, qvalues
from covaria.inference.resampling import seed_of
from covaria.measures.distance.estimate import TOLERANCE
from covaria.measures.distance.partial import PartialDistanceCorrelation
from covaria.messages import Message, Option
from covaria.tasks.batches import Scores, ranking_key
from covaria.tasks.measuring import ChosenMeasure
from covaria.tasks.options import TestOptions
from covaria.tasks.question import Question
from covaria.tasks.results import LEVEL
from covaria.tasks.scoring import Scorer
from covaria.tasks.shapes import is_estimated
from covaria.tasks.significance.choice import choose_null
from covaria.tasks.significance.floor import least_pvalue
from covaria.tasks.significance.nulls import Null
from covaria.tasks.significance.resampling import Resampler, ScoredPairs
from covaria.tasks.significance.structured import Structured

ANALYTIC_ROWS = 30
"""With fewer rows the tail fits are not trusted, and permutations are cheap."""
_SHAPE_ROWS, _WORTH_SHARPENING = 20, np.log(0.004)
"""From so many rows the default's analytic p-value holds. But below `ANALYTIC_ROWS` it errs far on
the large side for a strong trend, so where it is this small, the score is permuted as well."""
_OF_ROWS = TakenAsSeries, TakenAsSubjects
"""A test and a selection may both decide these, and the result says them once."""


@dataclass(frozen=True)
class Significance:
    pvalues: FloatArray | None = None
    log_pvalues: FloatArray | None = None
    qvalues: FloatArray | None = None
    method: str | None = None
    decisions: list[Decision] = field(default_factory=list)
    other_pvalues: FloatArray | None = None
    doubtful: BoolArray | None = None

    def fields(self, arrange: Any = np.asarray) -> dict[str, Any]:
        """Return the fields that every table result has, with each array put through `arrange`."""
        if self.log_pvalues is None:
            return {}
        names = "pvalues", "qvalues", "other_pvalues", "doubtful"
        arrays = {name: getattr(self, name) for name in names}
        arrays["log10_pvalues"] = self.log_pvalues / np.log(10)
        return {name: arrange(array) for name, array in arrays.items()} | {"method": self.method}


class Testing:
    """A question, the measure that scores it and the null that it calls for."""

    __test__ = False

    def __init__(
        self, question: Question, chosen: ChosenMeasure, options: TestOptions, has_target: bool
    ) -> None:
        self.question, self.options = question, options
        self.wanted, self.measure = options.pvalues, chosen.measure
        self.has_target = has_target
        self.ranks_by_test = chosen.is_default and has_target
        self.remarks: list[Decision] = []
        covariates = list((question.rows.covariates or {}).values())
        if chosen.is_partial:
            self._use_partial(covariates)
        elif covariates and not chosen.is_distance:
            raise InputError(
                Option("given", ...),
                " takes no measure but dcor_bc or partial_dcor; for its own test, leave out ",
                Option("measure", ...),
            )
        else:
            target = question.y if has_target else None
            self.null = choose_null(question, target, bool(covariates) or chosen.is_default)
        if options.method == "permutation" and self.null.resamples is None:
            raise InputError(
                "no permutation of these rows keeps what is held fixed; use ",
                Option("method", "auto"),
            )
        self.name, self.title = self.measure.name, self.measure.title
        if self.null.gives_scores:
            self.name, self.title = "conditional", "covariate-adjusted dependence"
            if not question.rows.held_fixed:
                self.title = "dependence of the hazard"

    def _use_partial(self, covariates: list[Any]) -> None:
        rows = self.question.rows
        self.measure = PartialDistanceCorrelation.of(self.measure, covariates)
        self.null = Null(rows)
        if self.wanted is True or self.options.chosen:
            raise InputError("partial distance correlation has no p-values")
        unused = {"strata": rows.strata, "clusters": rows.subjects, "event": rows.events}
        for name in (name for name, value in unused.items() if value is not None):
            raise InputError("partial distance correlation takes no ", Option(name, ...))
        self.remarks += [Remark("Partial distance correlation has no p-values.")] * bool(
            self.wanted
        )
        self.wanted = False

    def narrowed(self, question: Question) -> Self:
        """Ask about one of the targets, without choosing the null again."""
        one = copy(self)
        one.question, one.null = question, self.null.for_target(question.y)
        return one

    def scorer(self, min_rows: int) -> Scorer:
        null = self.null
        if not (self.wanted or self.ranks_by_test):
            null = null.plain
        is_asked = self.ranks_by_test or (self.wanted and self.options.method != "permutation")
        needed = null if is_asked or null.is_analytic else None
        return Scorer(
            self.measure, min(min_rows, self.question.rows.n), needed, not self.question.is_pair
        )

    def ranking(self, scores: Scores, found: Significance) -> IntArray:
        """Put the findings first, by their strength, and then the rest by their evidence.

        A named measure ranks by its own score. Pairs that have no score come last.
        """
        strength = ranking_key(scores.strength(self.measure), scores.n, self.question.rows.n)
        order = _falling(strength)
        if not self.ranks_by_test or scores.log_pvalues is None:
            return order
        log_p = scores.log_pvalues if found.log_pvalues is None else found.log_pvalues
        rough = -scores.n * np.square(np.maximum(scores.values, 0)) / 2  # as a chi-square's tail
        log_p = np.where(np.isnan(log_p) | np.isnan(strength), rough, log_p)
        is_found = discoveries(log_p, int(np.sum(~np.isnan(log_p))), self.options.fdr, LEVEL)
        rest = order[~is_found[order]]
        return np.concatenate([order[is_found[order]], rest[_falling(-log_p[rest])]])

    def fields(
        self, found: Significance, *more: Decision, of_candidates: Any = None
    ) -> dict[str, Any]:
        """Return the fields by which a result says what was computed and decided."""
        question = self.question
        decisions = [*question.outliers(of_candidates), *more, *found.decisions]
        decisions += [*question.rows.decisions(), *question.decisions, *self.remarks]
        kinds: dict[type, Decision] = {
            type(one): one for one in decisions if isinstance(one, _OF_ROWS)
        }
        decisions = [one for one in decisions if kinds.get(type(one), one) is one]
        return {
            "measure": self.name,
            "estimator": self.title,
            "decisions": tuple(decisions),
            "fitted_rows": question.rows if self.null.holds_fixed else None,
        }

    def run_pair(self) -> tuple[float, Significance]:
        """Score and test the question's one pair of complete variables."""
        x, y, first = self.question.x, self.question.y, np.zeros(1, np.int64)
        scores, reason = self.scorer(0).score_pair(x, y)
        if reason is not None:
            return 0.0, no_dependence(Remark(f"x {reason}."))
        sources = OneVariable(x, "x"), OneVariable(y, "y")
        pair = ScoredPairs(
            self.measure, *sources, first, first, scores, frozenset([x.kind, y.kind])
        )
        return scores.values.item(), self.run(pair, 1)

    def run(self, pairs: ScoredPairs, tests: int) -> Significance:
        """Test the pairs that have a score. Q-values allow for `tests` tests in all."""
        scores, method, null = pairs.scores, self.options.method, self.null
        scored, decisions = ~np.isnan(scores.values), list[Decision]()
        structured = np.zeros_like(scored) if scores.is_structured is None else scores.is_structured
        if isinstance(null, Structured) and structured.any():
            count = None if self.question.is_pair else int(structured.sum())
            decisions += null.structure.decisions(count)
        if (null.plain.is_analytic or structured.any()) and executor().is_gpu:
            decisions.append(Remark("This test has no GPU path, so it ran on the host."))
        if not null.gives_scores and is_estimated(
            self.measure, pairs.kinds, scores.n.max(initial=0)
        ):
            decisions.append(Estimated(TOLERANCE))
        if not self.wanted:
            return Significance(decisions=decisions)
        analytic = np.full(len(scored), np.nan)
        if scores.log_pvalues is not None and method != "permutation":
            analytic[scored] = scores.log_pvalues[scored]
        log_p, has_shapes = analytic.copy(), np.zeros_like(scored)
        if method == "auto" and null.plain.resamples:
            is_short = (null.plain.movable(scores.n) < ANALYTIC_ROWS) & ~structured
            if self.measure.weighs_shapes and null.is_exchangeable:
                has_shapes = is_short & (scores.n >= _SHAPE_ROWS)
            log_p[is_short & ~(has_shapes & (analytic > _WORTH_SHARPENING))] = np.nan
        p, pending = np.exp(log_p), scored & np.isnan(log_p)
        methods = [] if 0 < pending.sum() == scored.sum() else ["analytic"]
        if pending.any() and method == "analytic":
            raise InputError(
                f"{pairs.measure.title} has no sound analytic p-value for these data; use ",
                Option("method", "auto"),
            )
        for case, which in [(null.plain, ~structured), (null, structured)]:
            if len(chosen := np.flatnonzero(pending & which)):
                found = self._resample(case, pairs, chosen, analytic[chosen], tests)
                p[chosen], log_p[chosen] = found.pvalues, found.log_pvalues
                methods += filter(None, [found.method])
                decisions += found.decisions
        if not methods:
            return Significance(decisions=decisions)
        # The shapes of a short sample seldom reach far, so they need less of the level there.
        permuted = log_p[has_shapes] + np.log(1.2 + 700 * p[has_shapes])
        log_p[has_shapes] = np.fmin(analytic[has_shapes], permuted)
        p[has_shapes] = np.exp(log_p[has_shapes])
        found_q = qvalues(log_p, tests, self.options.fdr)
        if scored.any() and not (found_q <= LEVEL).any():
            least = least_pvalue(self.scorer(0), self.question, self.has_target)
            decisions += [TooFewRows(least, tests)] * (least * tests > LEVEL)
        other, doubtful = np.full(len(p), np.nan), np.zeros_like(scored)
        if scores.other is not None and scores.is_unsettled is not None:
            other, strict = np.exp(scores.other), np.where(scores.is_unsettled, scores.other, log_p)
            is_lost = (found_q <= LEVEL) & ~discoveries(strict, tests, self.options.fdr, LEVEL)
            doubtful = scores.is_unsettled & is_lost
        decisions += [Doubts(int(doubtful.sum()))] * bool(doubtful.any())
        return Significance(p, log_p, found_q, " and ".join(methods), decisions, other, doubtful)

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
            is_all = len(chosen) == np.count_nonzero(~np.isnan(pairs.scores.values))
            which = "There are" if is_all else f"{len(chosen):,} of the scores have"
            slow = f"{which} no p-values: permuting would be slow. To wait for them, pass "
            unknown = np.full(len(chosen), np.nan)
            remark = Remark(Message(slow, Option("pvalues", True), "."))
            return Significance(unknown, unknown, decisions=[remark])
        p = (1 + extreme) / (1 + drawn)
        log_p, decisions = np.log(p), list[Decision]([Resampled(int(drawn.max()))])
        if cut_short and (beyond := (extreme == 0) & (analytic < log_p)).any():
            log_p[beyond], p[beyond] = analytic[beyond], np.exp(analytic[beyond])
            note = "p-values are analytic, as they are too small for the resamples to show."
            decisions.append(Remark(f"{beyond.sum():,} {note}"))
        method = f"{'up to ' * is_table}{drawn.max():,} {null.resamples}"
        return Significance(p, log_p, None, method, decisions)

    @lazy
    def _seed(self) -> int:
        return seed_of(self.options.rng)


def no_dependence(*decisions: Decision) -> Significance:
    """Give the answer for one pair in which nothing varies."""
    only = np.full(1, np.nan), np.zeros(1, np.bool_)
    return Significance(np.ones(1), np.zeros(1), np.ones(1), "analytic", list(decisions), *only)


def _falling(keys: FloatArray) -> IntArray:
    """Ties keep their order. A stable sort is ten times as slow, and they are rare."""
    order = np.argsort(-keys)
    has_ties = (keys[order[1:]] == keys[order[:-1]]).any()
    return np.argsort(-keys, kind="stable") if has_ties else order
