"""A test of independence between two variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.display import Table
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike
from covaria.tasks.asking import asking
from covaria.tasks.options import Duplicates, Method, NanPolicy, Switch
from covaria.tasks.pairs.scores import complete_pair
from covaria.tasks.placement import Device
from covaria.tasks.results import Result
from covaria.tasks.significance.testing import no_dependence


@dataclass(frozen=True, eq=False, repr=False)
class HypothesisTest(Result):
    statistic: float
    pvalue: float
    log10_pvalue: float
    """This is still exact where `pvalue` underflows to 0."""
    n: int
    measure: str
    estimator: str
    method: str
    """Either "analytic" or "permutation"."""
    resampling: str = ""
    """The number and kind of resamples, if any."""
    hypothesis: str = "independence"
    doubtful: bool = False
    """Whether the finding holds only if the rows are independent, which the data cannot settle."""
    other_pvalue: float = np.nan
    """The p-value under the other reading of the rows' order; NaN if there is only one."""

    def headline(self) -> str:
        how = self.resampling or "analytic p-value"
        return f"Test of {self.hypothesis} by {self.estimator} ({how})"

    def table(self) -> Table:
        tests = ["doubtful", "pvalue", "other_pvalue"] if self.doubtful else ["pvalue"]
        return {name: np.array([getattr(self, name)]) for name in ("statistic", *tests, "n")}

    def details(self) -> dict[str, Any]:
        return {"measure": self.measure, "method": self.method, "log10_pvalue": self.log10_pvalue}


def independence_test(
    x: Any,
    y: Any,
    *,
    measure: MeasureLike | None = None,
    given: Any = None,
    event: Any = None,
    event_value: Any = None,
    method: Method = "auto",
    n_resamples: int = 9999,
    rng: Rng = 0,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    strata: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
    device: Device = None,
    client: Any = None,
) -> HypothesisTest:
    """Test whether x and y are independent. docs/p-values.md says which test runs.

    Parameters
    ----------
    x, y, nan_policy, n_jobs, progress, device
        As in `dependence`.
    measure : str, Measure or callable, optional
        The statistic is then `dependence(x, y, measure=measure)`. By default it is "dcor_bc",
        and the p-value also weighs bends, waves, rings, thresholds and changing spread.
    method : {"auto", "analytic", "permutation"}
        "auto" is analytic where the measure has a sound formula and there are enough rows.
    n_resamples : int
        The p-value is (1 + resamples at least as extreme) / (1 + `n_resamples`).
    rng : int, Generator or None
        Seeds the resamples. The p-value does not depend on `n_jobs`.
    given : data, optional
        Covariates of any kind. The test is then of conditional independence, by a measure of its
        own. Rows that lack a covariate are left out.
    event : data, optional
        y is a time that may be censored: this is 1 where the event was seen, and 0 elsewhere.
    event_value : value or list of values, optional
        What marks an event in a column of other values, such as 2 or "Dead".
    serial : {"auto", True, False}
        Whether the rows are a series. "auto" takes them for one if they have times, or if the pair
        plainly is one. False takes them as independent.
    time : data, optional
        Each row's time, in any order. A pandas time index needs no naming.
    clusters : labels, optional
        The subject of each row. Subjects, and not rows, are then taken as independent.
    strata : labels, optional
        The batch or group of each row. Only dependence within them counts.
    guard : {"auto", True, False}
        Whether gross outliers, sentinels and infinities are pulled in. "auto" does so unless a
        measure is named.
    duplicates : {"auto", "keep", "drop"}
        What becomes of rows that are copies. "auto" counts them once if chance cannot explain them.
    client : dask.distributed.Client or address, optional
        A cluster to share the resamples among. The p-value stays the same.

    Returns
    -------
    HypothesisTest
        If the verdict turns on how the order of the rows is read, `.doubtful` is true, and
        `.other_pvalue` has the other answer.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 100)
    >>> result = independence_test(x, x**2)
    >>> result.method, result.pvalue < 1e-6
    ('analytic', True)
    """
    with asking(locals()) as asked:
        measure = asked.chosen.measure
        question, has_constant = complete_pair(asked.question, measure, nan_policy)
        if has_constant:
            statistic, found = measure.constant_score, no_dependence()
            decisions = *question.rows.decisions(), *question.decisions
            fields: dict[str, Any] = {"measure": measure.name, "estimator": measure.title}
            fields["decisions"] = decisions
        else:
            testing = asked.testing(question)
            statistic, found = testing.run_pair()
            fields = testing.fields(found)
    figures = found.fields(np.ndarray.item)
    resampling = figures["method"].removeprefix("analytic")
    return HypothesisTest(
        statistic=statistic,
        pvalue=figures["pvalues"],
        log10_pvalue=figures["log10_pvalues"],
        doubtful=figures["doubtful"],
        other_pvalue=figures["other_pvalues"],
        n=question.rows.n,
        method="permutation" if resampling else "analytic",
        resampling=resampling,
        hypothesis="conditional " * bool(question.rows.held_fixed) + "independence",
        **fields,
    )
