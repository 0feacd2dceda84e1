"""Residual-variance estimators written straight from their formulas, with n x n arrays."""

from decimal import Decimal, localcontext
from itertools import permutations, product
from math import ceil, comb

import numpy as np


def standardise(X):
    X = np.asarray(X, float).reshape(len(X), -1)
    return (X - X.mean(axis=0)) / X.std(axis=0)


def squared_distances(points):
    return ((points[:, None] - points[None]) ** 2).sum(axis=2)


def half_squares(y):
    return (y[:, None] - y[None]) ** 2 / 2


def over_tie_orders(estimator, x, y):
    """The mean of a sorted-data estimator over every order of the tied rows."""
    groups = [np.flatnonzero(x == value) for value in np.unique(x)]
    orders = (np.concatenate(parts) for parts in product(*map(permutations, groups)))
    return np.mean([estimator(x[order], y[order]) for order in orders])


def rice(x, y):
    return (np.diff(y) ** 2).sum() / (2 * (len(y) - 1))


def gasser(x, y):
    terms = []
    for i in range(1, len(x) - 1):
        span = x[i + 1] - x[i - 1]
        a, b = ((x[i + 1] - x[i]) / span, (x[i] - x[i - 1]) / span) if span else (0.5, 0.5)
        terms.append((a * y[i - 1] + b * y[i + 1] - y[i]) ** 2 / (a * a + b * b + 1))
    return np.mean(terms)


def sequence(y, weights):
    return np.mean(np.correlate(y, weights) ** 2)


def optimal(x, y):
    """Order 2, in closed form."""
    return sequence(y, [(5**0.5 + 1) / 4, -0.5, -(5**0.5 - 1) / 4])


def binomial_sequence(order):
    return [(-1) ** j * comb(order, j) / comb(2 * order, order) ** 0.5 for j in range(order + 1)]


def polynomial(x, y, order):
    """For distinct x."""
    terms = []
    for i in range(len(x) - order):
        window = x[i : i + order + 1]
        d = np.array([1 / np.prod([a - b for b in window if b != a]) for a in window])
        terms.append((d @ y[i : i + order + 1]) ** 2 / (d @ d))
    return np.mean(terms)


def tong_wang(x, y):
    n = len(x)
    lags = np.arange(1, 1 + max(2, max(m for m in range(n) if m**3 <= n)))
    s = [np.mean((y[k:] - y[:-k]) ** 2) / 2 for k in lags]
    d = [np.mean((x[k:] - x[:-k]) ** 2) for k in lags]
    return np.polyfit(d, s, 1, w=np.sqrt(n - lags))[1]


def grid(cells, order):
    weights = binomial_sequence(order)
    along = [np.apply_along_axis(sequence, axis, cells, weights) for axis in range(cells.ndim)]
    return np.mean([estimates.mean() for estimates in along])


def residuals_of(hat, y):
    rest = np.eye(len(y)) - hat
    return np.sum((rest @ y) ** 2) / np.sum(rest**2)


def spline_hat(x, penalty):
    """Reinsch's equations, in 60 digits because they lose so many. x may hold ties."""
    knots, site, counts = np.unique(
        (x - x.min()) / np.ptp(x), return_inverse=True, return_counts=True
    )
    m = len(knots)
    with localcontext(prec=60):
        h = np.diff([Decimal(knot) for knot in knots])
        q, r = np.zeros((m, m - 2), object), np.zeros((m - 2, m - 2), object)
        for j in range(m - 2):
            q[j : j + 3, j] = 1 / h[j], -1 / h[j] - 1 / h[j + 1], 1 / h[j + 1]
            r[j, j] = (h[j] + h[j + 1]) / 3
            if j:
                r[j - 1, j] = r[j, j - 1] = h[j] / 6
        scaled = Decimal(penalty) * q / counts.astype(object)[:, None]
        system = np.hstack([r + q.T @ scaled, q.T])
        for j in range(m - 2):
            system[j] /= system[j, j]
            for other in set(range(m - 2)) - {j}:
                system[other] -= system[other, j] * system[j]
        hat = np.eye(m) - (scaled @ system[:, m - 2 :]).astype(float)
    return (hat / counts)[np.ix_(site, site)]


