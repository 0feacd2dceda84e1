"""Dependence between two variables."""

from typing import Any

import numpy as np

from covaria.basics import InputError
from covaria.data.inputs import as_columns
from covaria.data.sources import WithRanks
from covaria.data.variables import Kind, Variables, join
from covaria.executors.threads import parallel_map
from covaria.measures.catalogue import MeasureLike, resolve
from covaria.measures.distance import BiasCorrectedDistanceCorrelation, DistanceCorrelation
from covaria.measures.distance.partial import partial_square
from covaria.measures.protocol import Measure, Pairs
from covaria.tasks.batches import refusal
from covaria.tasks.opening import open_pair
from covaria.tasks.options import DataOptions, NanPolicy
from covaria.tasks.placement import Device, place
from covaria.tasks.question import Question, check_cells
from covaria.tasks.scoring import prepare_both

ONE_PAIR = Pairs(1)
_SHORT_ROWS = 10_000


def complete_pair(
    question: Question, measure: Measure[Any], nan_policy: NanPolicy
) -> tuple[Question, bool]:
    """Do as `Question.complete` does, once the measure is known to take these variables."""
    for label, variable in zip(question.labels, (question.x, question.y), strict=True):
        if not measure.takes(variable.kind):
            raise InputError(f"{label} {refusal(measure, variable.kind)}")
    question, has_constant = question.complete(nan_policy)
    if (n := question.rows.n) < measure.least_rows:
        raise InputError(
            f"{measure.title} needs at least {measure.least_rows} complete rows, not {n}"
        )
    return question, has_constant


def _are_floats(x: Any, y: Any) -> bool:
    """Whether these are two short, plain arrays that pair up."""
    if type(x) is not np.ndarray or type(y) is not np.ndarray or x.shape != y.shape:
        return False
    is_short = x.ndim == 1 and len(x) < _SHORT_ROWS
    return is_short and x.dtype == y.dtype == np.float64 and x.flags.aligned and y.flags.aligned


def _prepared(measure: Measure[Any], nan_policy: NanPolicy, x: Any, y: Any) -> list[Any] | None:
    """Prepare x and y to be scored, or return None if either is constant."""
    if _are_floats(x, y) and len(x) >= measure.least_rows and nan_policy == "raise":
        # Opening a question would add half to a short call, and find nothing to do.
        xs, ys = Variables(Kind.NUMBER, x[None]), Variables(Kind.NUMBER, y[None])
        if not (xs.validity_flags().item() or ys.validity_flags().item()):
            return prepare_both(measure, xs, ys)
    question = open_pair(x, y)
    question = question.viewed(WithRanks) if measure.uses_ranks else question
    question, has_constant = complete_pair(question, measure, nan_policy)
    return None if has_constant else prepare_both(measure, question.x, question.y)


def dependence(
    x: Any,
    y: Any,
    *,
    measure: MeasureLike = "dcor",
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
    device: Device = None,
) -> float:
    """Measure the dependence between two variables, by any measure. A directed one means x -> y.

    Parameters
    ----------
    x, y : list, array, series or frame
        One row per sample. Several columns make a vector.
    measure : str, Measure or callable
        A name in `covaria.measures.CATALOGUE`, a measure with options, or a function of two arrays.
    nan_policy : {"raise", "omit"}
        Whether a missing cell is an error, or its row is left out.
    n_jobs : int, optional
        Threads to use; by default, every core that the process may use.
    progress : bool, optional
        Whether long work shows a bar; by default, if standard error is a terminal.
    device : {"cpu", "cuda"}, optional
        By default, where the data lies. Distance correlation and HSIC have a path for a GPU.

    Returns
    -------
    float
        The measure's score.

    Examples
    --------
    >>> x = [-2, -1, 0, 1, 2]
    >>> round(abs(dependence(x, [4, 1, 0, 1, 4], measure="pearson")), 4)
    0.0
    >>> round(dependence(x, [4, 1, 0, 1, 4]), 4)
    0.5159
    """
    measure, running = place(resolve(measure), (x, y), n_jobs, progress, device)
    with running:
        if (prepared := _prepared(measure, nan_policy, x, y)) is None:
            return measure.constant_score
        xs, ys = prepared
        return measure.score(xs, ys, ONE_PAIR).item()


