"""A test of independence between two variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.display import Table
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike, resolve
from covaria.tasks.opening import open_pair
from covaria.tasks.pairs.scores import complete_pair
from covaria.tasks.placement import Device, place
from covaria.tasks.question import NanPolicy
from covaria.tasks.results import Result
from covaria.tasks.significance.testing import Method, Significance, Testing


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
    notes: tuple[str, ...] = ()

    def remarks(self) -> list[str]:
        return list(self.notes)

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
        The p-value is (1 + resamples at least as extreme) / (1 + `n_resamples`).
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
        question, has_constant = complete_pair(open_pair(x, y, strata=strata), measure, nan_policy)
        testing = Testing(question, measure, method, n_resamples, rng, serial, stops_early=False)
        statistic, found = measure.constant_score, Significance(np.ones(1), np.zeros(1), np.ones(1))
        if not has_constant:
            statistic, found = testing.run_pair(question.x, question.y)
    fields, resampling = (
        found.fields(np.ndarray.item),
        (found.method or "").removeprefix("analytic"),
    )
    return HypothesisTest(
        statistic=statistic,
        pvalue=fields["pvalues"],
        log10_pvalue=fields["log10_pvalues"],
        n=question.rows.n,
        measure=measure.name,
        estimator=measure.title,
        method="permutation" if resampling else "analytic",
        resampling=resampling,
        notes=tuple(testing.notes),
    )
