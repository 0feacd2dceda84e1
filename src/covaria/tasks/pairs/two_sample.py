"""A test of whether two samples come from one distribution.

That is a test of independence between the pooled rows and the sample that each came from. The
energy distance is a multiple of their distance covariance, and the MMD of their HSIC.
"""

from collections.abc import Mapping
from dataclasses import replace
from math import expm1
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from covaria.basics import InputError
from covaria.checks import check_choice
from covaria.data.inputs import as_source
from covaria.data.variables import Variables
from covaria.decisions import Estimated
from covaria.executors.threads import running
from covaria.inference.resampling import Rng
from covaria.kernels.tensors import is_tensor, plain_tensor
from covaria.measures.distance import DistanceCorrelation
from covaria.measures.hsic import HSIC
from covaria.tasks.opening import open_pair
from covaria.tasks.options import Method, NanPolicy
from covaria.tasks.pairs.independence import HypothesisTest, independence_test
from covaria.tasks.pairs.scores import complete_pair, dcov, dependence

_DRAWN_PAIRS = 500_000


def two_sample_test(
    a: Any,
    b: Any,
    *,
    statistic: Literal["mmd", "energy"] | None = None,
    bandwidth: float | None = None,
    method: Method = "auto",
    n_resamples: int = 9999,
    rng: Rng = 0,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> HypothesisTest:
    """Test whether two samples of numbers, vectors or categories have the same distribution.

    By default the p-value is that of `independence_test` between the rows and their sample, and the
    statistic is "mmd". That takes about linear time. To name a statistic or a bandwidth is to test
    that statistic alone, which for vectors takes O(n^2) time for each permutation.

    Parameters
    ----------
    a, b : list, array, series or frame
        One row per sample, with the same columns. They may differ in length.
    statistic : {"mmd", "energy"}, optional
        The unbiased squared maximum mean discrepancy under a Gaussian kernel, which can be
        negative; or the energy distance, 2 E|a - b| - E|a - a'| - E|b - b'| over all pairs of rows.
    bandwidth : float, optional
        For "mmd": the kernel's sigma. By default, the median pooled distance that is not 0.
    method, n_resamples, rng, nan_policy, n_jobs, progress
        As in `independence_test`.

    Returns
    -------
    HypothesisTest
        The statistic and its p-value.

    Examples
    --------
    >>> narrow, wide = np.linspace(-1, 1, 60), np.linspace(-3, 3, 80)
    >>> two_sample_test(narrow, wide).pvalue < 1e-4
    True
    >>> round(two_sample_test([0, 1, 2], [4, 6], statistic="energy").statistic, 4)
    6.1111
    """
    check_choice("statistic", statistic, ("mmd", "energy", None))
    is_default, statistic = statistic is None and bandwidth is None, statistic or "mmd"
    if statistic == "energy" and bandwidth is not None:
        raise InputError('the energy distance has no bandwidth; leave it out, or use "mmd"')
    kernel, distance = HSIC(bandwidth=bandwidth, normalised=False), DistanceCorrelation()
    with running(n_jobs, progress):
        samples = open_pair(a, a, ("a", "a")), open_pair(b, b, ("b", "b"))
        m, n = (complete_pair(one, distance, nan_policy)[0].rows.n for one in samples)
        pooled = _pool(a, b, samples[0].x.kind.value, samples[1].x.kind.value)
        # The two labels lie one bandwidth apart.
        labels = np.repeat([0.0, bandwidth or 1.0], [one.rows.n for one in samples])
        test = independence_test(
            pooled,
            labels,
            measure=None if is_default else kernel if statistic == "mmd" else distance,
            method=method,
            n_resamples=n_resamples,
            rng=rng,
            serial=False,
            duplicates="keep",
            nan_policy=nan_policy,
        )
        both = test.n
        if statistic == "energy":
            covariance = dcov(pooled, labels, squared=True, nan_policy=nan_policy)
            value, title = covariance / (2 * (m * n / both**2) ** 2), "energy distance"
        elif test.decided(Estimated):
            value, title = (
                _estimated_mmd(
                    complete_pair(open_pair(pooled, labels), kernel, nan_policy)[0].x, m
                ),
                "unbiased squared MMD",
            )
        else:
            covariance = (
                dependence(pooled, labels, measure=kernel, nan_policy=nan_policy)
                if is_default
                else test.statistic
            )
            share = m * (m - 1) * n * (n - 1) / (both * (both - 1) * (both - 2) * (both - 3))
            value, title = covariance / (-2 * expm1(-0.5) * share), "unbiased squared MMD"
    hypothesis = "equal distributions"
    return replace(test, statistic=value, measure=statistic, estimator=title, hypothesis=hypothesis)


def _estimated_mmd(pooled: Variables, m: int) -> float:
    """Average the kernel over random pairs of rows, of which the first m are the first sample."""
    rng, points = np.random.default_rng(0), HSIC().prepare(pooled).points[0]
    sizes, total = np.array([m, pooled.n - m]), 0.0
    for left, right, weight in [(0, 0, 1), (1, 1, 1), (0, 1, -2)]:
        first = rng.integers(sizes[left], size=_DRAWN_PAIRS)
        second = rng.integers(max(sizes[right] - (left == right), 1), size=_DRAWN_PAIRS)
        second += m * right + (left == right) * (second >= first)
        squares = sum(
            np.square(axis[m * left + first] - axis.take(second, mode="clip")) for axis in points
        )
        total += weight * np.exp(-squares / 2).mean()
    return total


def _pool(a: Any, b: Any, a_kind: str, b_kind: str) -> NDArray[Any]:
    """The cells as given: converting each sample would give it an origin and codes of its own."""
    a_names, b_names = list(as_source(a, "a").names), list(as_source(b, "b").names)
    if len(a_names) != len(b_names):
        raise InputError(
            f"a has {len(a_names)} columns and b has {len(b_names)}; give both the same columns, "
            "with one row per sample"
        )
    if a_names != b_names and set(a_names) == set(b_names):
        raise InputError("a and b have their columns in different orders; put them in the same one")
    if a_kind != b_kind:
        raise InputError(f"a is a {a_kind} and b is a {b_kind}; convert them to the same type")
    cells = [_cells(a, "a"), _cells(b, "b")]
    types = {part.dtype.kind for part in cells}
    if len(types) > 1 and types & set("mM") and "O" not in types:
        raise InputError("only one of a and b holds times of this kind; convert the other too")
    masked = any(isinstance(part, np.ma.MaskedArray) for part in cells)
    return np.ma.concatenate(cells) if masked else np.concatenate(cells)


def _cells(sample: Any, label: str) -> NDArray[Any]:
    if isinstance(sample, Mapping):
        return np.hstack([_cells(column, label).astype(object) for column in sample.values()])
    cells = np.asanyarray(plain_tensor(sample) if is_tensor(sample) else sample)
    if not cells.ndim:
        raise TypeError(f"{label} must be in memory, not a {type(sample).__name__}; read it first")
    if cells.dtype.names:
        return _cells({name: cells[name] for name in cells.dtype.names}, label)
    if isinstance(sample, list | tuple) and cells.dtype.kind in "US":
        cells = np.array(sample, object)  # NumPy would turn the numbers among the text into text
    return cells.reshape(len(cells), -1)