def _distance_measure(bias_corrected: bool, exponent: float) -> DistanceCorrelation:
    return (BiasCorrectedDistanceCorrelation if bias_corrected else DistanceCorrelation)(exponent)


def dcor(
    x: Any,
    y: Any,
    *,
    bias_corrected: bool = False,
    squared: bool = False,
    exponent: float = 1.0,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
    device: Device = None,
) -> float:
    """Compute distance correlation: 0 only under independence, and 1 for a straight line.

    It is exact, ties included, and takes O(n log n) time for scalars and categories. Vectors, and
    exponents other than 1, take O(n^2) time. Memory is O(n). A constant variable gives 0.

    Parameters
    ----------
    x, y, nan_policy, n_jobs, progress, device
        As in `dependence`.
    bias_corrected : bool
        Use the U-centred estimator, whose square averages 0 under independence and so can be
        negative. Unless `squared`, the result is then its signed root.
    squared : bool
        Return the square. With `bias_corrected`, that is `bcdcor` of R's energy.
    exponent : float
        The power of the distances, above 0 and at most 2.

    Returns
    -------
    float
        The correlation, from 0 to 1. A bias-corrected one can be negative.

    References
    ----------
    Huo and Szekely (2016), Fast computing for distance covariance, Technometrics 58.

    Examples
    --------
    >>> x, y = [1, 2, 4, 7, 11, 16], [3, 1, 4, 9, 7, 12]
    >>> round(dcor(x, y), 4), round(dcor(x, y, bias_corrected=True, squared=True), 4)
    (0.9177, 0.7254)
    """
    measure = _distance_measure(bias_corrected, exponent)
    measure, running = place(measure, (x, y), n_jobs, progress, device)
    with running:
        if (prepared := _prepared(measure, nan_policy, x, y)) is None:
            return 0.0
        xs, ys = prepared
        return (measure.squared if squared else measure.score)(xs, ys, ONE_PAIR).item()


def dcov(
    x: Any,
    y: Any,
    *,
    bias_corrected: bool = False,
    squared: bool = False,
    exponent: float = 1.0,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
    device: Device = None,
) -> float:
    """Compute distance covariance, whose square is in the units of x times those of y.

    The parameters are those of `dcor`. Timestamps and durations count in seconds.

    Returns
    -------
    float
        The covariance, or its square.

    Examples
    --------
    >>> round(dcov([1, 2, 4, 7, 11, 16], [3, 1, 4, 9, 7, 12]), 4)
    3.1388
    """
    measure = _distance_measure(bias_corrected, exponent)
    measure, running = place(measure, (x, y), n_jobs, progress, device)
    with running:
        if (prepared := _prepared(measure, nan_policy, x, y)) is None:
            return 0.0
        xs, ys = prepared
        return measure.covariance(xs, ys, ONE_PAIR, squared).item()


def partial_dcor(
    x: Any,
    y: Any,
    z: Any,
    *,
    exponent: float = 1.0,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
    device: Device = None,
) -> float:
    """Compute the distance correlation of x and y that is left once z is projected out.

    It is on the squared scale, from -1 to 1, as `pdcor` of R's energy is. Zero does not mean
    conditional independence, nor the reverse. The cost and the parameters are those of `dcor`.

    Returns
    -------
    float
        The partial distance correlation.

    References
    ----------
    Szekely and Rizzo (2014), Partial distance correlation with methods for dissimilarities.

    Examples
    --------
    >>> z = [1, 2, 4, 7, 11, 16]
    >>> partial_dcor(z, [3, 1, 4, 9, 7, 12], z)
    0.0
    """
    measure = BiasCorrectedDistanceCorrelation(exponent)
    measure, running = place(measure, (x, y, z), n_jobs, progress, device)
    with running:
        check_cells(as_columns(z, "z"), "z", nan_policy)
        question, has_constant = complete_pair(
            open_pair(x, y, options=DataOptions(given=z)), measure, nan_policy
        )
        if has_constant:
            return 0.0
        known = join(list((question.rows.covariates or {}).values()))
        xs, ys, zs = parallel_map(measure.prepare, [question.x, question.y, known])
        squares = [measure.squared(*two, ONE_PAIR) for two in [(xs, ys), (xs, zs), (ys, zs)]]
        return partial_square(*squares).item()
