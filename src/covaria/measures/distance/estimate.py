"""Bias-corrected distance correlation of long vectors, to a tolerance, in about linear time.

The landmarks' features give most of each sum over all the rows. Random subsets of the rows then
estimate the rest without bias, and are drawn until its standard error is small enough. If it
never is, as near independence, the exact sums serve while they are affordable. Beyond that, a rest
that cannot be told from 0 is left out, and a score near 0 may err by twice the tolerance.
"""

from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.executors.threads import parallel_map
from covaria.inference.landmarks import Landmarks
from covaria.kernels.centring import centred_product
from covaria.kernels.cpu.pairwise import BROWNIAN, CATEGORY, Cloud
from covaria.measures.distance.correlation import signed_root
from covaria.measures.shared.streaming import centred_sums, make_cloud

TOLERANCE = 0.005
_ROWS, _FIRST_DRAWS, _MOST_DRAWS, _STANDARD_ERRORS = 512, 16, 1600, 3.5
_AFFORDABLE_ROWS = 50_000
"""With fewer rows, chance alone can make the rest too large to leave out."""


def estimated_score(x: Landmarks, y: Landmarks, products: FloatArray) -> Any:
    """`products` are those of the two sides' features. The exact sums serve if they are quicker."""

    def remainder(draw: int) -> FloatArray:
        rows = np.random.default_rng(draw).choice(x.n, _ROWS, replace=False)
        f, g = (own - own.mean(axis=0) for own in (x.features[rows], y.features[rows]))
        approximate = _means([f.T @ g, f.T @ f, g.T @ g], np.vecdot(f, f), np.vecdot(g, g))
        return _exact_means(x, y, rows) - approximate

    most, draws = _means([products, x.gram, y.gram], x.norms, y.norms), _FIRST_DRAWS
    remainders: list[FloatArray] = []
    limit = _MOST_DRAWS if x.n > _AFFORDABLE_ROWS else x.n**2
    while draws * _ROWS**2 < x.n**2:
        remainders += parallel_map(remainder, range(len(remainders), draws))
        means = most + np.mean(remainders, axis=0)
        square, scale = _correlation(means)
        slopes = [scale, *(-square / 2 * scale**2 * means[:0:-1])]
        error = _STANDARD_ERRORS * np.std(np.dot(remainders, slopes), ddof=1) / np.sqrt(draws)
        # A root magnifies errors near 0, so a weak relation needs the most draws.
        allowed = TOLERANCE * max(2 * abs(square) ** 0.5 - TOLERANCE, TOLERANCE / 2)
        if error <= allowed or draws == limit:
            is_noise = error > max(allowed, abs(square - most[0] * scale))
            return signed_root(most[0] * scale if is_noise else square)
        draws = min(int(draws * np.clip((error / allowed) ** 2, 1.5, 8)), limit)
    return signed_root(_correlation(_exact_means(x, y, np.arange(x.n)))[0])


def _correlation(means: FloatArray) -> tuple[Any, float]:
    """Return the squared correlation, and the factor that turns the mean product into it."""
    scale = (means[1] * means[2]) ** -0.5 if means[1:].min() > 0 else 0.0
    return np.clip(means[0] * scale, -1.0, 1.0), scale


def _means(grams: list[FloatArray], a: FloatArray, b: FloatArray) -> FloatArray:
    """Return the mean U-centred products xy, xx and yy of features whose rows have these norms."""
    n, sides = len(a), [(a, b), (a, a), (b, b)]
    sums = [
        centred_product(np.vdot(gram, gram) - u @ v, u @ v, u.sum() * v.sum(), n, 0.0)
        for gram, (u, v) in zip(grams, sides, strict=True)
    ]
    return np.array(sums) / (n * (n - 3))


def _exact_means(x: Landmarks, y: Landmarks, rows: IntArray) -> FloatArray:
    def cloud(one: Landmarks) -> Cloud:
        points = one.points[rows]
        if one.is_category:
            return make_cloud(CATEGORY, points)
        return make_cloud(BROWNIAN, points, 1, np.sqrt(np.vecdot(points, points)))

    return np.array(centred_sums(cloud(x), cloud(y), None)) / (len(rows) * (len(rows) - 3))
