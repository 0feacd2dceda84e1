"""Dependence between two variables."""

from typing import Any, Literal

import numpy as np

from covaria.basics import CONSTANT, INFINITE, MISSING, InputError
from covaria.data.inputs import as_variable, check_same_rows
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.measures.catalogue import MeasureLike, resolve
from covaria.measures.distance import BiasCorrectedDistanceCorrelation, DistanceCorrelation
from covaria.measures.distance.partial import partial_square
from covaria.measures.protocol import Measure, Pairs
from covaria.tasks.placement import Device, place
from covaria.tasks.scoring import reasons_to_skip, refusal

NanPolicy = Literal["raise", "omit"]

ONE_PAIR = Pairs(1)
_THREADED_ROWS = 30_000
"""Below this, starting threads costs more than preparing two variables side by side saves."""
_FEW_LABELS = 10
"""So few may all differ without being an identifier."""


class Sample:
    """The variables of a pair function: checked, of one length and with no missing cell."""

    def __init__(self, measure: Measure[Any], nan_policy: NanPolicy, **inputs: Any) -> None:
        if nan_policy not in ("raise", "omit"):
            raise InputError(f'nan_policy must be "raise" or "omit", not {nan_policy!r}')
        self.measure = measure
        self.variables: list[Variables] = []
        lengths, flags = {}, 0
        for label, data in inputs.items():
            variable = as_variable(data, label)
            if not measure.takes(variable.kind):
                raise InputError(f"{label} {refusal(measure, variable.kind)}")
            flags |= _check_cells(variable, label, nan_policy)
            self.variables.append(variable)
            lengths[label] = data, variable.n
        check_same_rows(**lengths)
        self.n = self.given_rows = variable.n
        self.rows = None
        """The rows kept, if any were left out."""
        if flags & MISSING:
            self.rows = np.flatnonzero(np.all([one.present()[0] for one in self.variables], 0))
            self.variables = [one.take_rows(self.rows) for one in self.variables]
            self.n, flags = len(self.rows), max(one.validity_flags()[0] for one in self.variables)
        self.has_constant = bool(flags & CONSTANT)
        if self.n < measure.least_rows:
            raise InputError(
                f"{measure.title} needs at least {measure.least_rows} complete rows, not {self.n}"
            )

    def prepare(self) -> list[Any]:
        if self.n < _THREADED_ROWS:
            return [self.measure.prepare(variable) for variable in self.variables]
        return parallel_map(self.measure.prepare, self.variables)


def _check_cells(variable: Variables, label: str, nan_policy: NanPolicy) -> int:
    flags = variable.validity_flags().item()
    if flags & INFINITE:
        row = np.argwhere(np.isinf(variable.values[0]))[0, 0]
        raise InputError(f"{label} holds an infinity at row {row}; remove it or make it NaN")
    if variable.kind is Kind.CATEGORY and variable.n > _FEW_LABELS and not flags & CONSTANT:
        for reason in reasons_to_skip(variable, np.array([flags]), 0).values():
            raise InputError(f"{label} is text, and {reason}; if it holds numbers, convert it")
    if flags & MISSING and nan_policy == "raise":
        row = np.argmin(variable.present()[0])
        raise InputError(
            f"{label} has a missing value (NaN) at row {row}; "
            'pass nan_policy="omit" to leave such rows out'
        )
    return flags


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
    """The dependence between two variables, by any measure. A directed one means x -> y.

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
        sample = Sample(measure, nan_policy, x=x, y=y)
        if sample.has_constant:
            return measure.constant_score
        xs, ys = sample.prepare()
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
    """Distance correlation: 0 only under independence, and 1 for a straight line.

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
        sample = Sample(measure, nan_policy, x=x, y=y)
        if sample.has_constant:
            return 0.0
        xs, ys = sample.prepare()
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
    """Distance covariance, whose square is in the units of x times those of y.

    The parameters are those of `dcor`. Timestamps and durations count in seconds.

    Examples
    --------
    >>> round(dcov([1, 2, 4, 7, 11, 16], [3, 1, 4, 9, 7, 12]), 4)
    3.1388
    """
    measure = _distance_measure(bias_corrected, exponent)
    measure, running = place(measure, (x, y), n_jobs, progress, device)
    with running:
        sample = Sample(measure, nan_policy, x=x, y=y)
        if sample.has_constant:
            return 0.0
        xs, ys = sample.prepare()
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
    """The distance correlation of x and y that is left once z is projected out.

    It is on the squared scale, from -1 to 1, as `pdcor` of R's energy is. Zero does not mean
    conditional independence, nor the reverse. The cost and the parameters are those of `dcor`.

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
        sample = Sample(measure, nan_policy, x=x, y=y, z=z)
        if any(variable.validity_flags().item() for variable in sample.variables[:2]):
            return 0.0
        xs, ys, zs = sample.prepare()
        squares = [measure.squared(*two, ONE_PAIR) for two in [(xs, ys), (xs, zs), (ys, zs)]]
        return partial_square(*squares).item()
