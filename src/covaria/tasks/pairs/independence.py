"""A test of independence between two variables."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.data.inputs import as_variable, check_same_rows
from covaria.display import Table
from covaria.inference.resampling import Rng, Scheme, seed_of
from covaria.inference.ties import allow_for_ties
from covaria.measures.catalogue import MeasureLike, resolve
from covaria.tasks.pairs.scores import ONE_PAIR, NanPolicy, Sample
from covaria.tasks.permuting import (
    ANALYTIC_ROWS,
    Method,
    check_test_options,
    count_reaching,
    no_analytic_pvalue,
    stratum_codes,
)
from covaria.tasks.placement import Device, place
from covaria.tasks.results import Result


@dataclass(frozen=True, eq=False, repr=False)
class HypothesisTest(Result):
    statistic: float
    pvalue: float
    log10_pvalue: float
    """Still exact where `pvalue` underflows to 0."""
    n: int
    measure: str
    estimator: str
    method: str
    """Either "analytic" or "permutation"."""
    resampling: str = ""
    """The number and kind of resamples, if any."""
    hypothesis: str = "independence"

    def headline(self) -> str:
        how = self.resampling or "analytic p-value"
        return f"Test of {self.hypothesis} by {self.estimator} ({how})"

    def table(self) -> Table:
        return {name: np.array([getattr(self, name)]) for name in ("statistic", "pvalue", "n")}

    def details(self) -> dict[str, Any]:
        return {"measure": self.measure, "method": self.method, "log10_pvalue": self.log10_pvalue}


def independence_test(
    x: Any,
    y: Any,
    *,
    measure: MeasureLike = "dcor",
    method: Method = "auto",
    n_resamples: int = 9999,
    rng: Rng = 0,
    serial: bool = False,
    strata: Any = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
    device: Device = None,
    client: Any = None,
) -> HypothesisTest:
    """Test whether x and y are independent. The statistic equals `dependence(x, y)`.

    Parameters
    ----------
    x, y, measure, nan_policy, n_jobs, progress, device
        As in `dependence`.
    method : {"auto", "analytic", "permutation"}
        "auto" is analytic where the measure has a sound formula and there are 30 rows or more.
    n_resamples : int
        The p-value is (1 + resamples that reach the statistic) / (1 + `n_resamples`).
    rng : int, Generator or None
        Seeds the resamples. The p-value does not depend on `n_jobs`.
    serial : bool
        The rows are a time series. Shift y in a circle instead of shuffling it, which keeps the
        autocorrelation of both. The least p-value is then 1 / n.
    strata : labels, optional
        A subject or batch for each row. Rows are only exchanged within one.
    client : dask.distributed.Client or address, optional
        A cluster to share the resamples among. The p-value stays the same.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 100)
    >>> result = independence_test(x, x**2)
    >>> result.method, result.pvalue < 1e-6
    ('analytic', True)
    """
    measure, running = place(resolve(measure), (x, y), n_jobs, progress, device, client)
    with running:
        sample = Sample(measure, nan_policy, x=x, y=y)
        codes = None
        if strata is not None:
            labels = as_variable(strata, "strata")
            check_same_rows(x=(x, sample.given_rows), strata=(strata, labels.n))
            codes = stratum_codes(labels if sample.rows is None else labels.take_rows(sample.rows))
        scheme = Scheme(sample.n, seed_of(rng), serial, codes)
        check_test_options(method, n_resamples, scheme)

        def result(statistic: float, p: float, log_p: float, resamples: int = 0) -> HypothesisTest:
            how = ("permutation", f"{resamples:,} {scheme.name}") if resamples else ("analytic", "")
            log10_p = log_p / math.log(10)
            return HypothesisTest(
                statistic, p, log10_p, sample.n, measure.name, measure.title, *how
            )

        if sample.has_constant:
            return result(measure.constant_score, 1.0, 0.0)
        xs, ys = sample.prepare()
        scores = measure.score(xs, ys, ONE_PAIR)
        long_enough = method == "auto" and sample.n >= ANALYTIC_ROWS
        if method == "analytic" or (long_enough and scheme.is_plain):
            fitted = measure.log_pvalues(xs, ys, ONE_PAIR, scores)
            log_p = allow_for_ties(fitted, *sample.variables).item()
            if not math.isnan(log_p):
                return result(scores.item(), math.exp(log_p), log_p)
            if method == "analytic":
                raise no_analytic_pvalue(measure)
        resamples = scheme.available(n_resamples)
        first, second = sample.variables
        reached = count_reaching(measure, first, second, scores, scheme, range(resamples)).item()
        p = (1 + reached) / (1 + resamples)
        return result(scores.item(), p, math.log(p), resamples)
