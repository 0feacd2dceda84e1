"""The noise that some inputs leave in y, and the Gamma test's view of it."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.decisions import Remark
from covaria.display import Table, name_column
from covaria.executors.threads import tracked
from covaria.inference.resampling import Rng, seed_of
from covaria.noise.methods import METHODS, Estimator
from covaria.noise.neighbours import GAMMA_NEIGHBOURS
from covaria.tasks.modelling.regression import FEW_INPUTS, FIT, LOCAL, Regression, regression
from covaria.tasks.options import Duplicates, NanPolicy, Switch
from covaria.tasks.results import Result
from covaria.text import counted, excerpt, some

M_TEST_POINTS = 16
_TITLES = {LOCAL: "a fit to neighbours", FIT: "the held-out error of a fit"}


@dataclass(frozen=True, eq=False, repr=False)
class NoiseEstimate(Result):
    """Each array has one entry per output."""

    outputs: list[Hashable]
    inputs: list[Hashable]
    residual_variance: FloatArray
    variance: FloatArray
    predictability: FloatArray
    """1 - residual variance / variance; NaN for a constant output."""
    n: int
    method: str
    """The one used, never "auto"."""
    linear_variance: FloatArray
    """The mean squared error of a linear fit, on rows that it did not see."""
    is_upper_bound: BoolArray
    """Whether the true noise may be much less, as neighbours lost to a fit or missed inputs."""
    selected: list[Hashable]
    """The inputs that "auto" found some output to need. A named method takes them all."""

    def headline(self) -> str:
        if self.is_upper_bound.all():
            return f"An upper bound on the noise, {_extent(self.inputs, self.n)}"
        title = _TITLES.get(self.method) or METHODS[self.method].title
        return f"Noise by {title}, {_extent(self.inputs, self.n)}"

    def table(self) -> Table:
        return {
            "output": name_column(self.outputs),
            "residual_variance": self.residual_variance,
            "noise_sd": np.sqrt(np.maximum(self.residual_variance, 0.0)),
            "variance": self.variance,
            "predictability": self.predictability,
            "linear_variance": self.linear_variance,
        }

    def summary(self) -> list[str]:
        if not self.is_upper_bound.any():
            return _cautions(self, self.residual_variance)
        bounded = [excerpt(str(name)) for name in compress(self.outputs, self.is_upper_bound)]
        which = "This" if self.is_upper_bound.all() else f"For {some(bounded)}, this"
        lines = [f"{which} is an upper bound: a better model of these inputs may leave less."]
        if 0 < len(self.selected) < len(self.inputs):
            lines.append(f"Selected: {some([excerpt(str(name)) for name in self.selected], 12)}.")
        return lines

    def details(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "n": self.n,
            "inputs": list(map(str, self.inputs)),
            "selected": list(map(str, self.selected)),
            "is_upper_bound": self.is_upper_bound.tolist(),
        }


@dataclass(frozen=True, eq=False, repr=False)
class GammaTest(Result):
    """With several outputs, the three figures are arrays and each curve has a column per output."""

    outputs: list[Hashable]
    inputs: list[Hashable]
    gamma: Any
    """The noise variance: where the line through `deltas` and `gammas` meets a distance of 0."""
    slope: Any
    """The roughness of f along standardised inputs; NaN if all neighbours are equally far."""
    v_ratio: Any
    """Gamma over the variance of y: near 0 for a smooth function, near 1 for pure noise."""
    deltas: FloatArray
    """The mean squared distance to the first, second, ... neighbour."""
    gammas: FloatArray
    """Half the mean squared difference of y from that neighbour's."""
    m_test_sizes: IntArray
    m_test_gammas: FloatArray
    """Gamma on growing random samples of the rows. A plateau shows that there are enough."""
    n: int

    def headline(self) -> str:
        return f"Gamma test with {len(self.deltas)} neighbours, {_extent(self.inputs, self.n)}"

    def table(self) -> Table:
        figures = {"gamma": self.gamma, "slope": self.slope, "v_ratio": self.v_ratio}
        columns = {name: np.atleast_1d(figure) for name, figure in figures.items()}
        return {"output": name_column(self.outputs), **columns}

    def summary(self) -> list[str]:
        return _cautions(self, np.atleast_1d(self.gamma))

    def details(self) -> dict[str, Any]:
        curve = {"sizes": self.m_test_sizes.tolist(), "gammas": self.m_test_gammas.tolist()}
        return {"n": self.n, "inputs": list(map(str, self.inputs)), "m_test": curve}


def _extent(inputs: list[Hashable], n: int) -> str:
    return f"from {counted(len(inputs), 'input')} on {n:,} rows"


def _cautions(result: NoiseEstimate | GammaTest, estimates: FloatArray) -> list[str]:
    cautions = []
    if (estimates < 0).any():
        cautions.append("A negative estimate means too little noise to measure on these rows.")
    if len(result.inputs) > FEW_INPUTS:
        cautions.append(
            "With this many inputs, neighbours are far apart and the estimate is rough: "
            "select inputs first."
        )
    return cautions


def _estimate(data: Regression) -> NoiseEstimate:
    estimate, n = data.estimate(), data.n
    noise = estimate.noise
    return NoiseEstimate(
        outputs=data.output_names,
        inputs=data.input_names,
        residual_variance=data.in_units(noise),
        variance=data.in_units(np.full(len(noise), n / (n - 1))),
        predictability=1 - data.as_shares(noise),
        n=n,
        method=estimate.method,
        is_upper_bound=estimate.is_upper_bound,
        selected=estimate.selected,
        skipped=data.skipped,
        decisions=(*data.decisions, *map(Remark, estimate.notes)),
        linear_variance=data.in_units(data.linear_errors),
    )


