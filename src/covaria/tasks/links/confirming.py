"""The conditional test of a link, since a fit of curves cannot prove that a link is direct."""

from dataclasses import dataclass, replace

import numpy as np

from covaria.basics import InputError
from covaria.data.sources import OneVariable
from covaria.data.stored import Columns
from covaria.executors.jobs import Job
from covaria.tasks.asking import Asked
from covaria.tasks.significance.resampling import ScoredPairs

_MOST_FREED = 2
_LEAST_SHARE = 0.2
"""A covariate is passed over if its gaps would leave less than this share of the pair's rows."""


@dataclass(frozen=True)
class Link:
    """`target` needs `source`, beside the columns that are `given`."""

    source: int
    target: int
    given: tuple[int, ...]
    shared: tuple[int, ...]
    """Those of them that may be a common effect: both ends are linked to them more strongly."""


@dataclass(frozen=True)
class Verdict:
    log_pvalue: float = 0.0
    direction: int = 0
    is_doubtful: bool = False


@dataclass(frozen=True)
class Confirming(Job[Link, Verdict]):
    asked: Asked
    min_rows: int
    hopeless: float
    """A link with a larger log p-value cannot be kept."""

    def reads(self, link: Link) -> list[Columns]:
        return [(self.asked.question.candidates, np.array([link.source, link.target, *link.given]))]

    def __call__(self, link: Link) -> Verdict:
        """Holding a common effect fixed links its causes, so a link must also hold without it."""
        verdict = self._test(link, link.given)
        tries = dict.fromkeys([link.shared, *((at,) for at in link.shared[:_MOST_FREED])])
        for freed in filter(None, tries):
            if verdict.log_pvalue > self.hopeless:
                break
            other = self._test(link, tuple(at for at in link.given if at not in freed))
            verdict = replace(verdict, log_pvalue=max(verdict.log_pvalue, other.log_pvalue))
        return verdict

    def _test(self, link: Link, given: tuple[int, ...]) -> Verdict:
        whole = self.asked.question
        x, y, *others = (
            whole.candidates.read(np.array([link.source, link.target, *given])).split().values()
        )
        known = (x.present() & y.present())[0]
        least, covariates = (
            max(self.min_rows, _LEAST_SHARE * known.sum()),
            dict(whole.rows.covariates or {}),
        )
        for at, z in zip(given, others, strict=True):
            if (known & z.present()[0]).sum() >= least:
                known, covariates[Link, at] = known & z.present()[0], z
        if known.sum() < least:
            return Verdict()
        rows = replace(whole.rows, covariates=covariates or None)
        sides = OneVariable(x, "x"), OneVariable(y, "y")
        pair = replace(whole, candidates=sides[0], targets=sides[1], rows=rows, labels=("x", "y"))
        pair = pair.where(known)
        if pair.x.validity_flags().item() or pair.y.validity_flags().item():
            return Verdict()
        try:
            testing = self.asked.testing(pair)
            scores, reason = replace(testing.scorer(0), describes=True).score_pair(pair.x, pair.y)
        except InputError:  # The covariates leave nothing of the target, or are too many.
            return Verdict()
        if reason is not None:
            return Verdict()
        first, kinds = np.zeros(1, np.int64), frozenset([x.kind, y.kind])
        sides = OneVariable(pair.x, "x"), OneVariable(pair.y, "y")
        scored = ScoredPairs(testing.measure, *sides, first, first, scores, kinds)
        found = testing.run(scored, 1).fields(np.ndarray.item)
        assert scores.directions is not None
        log_p = np.nan_to_num(found.get("log10_pvalues", 0.0)) * np.log(10)
        return Verdict(log_p, scores.directions.item(), found.get("doubtful", False))
