"""A test of independence between two variables."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from covaria.display import Table
from covaria.inference.resampling import Rng
from covaria.measures.catalogue import MeasureLike
from covaria.tasks.measuring import ChosenMeasure, guard_notes
from covaria.tasks.opening import open_pair
from covaria.tasks.pairs.scores import complete_pair
from covaria.tasks.placement import Device
from covaria.tasks.question import NanPolicy
from covaria.tasks.results import Result
from covaria.tasks.significance.choice import IsSerial
from covaria.tasks.significance.testing import Method, Significance, Testing, TestOptions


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
    given: tuple[Hashable, ...] = ()
    """The names of the covariates; and below, of the strata and of a censored y's events."""
    strata: tuple[Hashable, ...] = ()
    event: tuple[Hashable, ...] = ()
    pulled_in: dict[Hashable, int] = field(default_factory=dict)
    """How many cells of a column were gross outliers."""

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
    measure: MeasureLike | None = None,
    given: Any = None,
    event: Any = None,
    method: Method = "auto",
    n_resamples: int = 9999,
    rng: Rng = 0,
    serial: IsSerial = "auto",
    time: Any = None,
    clusters: Any = None,
    strata: Any = None,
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
        The statistic is then `dependence(x, y, measure=measure)`. By default it is "dcor_bc", with
        gross outliers and sentinels pulled in.
    method : {"auto", "analytic", "permutation"}
        "auto" is analytic where the measure has a sound formula and there are 30 rows or more.
    n_resamples : int
        The p-value is (1 + resamples at least as extreme) / (1 + `n_resamples`).
    rng : int, Generator or None
        Seeds the resamples. The p-value does not depend on `n_jobs`.
    given : data, optional
        Covariates of any kind. The test is then of conditional independence, by a measure of its
        own. Rows that lack a covariate are left out.
    event : data, optional
        y is a time that may be censored: this is 1 where the event was seen, and 0 elsewhere.
    serial : {"auto", True, False}
        Whether the rows are a series. "auto" uses the series test where they are, and both
        variables have memory; it also counts copied rows once. False takes them as independent.
    time : data, optional
        Each row's time, in any order. A pandas time index needs no naming.
    clusters : labels, optional
        The subject of each row. Subjects, and not rows, are then taken as independent.
    strata : labels, optional
        The batch or group of each row. Only dependence within them counts.
    client : dask.distributed.Client or address, optional
        A cluster to share the resamples among. The p-value stays the same.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 100)
    >>> result = independence_test(x, x**2)
    >>> result.method, result.pvalue < 1e-6
    ('analytic', True)
    """
    chosen, running = ChosenMeasure.of(measure).placed((x, y), n_jobs, progress, device, client)
    options = TestOptions(method, n_resamples, rng, serial)
    with running:
        about = {"given": given, "strata": strata, "clusters": clusters, "time": time}
        question = open_pair(x, y, event=event, **about)
        question, has_constant = complete_pair(question, chosen.measure, nan_policy)
        question, pulled_in = question.guarded() if chosen.is_default else question, {}
        name, title = chosen.measure.name, chosen.measure.title
        if has_constant:
            statistic = chosen.measure.constant_score
            found = Significance.of_no_dependence(question.notes)
        else:
            testing = Testing(question, chosen, options, has_target=True)
            question, name, title = testing.question, testing.name, testing.title
            statistic, found = testing.run_pair()
            pulled_in = question.pulled_in(of_candidates=True) if chosen.is_default else {}
    fields, resampling = (
        found.fields(np.ndarray.item),
        (found.method or "").removeprefix("analytic"),
    )
    return HypothesisTest(
        statistic=statistic,
        pvalue=fields["pvalues"],
        log10_pvalue=fields["log10_pvalues"],
        n=question.rows.n,
        measure=name,
        estimator=title,
        method="permutation" if resampling else "analytic",
        resampling=resampling,
        hypothesis="conditional " * bool(question.rows.held_fixed) + "independence",
        notes=(*guard_notes(pulled_in), *found.notes),
        pulled_in=pulled_in,
        **question.rows.names(),
    )