def by_rank(X, values, ranks):
    """The mean of values[i, j] over each row's k-th neighbour j; equally near ones share ranks."""
    distances = squared_distances(standardise(X)).round(9)
    means = np.zeros(ranks)
    for i in range(len(X)):
        away, own = np.delete(distances[i], i), np.delete(values[i], i)
        means += [own[away == distance].mean() for distance in np.sort(away)[:ranks]]
    return means / len(X)


def delta(X, y):
    return by_rank(X, half_squares(y), 1)[0]


def gamma(X, y, ranks=10):
    """The slope and the intercept."""
    deltas = by_rank(X, squared_distances(standardise(X)), ranks)
    return np.polyfit(deltas, by_rank(X, half_squares(y), ranks), 1)


def bandwidth(X):
    points = standardise(X)
    reach = np.sort(squared_distances(points), axis=1)[:, ceil(len(X) ** (1 / 3))]
    return np.median(np.sqrt(reach)) / (2 * np.sqrt(points.shape[1]))


def equation_6(X, y, h):
    """As the paper prints it, so a row with no neighbour in reach gives 0 / 0."""
    n = len(y)
    kernel = np.exp(-squared_distances(standardise(X)) / (2 * h * h)) * (1 - np.eye(n))
    density = kernel.sum(axis=1) / (n - 1)
    weights = (1 / density[:, None] + 1 / density[None]) / 2 * kernel
    return (half_squares(y) * weights).sum() / (n * (n - 1))


def weighted_mean(points, values, h):
    distances = squared_distances(points) + np.diag(np.full(len(points), np.inf))
    kernel = np.exp((distances.min(axis=1, keepdims=True) - distances) / (2 * h * h))
    return np.mean((kernel * values).sum(axis=1) / kernel.sum(axis=1))


def muller(X, y):
    """With the automatic bandwidth and no bias, for a design without isolated rows."""
    points, h = standardise(X), bandwidth(X)
    u, wide_u = (weighted_mean(points, half_squares(y), width) for width in (h, 2 * h))
    d, wide_d = (weighted_mean(points, squared_distances(points), width) for width in (h, 2 * h))
    return (u * wide_d - wide_u * d) / (wide_d - d)


def hall_marron(X, y):
    kernel = np.exp(-squared_distances(standardise(X)) / (2 * (2 * bandwidth(X)) ** 2))
    return residuals_of(kernel / kernel.sum(axis=1, keepdims=True), y)


def predictability(X, Y):
    return np.mean([1 - muller(X, y) / y.var(ddof=1) for y in np.reshape(Y, (len(Y), -1)).T])


def kernel_predictability(X, Y, h=None):
    unlike, n = 1 - np.exp(-squared_distances(standardise(Y))), len(Y)
    near = weighted_mean(standardise(X), unlike, h or bandwidth(X))
    return 1 - near / (unlike.sum() / (n * (n - 1)))


def local_fit(points, y, window, neighbours):
    """Each row from the rows over `window` away, with weights that fall linearly with rank."""
    n = len(y)
    distances = squared_distances(points).round(9)
    weights, by_place = np.zeros((n, n)), np.maximum(neighbours - np.arange(n), 0)
    for i in range(n):
        allowed = np.flatnonzero(np.abs(np.arange(n) - i) > window)
        ordered = np.sort(distances[i, allowed])
        for j in allowed:
            weights[i, j] = by_place[np.flatnonzero(ordered == distances[i, j])].mean()
    weights /= weights.sum(axis=1, keepdims=True)
    return weights @ y, (weights**2).sum(axis=1)
