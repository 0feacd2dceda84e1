"""The pieces of the product test, from their definitions, one sum at a time."""

import numpy as np
from scipy import stats


def rank_features(values, functions):
    """Each function's mean over the ranks that a value's ties span, for a complete column."""
    n, below = len(values), (values[None] < values[:, None]).sum(axis=1)
    ties = (values[None] == values[:, None]).sum(axis=1)
    spans = [
        (np.arange(first, first + size) + 0.5) / n for first, size in zip(below, ties, strict=True)
    ]
    return np.array([[function(u).mean() for u in spans] for function in functions])


RAMP_BEND_WAVE = [
    lambda u: -np.sqrt(2) * np.cos(np.pi * u),
    lambda u: np.sqrt(2) * np.cos(2 * np.pi * u),
    lambda u: np.sqrt(2) * np.cos(3 * np.pi * u),
]


def cauchy(pvalues, weights):
    pvalues, weights = np.minimum(np.ravel(pvalues), 0.9), np.ravel(weights) / np.sum(weights)
    return stats.cauchy.sf(weights @ stats.cauchy.isf(pvalues))


def residuals(values, design):
    """Of least squares on the rows that the column has; 0 elsewhere."""
    known, left = ~np.isnan(values), np.zeros(len(values))
    left[known] = values[known] - design[known] @ np.linalg.lstsq(design[known], values[known])[0]
    return left


def martingale_residuals(times, events, risks):
    """With Breslow's baseline hazard."""
    hazards = [events[at] / risks[times >= times[at]].sum() for at in range(len(times))]
    return events - risks * np.array([np.sum(hazards, where=times <= time) for time in times])


def cox_risks(times, events, design):
    from scipy.optimize import minimize

    def loss(beta):
        index = design @ beta
        return (
            sum(np.log(np.exp(index[times >= t]).sum()) for t in times[events])
            - index[events].sum()
        )

    return np.exp(design @ minimize(loss, np.zeros(design.shape[1])).x)


def cosine_basis(n):
    basis = np.cos(np.pi * np.outer(np.arange(n), np.arange(n) + 0.5) / n)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def with_powers(series, more=0.0):
    return series, (cosine_basis(len(series)) @ series) ** 2 + more


def series_deviate(left, right):
    """Each side is one feature, with the powers of its cosine terms."""
    (e, e_powers), (f, f_powers) = left, right
    count = int(np.clip(len(e) // 16, 2, 32))
    stretches = (e * f)[: len(e) // count * count].reshape(count, -1).sum(axis=1)
    variance = max(e_powers @ f_powers, ((e * f) ** 2).sum())
    variance += 2 * max(count * stretches.var(ddof=1) - variance, 0)
    return e @ f / np.sqrt(variance)


def flattened(series, count):
    """Divide the first terms by their neighbours' size. A coarse view loses its ends' slopes."""
    terms, is_coarse = (cosine_basis(len(series)) @ series)[:count], count < len(series)
    width, kinks = 5 if is_coarse else 13, np.zeros(count)
    mirrored = np.pad(terms**2, width // 2, "symmetric")
    weights = np.array([mirrored[at : at + width].mean() for at in range(count)]) ** -0.5
    for first in (1, 2) * is_coarse:
        at = np.arange(first, count, 2)
        kinks[at] = (terms * weights)[at]
        kinks[at] -= residuals(kinks[at], (weights[at] / at**2)[:, None])
    flat = (terms * weights - kinks) @ cosine_basis(count)
    flat = flat.clip(-3 * np.abs(flat).mean(), 3 * np.abs(flat).mean())
    return with_powers(flat - flat.mean(), kinks**2)


def series_pvalue(x, y):
    """The series are untied, have no season, and are just long enough for one coarse view."""

    def views(values):
        ranked = rank_features(values, RAMP_BEND_WAVE)
        yield list(map(with_powers, ranked))
        for count in (len(values), len(values) // 8):
            yield [flattened(one, count) for one in (stats.zscore(values), ranked[1])]

    weights, tests = np.array([1, 0.13, 0.04]), []
    for left, right in zip(views(x), views(y), strict=True):
        deviates = np.abs([[series_deviate(e, f) for f in right] for e in left])
        both = np.outer(weights[: len(left)], weights[: len(left)])
        both[1, 1] = 0.1
        tests.append(cauchy(2 * stats.norm.sf(deviates), both))
    return cauchy(tests, np.ones(len(tests)))


def least_squares_pvalues(X, y, z):
    basis = np.linalg.qr(np.c_[np.ones(len(y)), z])[0]
    df = len(y) - basis.shape[1] - 1
    r = stats.pearsonr(X - basis @ (basis.T @ X), (y - basis @ (basis.T @ y))[:, None]).statistic
    return 2 * stats.t.sf(np.abs(r) * np.sqrt(df / (1 - r * r)), df)


def log_rank(times, events, groups):
    """The chi-square of several groups, for times that do not tie."""
    flags = groups[:, None] == np.unique(groups)[1:]
    shares = np.array([flags[times >= time].mean(axis=0) for time in times[events]])
    excess = flags[events].sum(axis=0) - shares.sum(axis=0)
    return excess @ np.linalg.solve(np.diag(shares.sum(axis=0)) - shares.T @ shares, excess)