def residual_variance(
    X: Any,
    y: Any,
    *,
    method: str = "auto",
    bandwidth: float | None = None,
    debias: bool | None = None,
    order: int | None = None,
    neighbours: int | None = None,
    smoothing: float | None = None,
    categorical: Any = None,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Any:
    """The variance of e in y = f(X) + e: the mean squared error of the best possible model of X.

    By default it selects the inputs first. With more than five inputs, or where a fit does better
    than neighbours, it is only an upper bound, and `estimate_noise` says so.
    Inputs are standardised, and ties are averaged, so neither their units nor the order of
    independent rows matter. Memory is O(n). docs/residual-variance.md compares the methods.

    Parameters
    ----------
    X : list, array, series or frame
        One row per sample. Constant inputs are ignored.
    y : list, array, series, frame or the name of a column of X
        A one-dimensional y gives a float; a matrix gives an array with an entry per column.
    method : str
        For any inputs: "auto", "muller", "gamma", "delta", "hall_marron". For one input: "rice",
        "gasser", "optimal", "polynomial", "spline", "tong_wang". For a complete grid: "grid".
        "muller", "gamma" and "tong_wang" extrapolate, and so can be negative; "auto" cannot.
        It also never exceeds the held-out error of a fit by curves, pairs and boosted trees.
    bandwidth : float, optional
        The width of the Gaussian kernel of "muller" and "hall_marron", in standard deviations of
        the inputs. With `method="auto"`, this or `debias` means "muller".
    debias : bool, optional
        Whether "muller" extrapolates to a bandwidth of zero, as it does by default.
    order : int, optional
        The order of "optimal", "polynomial" and "grid", or the largest lag of "tong_wang".
    neighbours : int, optional
        How many "gamma" uses; by default 10.
    smoothing : float, optional
        The penalty of "spline", for x scaled to [0, 1]; by default, from cross-validation.
    categorical : names, optional
        Numeric columns of X to read as categories.
    serial, time, clusters
        As in `screen`. With "auto", "gamma" and "delta", neighbours then never come from a row's
        own stretch of time or subject.
    guard, duplicates
        As in `independence_test`. By default there is no guard if a method is named.
    nan_policy, n_jobs, progress
        As in `dependence`.

    Returns
    -------
    float or array
        The variance is in the squared units of y.

    Examples
    --------
    >>> round(residual_variance([1, 2, 3, 4], [1, 3, 2, 4], method="rice"), 9)
    1.5
    """
    settings = {"bandwidth": bandwidth, "debias": debias, "order": order, "neighbours": neighbours}
    with regression(locals(), Estimator(method, smoothing=smoothing, **settings)) as data:
        return data.shaped(data.in_units(data.estimate().noise))


def estimate_noise(
    X: Any,
    y: Any,
    *,
    method: str = "auto",
    categorical: Any = None,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
    min_rows: int | None = None,
    **options: Any,
) -> NoiseEstimate:
    """`residual_variance`, as a result that also holds the method used and the predictability.

    With `min_rows`, an input that `screen` would skip is left out, and `.skipped` says why. So a
    mostly empty column does not cost the others their rows.

    Returns
    -------
    NoiseEstimate
        It has a row for each output.

    Examples
    --------
    >>> estimate_noise(range(100), np.sin(np.arange(100) / 9)).method
    'spline'
    """
    with regression(locals(), Estimator(method, **options)) as data:
        return _estimate(data)


def gamma_test(
    X: Any,
    y: Any,
    *,
    neighbours: int = GAMMA_NEIGHBOURS,
    categorical: Any = None,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    nan_policy: NanPolicy = "raise",
    min_rows: int | None = None,
    rng: Rng = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> GammaTest:
    """The Gamma test: the noise variance, the roughness of f, and whether there are enough rows.

    The parameters are those of `estimate_noise`. `rng` draws the samples of the M-test.

    Returns
    -------
    GammaTest
        It has Gamma, the slope, the V-ratio, and Gamma on growing samples.

    References
    ----------
    Evans and Jones (2002), A proof of the Gamma test, Proceedings of the Royal Society A 458.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200)
    >>> abs(gamma_test(x, 3 * x).v_ratio) < 1e-9
    True
    """
    with regression(locals(), Estimator("gamma", neighbours=neighbours)) as data:
        design, n = data.design, data.design.n
        data.estimator.choose(design)
        deltas, gammas = data.rank_means(neighbours)
        intercept, slope = data.gamma_line(deltas, gammas)
        gamma, doubts = data.beyond_chance(intercept)

        shuffled = np.random.default_rng(seed_of(rng)).permutation(
            np.lexsort([*data.y.T, design.site_of_row])
        )
        smallest = min(
            n, max(3 * neighbours if data.structure.are_independent else 10 * neighbours, n // 100)
        )
        sizes = np.unique(np.geomspace(smallest, n, M_TEST_POINTS).round().astype(np.int64))
        curve = [
            data.gamma_line(*data.rank_means(neighbours, rows))[0]
            for rows in tracked((shuffled[:size] for size in sizes[:-1]), len(sizes) - 1, "M-test")
        ]
    return GammaTest(
        outputs=data.output_names,
        inputs=data.input_names,
        gamma=data.shaped(data.in_units(gamma)),
        slope=data.shaped(data.in_units(slope)),
        v_ratio=data.shaped(data.as_shares(gamma)),
        deltas=deltas,
        gammas=data.shaped(data.in_units(gammas)),
        m_test_sizes=sizes,
        m_test_gammas=data.shaped(data.in_units(np.array([*curve, intercept]))),
        n=n,
        skipped=data.skipped,
        decisions=(*data.decisions, *map(Remark, doubts)),
    )
