"""The two predictability measures on any design: ties, isolated rows and categories included."""

import numpy as np

from oracles import noise
from oracles.dense import distances
from oracles.matrix_measures import as_points, is_category


def _share_left(x, unlike, debias):
    """How unlike the outputs of near rows are, as a share of how unlike any two are."""
    n, points = len(x), None if is_category(x) else noise.standardise(x)
    squares = distances(x) if points is None else noise.squared_distances(points)
    width = 0.0 if points is None else noise.bandwidth(x)
    if width == 0:  # the kernel's limit: the nearest rows alone, in equal shares
        away = squares.round(9) + np.diag(np.full(n, np.inf))
        nearest = away == away.min(axis=1, keepdims=True)
        near = ((nearest * unlike).sum(axis=1) / nearest.sum(axis=1)).mean()
    else:
        near, wide = (noise.weighted_mean(points, unlike, h) for h in (width, 2 * width))
        near -= debias * _leverage(squares, width) * (wide - near)
    return max(near, 0.0) / (unlike.sum() / (n * (n - 1)))


def _leverage(squares, width):
    """Extrapolates to distance 0, leaving isolated rows out, by at most 8 steps."""
    away = squares + np.diag(np.full(len(squares), np.inf))
    beyond_nearest = away - away.min(axis=1, keepdims=True)
    kernels = [np.exp(-beyond_nearest / (2 * h * h)) for h in (width, 2 * width)]
    narrow, wide = ((kernel * squares).sum(axis=1) / kernel.sum(axis=1) for kernel in kernels)
    usual = narrow <= 9 * np.median(wide)
    narrow, wide = narrow[usual].mean(), wide[usual].mean()
    return min(narrow / (wide - narrow), 8) if wide > narrow * (1 + 1e-9) else 0.0


def _squares(y):
    return noise.squared_distances(noise.standardise(as_points(y)))


def predictability(x, y):
    return 1 - _share_left(x, distances(y) if is_category(y) else _squares(y), debias=True)


def kernel_predictability(x, y):
    unlike = distances(y) if is_category(y) else 1 - np.exp(-_squares(y))
    return 1 - _share_left(x, unlike, debias=False)
