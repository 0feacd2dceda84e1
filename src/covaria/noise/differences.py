"""Estimators that take differences of y along a sorted input, or along the axes of a grid.

Where x is tied, the one-dimensional ones give their exact mean over all orders of the tied rows.
"""

from functools import cache
from itertools import combinations
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from covaria.basics import FloatArray, InputError
from covaria.noise.design import Design, Outputs

MAX_ORDER = 20


def rice(design: Design, outputs: Outputs) -> FloatArray:
    return _lagged(design, outputs, 1)


def optimal(design: Design, outputs: Outputs, order: int = 2) -> FloatArray:
    return _mean_square(design, outputs, optimal_sequence(order)[None])


def polynomial(design: Design, outputs: Outputs, order: int = 2) -> FloatArray:
    x = design.sites[design.site_of_place, 0]
    return _mean_square(design, outputs, _divided_differences(x, order))


def gasser(design: Design, outputs: Outputs) -> FloatArray:
    return polynomial(design, outputs, 2)


def tong_wang(design: Design, outputs: Outputs, order: int | None = None) -> FloatArray:
    """Extrapolate the estimates at lags 1 to `order` to a distance of zero."""
    lags = np.arange(1, 1 + (order or max(2, int(np.cbrt(design.n) + 1e-9))))
    x = design.sites[design.site_of_place, 0]
    distances = np.array([np.mean((x[lag:] - x[:-lag]) ** 2) for lag in lags])
    estimates = np.array([_lagged(design, outputs, lag) for lag in lags.tolist()])
    return fit_line(distances, estimates, (design.n - lags).astype(np.float64))[0]


def fit_line(x: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The intercept and slope of each column of y. If x does not vary: the mean, and NaN."""
    weights = weights / weights.sum()
    centre, level = weights @ x, weights @ y
    if np.ptp(x) <= 1e-9 * centre:
        return level, np.full_like(level, np.nan)
    slope = (weights * (x - centre)) @ (y - level) / (weights @ (x - centre) ** 2)
    return level - slope * centre, slope


def grid(design: Design, outputs: Outputs, order: int | None = None) -> FloatArray:
    """Polynomial differences along each axis, pooled with the pure error of any replicates."""
    axes = [np.unique(column) for column in design.sites.T]
    shape, n_sites = tuple(map(len, axes)), len(design.sites)
    sides = " x ".join(f"{side:,}" for side in shape)
    order = order or max(2, design.dimension // 4 + 1)
    if prod(shape) != n_sites:
        raise InputError(
            f'"grid" needs a complete grid, but the rows fill only {n_sites:,} cells of {sides}; '
            'use "muller" or "gamma"'
        )
    if min(shape) <= order:
        raise InputError(
            f'"grid" of order {order} needs more than {order} levels of each input, not {sides}; '
            'use "muller" or "gamma"'
        )
    means, variances = outputs.means.reshape(*shape, -1), (1 / design.counts).reshape(*shape, 1)
    between = np.zeros(means.shape[-1])
    for axis, levels in enumerate(axes):
        weights = _divided_differences(levels, order)
        contrast, variance = (
            np.einsum("i...j,ij->i...", _windows(np.moveaxis(cells, axis, 0), order), stencil)
            for cells, stencil in [(means, weights), (variances, weights**2)]
        )
        between += (contrast**2 / variance).reshape(-1, len(between)).mean(axis=0) / len(axes)
    return (n_sites * between + design.pure_error(outputs)) / design.n


@cache
def optimal_sequence(order: int) -> FloatArray:
    """Hall, Kay and Titterington's sequence: each autocorrelation is -1 / (2 order)."""
    spectrum = np.full(2 * order + 1, -0.5 / order)
    spectrum[order] = 1.0
    roots = np.roots(np.polydiv(spectrum, [1.0, -2.0, 1.0])[0])
    sequence = np.poly(np.r_[1.0, roots[np.abs(roots) < 1]]).real
    return sequence / np.linalg.norm(sequence)


def _windows(values: FloatArray, order: int) -> FloatArray:
    return sliding_window_view(values, order + 1, axis=0)


def _divided_differences(x: FloatArray, order: int) -> FloatArray:
    """Give each window of sorted x unit weights that remove polynomials of degree below `order`.

    Tied values are the limit of evenly spaced ones, in which only the longest ties keep a weight.
    """
    windows = _windows(x, order)
    logs, ties = np.zeros(windows.shape), np.zeros(windows.shape, np.int8)
    for first, second in combinations(range(order + 1), 2):
        gap = windows[:, second] - windows[:, first]
        log_gap = np.log(np.where(gap == 0, second - first, gap))
        for member in (first, second):
            logs[:, member] -= log_gap
            ties[:, member] += gap == 0
    logs[ties < ties.max(axis=1, keepdims=True)] = -np.inf
    weights = np.exp(logs - logs.max(axis=1, keepdims=True)) * (-1.0) ** np.arange(order + 1)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def _lagged(design: Design, outputs: Outputs, lag: int) -> FloatArray:
    return _mean_square(design, outputs, np.sqrt(0.5) * np.array([[1.0, -1.0]]), lag)


def _mean_square(design: Design, outputs: Outputs, weights: FloatArray, lag: int = 1) -> FloatArray:
    """The mean of (sum_j weights[i, j] y[i + j lag])^2 over windows i, and over tie orders."""
    width = weights.shape[1]
    count = design.n - (width - 1) * lag
    sites = [design.site_of_place[j * lag : j * lag + count] for j in range(width)]
    first = outputs.means[sites[0]]
    contrasts = sum(weights[:, [j]] * (outputs.means[sites[j]] - first) for j in range(1, width))
    total = np.square(contrasts).sum(axis=0)
    if len(design.sites) < design.n:
        # Two rows drawn from one site without replacement have correlation -1 / (count - 1).
        correlation = -1 / np.maximum(design.counts - 1, 1)
        for j in range(width):
            partners = sum(weights[:, k] * (sites[k] == sites[j]) for k in range(j))
            share = weights[:, j] * (weights[:, j] + 2 * partners * correlation[sites[j]])
            total += share @ outputs.variances[sites[j]]
    return total / count
