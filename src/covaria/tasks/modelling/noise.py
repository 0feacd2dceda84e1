"""The error that no model of some inputs can beat, and the Gamma test's view of it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.data.inputs import each_column
from covaria.data.variables import Kind
from covaria.display import Table, name_column
from covaria.executors.threads import running, tracked
from covaria.inference.resampling import Rng, seed_of
from covaria.measures.shared import regression as scales
from covaria.messages import Option
from covaria.noise.differences import fit_line
from covaria.noise.methods import METHODS, Estimator
from covaria.noise.neighbours import GAMMA_NEIGHBOURS, rank_means
from covaria.tasks.opening import open_table
from covaria.tasks.question import NanPolicy
from covaria.tasks.results import Result, skip_remarks
from covaria.text import counted

M_TEST_POINTS = 16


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
    skipped: dict[Hashable, str]
    notes: list[str]

    def headline(self) -> str:
        return f"Noise by {METHODS[self.method].title}, {_extent(self.inputs, self.n)}"

    def table(self) -> Table:
        return {
            "output": name_column(self.outputs),
            "residual_variance": self.residual_variance,
            "noise_sd": np.sqrt(np.maximum(self.residual_variance, 0.0)),
            "variance": self.variance,
            "predictability": self.predictability,
        }

    def remarks(self) -> list[str]:
        return _cautions(self, self.residual_variance)

    def details(self) -> dict[str, Any]:
        return {"method": self.method, "n": self.n, "inputs": list(map(str, self.inputs))}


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
    skipped: dict[Hashable, str]
    notes: list[str]

    def headline(self) -> str:
        return f"Gamma test with {len(self.deltas)} neighbours, {_extent(self.inputs, self.n)}"

    def table(self) -> Table:
        figures = {"gamma": self.gamma, "slope": self.slope, "v_ratio": self.v_ratio}
        columns = {name: np.atleast_1d(figure) for name, figure in figures.items()}
        return {"output": name_column(self.outputs), **columns}

    def remarks(self) -> list[str]:
        return _cautions(self, np.atleast_1d(self.gamma))

    def details(self) -> dict[str, Any]:
        curve = {"sizes": self.m_test_sizes.tolist(), "gammas": self.m_test_gammas.tolist()}
        return {"n": self.n, "inputs": list(map(str, self.inputs)), "m_test": curve}


def _extent(inputs: list[Hashable], n: int) -> str:
    return f"from {counted(len(inputs), 'input')} on {n:,} rows"


def _cautions(result: NoiseEstimate | GammaTest, estimates: FloatArray) -> list[str]:
    cautions = list(result.notes)
    if (estimates < 0).any():
        cautions.append("A negative estimate means too little noise to measure on these rows.")
    if len(result.inputs) > 5:
        cautions.append(
            "With this many inputs, neighbours are far apart and the estimate is rough: "
            "select inputs first."
        )
    return cautions + skip_remarks(result.skipped)


class _Regression:
    """Complete rows: standardised inputs, and standardised outputs with their scales."""

    def __init__(
        self,
        X: Any,
        y: Any,
        categorical: Any,
        nan_policy: NanPolicy,
        estimator: Estimator,
        min_rows: int | None = None,
    ) -> None:
        question = open_table(X, y, categorical=categorical)
        question = question if min_rows is None else question.usable(min_rows)
        assert question.targets is not None
        ys = each_column(question.targets, "y")
        for name, column in ys.items():
            if column.kind is Kind.CATEGORY:
                raise InputError(
                    f"the output {name!r} is a category, which has no variance; score it with ",
                    Option("measure", "predictability"),
                )
        self.question = question = question.complete(nan_policy)[0]
        if question.rows.n < 2:
            raise InputError("a noise estimate needs at least 2 complete rows, not 1")
        xs = each_column(question.candidates, "X")
        xs = {name: x for name, x in xs.items() if x.values.min() < x.values.max()}
        if not xs:
            raise InputError("every input is constant; the noise is then just the variance of y")
        self.estimator = estimator
        self.input_names, self.output_names = list(xs), list(ys)
        self.design = scales.design_of(list(xs.values()), keep_spacing=estimator.name == "grid")
        raw = question.y.coordinates()
        self.y = scales.standardised(raw)
        self.deviations = scales.deviations(raw, self.y)
        self.single = len(ys) == 1 and len(getattr(y, "shape", ())) != 2

    def in_units(self, squares: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return squares * self.deviations * self.deviations

    def as_shares(self, squares: FloatArray) -> FloatArray:
        return np.where(self.deviations > 0, squares * (1 - 1 / self.design.n), np.nan)

    def shaped(self, by_output: FloatArray) -> Any:
        if not self.single:
            return by_output
        return by_output[..., 0] if by_output.ndim > 1 else by_output.item()

    def estimate(self) -> NoiseEstimate:
        estimator = self.estimator
        noise, n = estimator.estimate(self.design, self.y), self.design.n
        variances = self.in_units(np.full(len(noise), n / (n - 1)))
        return NoiseEstimate(
            *(self.output_names, self.input_names, self.in_units(noise), variances),
            *(1 - self.as_shares(noise), n, estimator.choose(self.design)),
            *(dict(self.question.skipped), list(self.question.notes)),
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
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Any:
    """The variance of e in y = f(X) + e: the mean squared error that no model of X can beat.

    Inputs are standardised, and ties are averaged, so neither their units nor the order of the
    rows matter. Memory is O(n). docs/residual-variance.md compares the methods.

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
    nan_policy, n_jobs, progress
        As in `dependence`.

    Examples
    --------
    >>> round(residual_variance([1, 2, 3, 4], [1, 3, 2, 4], method="rice"), 9)
    1.5
    """
    estimator = Estimator(
        method,
        bandwidth=bandwidth,
        debias=debias,
        order=order,
        neighbours=neighbours,
        smoothing=smoothing,
    )
    with running(n_jobs, progress):
        data = _Regression(X, y, categorical, nan_policy, estimator)
        return data.shaped(data.estimate().residual_variance.copy())


def estimate_noise(
    X: Any,
    y: Any,
    *,
    method: str = "auto",
    categorical: Any = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
    progress: bool | None = None,
    min_rows: int | None = None,
    **options: Any,
) -> NoiseEstimate:
    """`residual_variance`, as a result that also holds the method used and the predictability.

    With `min_rows`, an input that `screen` would skip is left out, and `.skipped` says why. So a
    mostly empty column does not cost the others their rows.

    Examples
    --------
    >>> estimate_noise(range(100), np.sin(np.arange(100) / 9)).method
    'spline'
    """
    estimator = Estimator(method, **options)
    with running(n_jobs, progress):
        return _Regression(X, y, categorical, nan_policy, estimator, min_rows).estimate()


def gamma_test(
    X: Any,
    y: Any,
    *,
    neighbours: int = GAMMA_NEIGHBOURS,
    categorical: Any = None,
    nan_policy: NanPolicy = "raise",
    min_rows: int | None = None,
    rng: Rng = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> GammaTest:
    """The Gamma test: the noise variance, the roughness of f, and whether there are enough rows.

    The parameters are those of `estimate_noise`. `rng` draws the samples of the M-test.

    References
    ----------
    Evans and Jones (2002), A proof of the Gamma test, Proceedings of the Royal Society A 458.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200)
    >>> abs(gamma_test(x, 3 * x).v_ratio) < 1e-9
    True
    """
    estimator = Estimator("gamma", neighbours=neighbours)
    with running(n_jobs, progress):
        data = _Regression(X, y, categorical, nan_policy, estimator, min_rows)
        design, n = data.design, data.design.n
        estimator.choose(design)
        deltas, gammas = rank_means(design, design.gather(data.y), neighbours)
        gamma, slope = fit_line(deltas, gammas, np.ones(neighbours))

        shuffled = np.random.default_rng(seed_of(rng)).permutation(
            np.lexsort([*data.y.T, design.site_of_row])
        )
        smallest = min(n, max(3 * neighbours, n // 100))
        sizes = np.unique(np.geomspace(smallest, n, M_TEST_POINTS).round().astype(np.int64))
        curve = [
            estimator.estimate(design.of_rows(rows), data.y[rows])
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
        m_test_gammas=data.shaped(data.in_units(np.array([*curve, gamma]))),
        n=n,
        skipped=dict(data.question.skipped),
        notes=list(data.question.notes),
    )
