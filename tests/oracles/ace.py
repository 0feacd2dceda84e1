"""Alternating conditional expectations, with every smoother as an n x n matrix."""

import numpy as np

from oracles.matrix_measures import as_points, is_category
from oracles.rank_measures import standardised

SPANS = 0.05, 0.2, 0.5


def _tie_means(x):
    same = x[:, None] == x
    return same / same.sum(axis=1)[:, None]


def _running_line(x, span):
    """The hat matrix for sorted x."""
    n, half = len(x), max(2, int(span * len(x) / 2 + 0.5))
    width, low, high = min(2 * half + 1, n), n // 4 - 1, 3 * (n // 4) - 1
    while x[high] == x[low]:
        low, high = max(low - 1, 0), min(high + 1, n - 1)
    hat = np.zeros((n, n))
    for i in range(n):
        start = min(max(i - half, 0), n - width)
        window = x[start : start + width]
        centred, spread = window - window.mean(), width * window.var()
        sloped = spread > (0.001 * (x[high] - x[low])) ** 2
        slope = (x[i] - window.mean()) * centred / spread if sloped else 0
        hat[i, start : start + width] = 1 / width + slope
    return hat


def _best_span(narrow, middle, wide, bass):
    """Errors within 1e-11 of each other count as equal."""
    least, span = (middle, 0.2) if middle < narrow - 1e-11 else (narrow, 0.05)
    if least >= wide - 1e-11:
        return 0.5
    ratio = least / wide if abs(wide) > 1e-11 else 0
    return span + (0.5 - span) * max(1e-7, ratio) ** (10 - bass) if bass else span


def _super_smoother(x, bass):
    order, back = np.argsort(x), np.argsort(np.argsort(x))
    ties, hats = _tie_means(x[order]), [_running_line(x[order], span) for span in SPANS]
    lines = [ties @ hat @ ties for hat in hats]

    def cross_validated(residuals, hat):
        errors = [0.0]
        for residual, free in zip(ties @ np.abs(residuals), 1 - hat.diagonal(), strict=True):
            errors.append(residual / free if free > 1e-9 else errors[-1])
        return lines[1] @ errors[1:]

    def smooth(target):
        y = target[order]
        fits = np.array([line @ y for line in lines])
        errors = np.array([cross_validated(y - f, hat) for f, hat in zip(fits, hats, strict=True)])
        spans = [_best_span(*at, bass) for at in errors.T]
        blend = [np.interp(s, SPANS, at) for s, at in zip(lines[1] @ spans, fits.T, strict=True)]
        fit = (lines[0] @ blend)[back]
        return fit - fit.mean()

    return smooth


def _columns_and_smoothers(v, bass):
    if is_category(v):
        codes = np.unique(v, return_inverse=True)[1]
        return standardised(codes)[:, None], [lambda t: _tie_means(v) @ t - t.mean()]
    columns = standardised(as_points(v))
    return columns, [_super_smoother(column, bass) for column in columns.T]


def _is_number(v):
    return v.ndim == 1 and not is_category(v)


def ace(x, y, bass=5, tolerance=0.01, max_rounds=20):
    if _is_number(x) and not _is_number(y):
        x, y = y, x
    settled, rounds = (tolerance, max_rounds) if _is_number(y) else (tolerance**3, 10 * max_rounds)
    (xs, on_x), (ys, on_y) = _columns_and_smoothers(x, bass), _columns_and_smoothers(y, bass)
    theta = ys * (np.arange(ys.shape[1]) == 0)
    phi = xs * np.linalg.lstsq(xs, theta[:, 0])[0]

    def explained(terms):
        return 1 - ((theta.sum(axis=1) - terms.sum(axis=1)) ** 2).mean()

    history = [0.0]
    while len(history) <= rounds and (len(history) < 4 or np.ptp(history[-3:]) > settled):
        best = history[-1]
        for _ in range(20 if len(on_x) > 1 else 1):
            before = best
            for j, smooth in enumerate(on_x):
                trial = phi.copy()
                trial[:, j] = smooth(theta.sum(axis=1) - phi.sum(axis=1) + phi[:, j])
                if explained(trial) > best:
                    phi, best = trial, explained(trial)
            if best - before <= tolerance:
                break
        fit = phi.sum(axis=1)
        theta = theta * (theta.sum(axis=1) * fit).mean()
        for j, smooth in enumerate(on_y):
            theta[:, j] = smooth(fit - theta.sum(axis=1) + theta[:, j])
        if theta.sum(axis=1).std() < 1e-10:
            return 0.0
        theta /= theta.sum(axis=1).std()
        history.append(explained(phi))
    return max(0.0, np.corrcoef(theta.sum(axis=1), phi.sum(axis=1))[0, 1])
