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


def cosine_terms(series):
    n = len(series)
    basis = np.cos(np.pi * np.outer(np.arange(1, n), np.arange(n) + 0.5) / n)
    return basis @ series * np.sqrt(2 / n)


def series_deviate(e, f):
    """For one feature of each variable."""
    count = int(np.clip(len(e) // 16, 2, 32))
    stretches = (e * f)[: len(e) // count * count].reshape(count, -1).sum(axis=1)
    variance = max(((cosine_terms(e) * cosine_terms(f)) ** 2).sum(), ((e * f) ** 2).sum())
    variance += 2 * max(count * stretches.var(ddof=1) - variance, 0)
    return e @ f / np.sqrt(variance)


def innovations(series):
    """Of an evenly spaced series, by an autoregression of order 2."""
    now, past = series[2:], np.column_stack([series[1:-1], series[:-2]])
    left = now - past @ np.linalg.lstsq(past, now)[0]
    rho = now @ past[:, 0] / np.linalg.norm(now) / np.linalg.norm(past[:, 0])
    second = (series[1] - rho * series[0]) / np.sqrt(1 - rho**2)
    whitened = np.r_[series[0], second, left / np.sqrt(left @ left / (now @ now))]
    whitened = whitened.clip(-4 * np.abs(whitened).mean(), 4 * np.abs(whitened).mean())
    return whitened - whitened.mean()


def series_pvalue(x, y):
    es, fs = (rank_features(one, RAMP_BEND_WAVE) for one in (x, y))
    weights, halves = np.array([1, 0.13, 0.04]), []
    quick = [[innovations(v - v.mean()), innovations(own[1])] for v, own in [(x, es), (y, fs)]]
    for left, right in [(es, fs), quick]:
        deviates = np.abs([[series_deviate(e, f) for f in right] for e in left])
        used = weights[: len(left)]
        both = np.outer(used, used)
        both[1, 1] = 0.1
        halves.append(cauchy(2 * stats.norm.sf(deviates), both))
    return cauchy(halves, [1, 1])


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
