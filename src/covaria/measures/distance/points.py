"""Vectors, and exponents other than 1: the Brownian kernel about the median, streamed."""

from typing import Self

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu.pairwise import BROWNIAN, CATEGORY, Cloud
from covaria.measures.distance.categories import Categories
from covaria.measures.distance.forms import Form
from covaria.measures.distance.scalars import Scalars
from covaria.measures.shared.streaming import centred_sums, make_cloud, permute_cloud

_NEGLIGIBLE = 2.0**-480
"""The square of anything smaller is subnormal, and slow."""
_FAR = 64.0
"""A point this many times as far out as the third farthest would swamp the others' digits."""


class Points(Form):
    def __init__(self, clouds: list[Cloud], power: FloatArray, n: int, diagonal: float) -> None:
        self.clouds, self.power, self.n, self.diagonal = clouds, power, n, diagonal

    @classmethod
    def of(cls, values: FloatArray, exponent: float, diagonal: float) -> Self:
        """From (k, n) or (k, n, d) values."""
        n = values.shape[1]
        made = [_brownian_cloud(points.reshape(n, -1), exponent, diagonal) for points in values]
        return cls(
            [cloud for cloud, _ in made], np.array([power for _, power in made]), n, diagonal
        )

    def permuted(self, permutations: IntArray) -> Self:
        clouds = [permute_cloud(self.clouds[0], move) for move in permutations]
        return type(self)(clouds, self.power.repeat(len(permutations)), self.n, self.diagonal)


def as_points(form: Form) -> Points:
    """Any form, for pairing with a vector. The power of two is unchanged."""
    if isinstance(form, Scalars):
        lower, upper = form.heights[:, 0, : form.n], form.heights[:, 1, : form.n]
        clouds = [make_cloud(BROWNIAN, x[:, None], 1, np.abs(x)) for x in upper - lower]
    elif isinstance(form, Categories):
        clouds = [
            make_cloud(CATEGORY, codes[:, None], shared, codes > 0)
            for codes, shared in zip(form.codes, form.shared, strict=True)
        ]
    else:
        assert isinstance(form, Points)
        return form
    return Points(clouds, form.power, form.n, form.diagonal)


def cross_points(xs: Points, ys: Points, left: IntArray, right: IntArray) -> FloatArray:
    """(3, pairs): sum AB, sum AA and sum BB of the centred matrices."""

    def diagonal_of(cloud: Cloud) -> FloatArray:
        scale = (1 + cloud.parameter) / 2 if cloud.form == CATEGORY else 1.0
        return scale * cloud.weights[: xs.n]

    sums = np.empty((3, len(left)))
    for pair, (i, j) in enumerate(zip(left.tolist(), right.tolist(), strict=True)):
        x, y = xs.clouds[i], ys.clouds[j]
        sums[:, pair] = centred_sums(
            x, y, (diagonal_of(x), diagonal_of(y)) if xs.diagonal else None
        )
    return sums


def _brownian_cloud(points: FloatArray, exponent: float, diagonal: float) -> tuple[Cloud, float]:
    """The cloud, scaled so that its kernel is about 1 at most, and the power of two divided out.

    U-centring all but removes a lone outlier, or two opposite ones. Their kernel values are then
    small differences of huge distances, so they are worked out apart, as clipping does for scalars.
    """
    n = len(points)
    median = np.partition(points, n // 2, axis=0)[n // 2]
    varying = (points != median).any(axis=0)
    varying[0] |= not varying.any()  # what a partial correlation is given may be constant
    points, median = points[:, varying], median[varying]
    headroom = 32 if np.abs(points).max() > 1e290 else 0
    points = np.ldexp(points, -headroom) - np.ldexp(median, -headroom)
    norms = np.hypot.reduce(points, axis=1, initial=0.0)

    third, *outermost = np.argsort(norms)[-3:] if n > 2 else [0]
    far = np.array([] if diagonal else outermost, np.int64)
    far = far[norms[far] > _FAR * norms[third]]
    terms = [_far_kernel(points, norms, row, exponent) for row in far]
    points[far] = norms[far] = 0.0
    with np.errstate(divide="ignore"):
        sizes = [(np.log2(np.abs(factors)) + powers).max() for factors, powers in terms]
        size = max([exponent * np.log2(norms.max()), *sizes])
    shift = int(np.ceil(size / exponent)) if np.isfinite(size) else 0
    far_kernels = [
        factors * np.exp2(np.where(factors == 0, 0, powers - shift * exponent))
        for factors, powers in terms
    ]
    points = np.ldexp(points, -np.clip(shift, -4000, 4000))
    points[np.abs(points) < _NEGLIGIBLE] = 0.0
    squares = (points * points).sum(axis=1)
    weights = np.sqrt(squares) if exponent == 1 else squares ** (exponent / 2)
    cloud = make_cloud(BROWNIAN, points, exponent, weights, far, far_kernels)
    return cloud, (shift + headroom) * exponent


def _far_kernel(
    points: FloatArray, norms: FloatArray, row: int, exponent: float
) -> tuple[FloatArray, FloatArray]:
    """One point's kernel with every other, free of cancellation, as factors times 2 ** powers."""
    others = (norms > 0) & (np.arange(len(norms)) != row)
    factors, powers = np.zeros((2, len(norms)))
    own, units = points[row] / norms[row], points[others] / norms[others, None]
    near, far = np.minimum(norms[others], norms[row]), np.maximum(norms[others], norms[row])
    ratio = np.maximum(near / far, 1e-100)
    # The distance squared, over that of the farther point from the median.
    relative = (1 - ratio) ** 2 + ratio * ((units - own) ** 2).sum(axis=1)
    if exponent == 1:
        factors[others] = ((units + own) ** 2).sum(axis=1) / (2 * (1 + ratio + np.sqrt(relative)))
        powers[others] = np.log2(near)
        return factors, powers
    small = np.log1p(np.maximum(ratio * (ratio - 2 * units @ own), -0.9))
    growth = np.where(ratio < 0.5, np.expm1(exponent / 2 * small), relative ** (exponent / 2) - 1)
    log_near, log_far = np.log2(near), np.log2(far)
    first, second = exponent * log_near, (exponent - 1) * log_far + log_near
    powers[others] = top = np.maximum(first, second)
    factors[others] = (np.exp2(first - top) - np.exp2(second - top) * growth / ratio) / 2
    return factors, powers
