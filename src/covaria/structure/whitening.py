"""Generalised least squares for a series: the change of rows that leaves its errors independent.

An error is a level that drifts, as an AR(1) process, plus noise of the row's own. The rows at one
time share their level, so they are a group and not steps. Quasi-differences of the groups' means
have a tridiagonal covariance, whose Cholesky factor whitens them (Ansley, 1979).
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from covaria.basics import FloatArray, IntArray

_CARRIED = (0.3, 0.6, 0.8, 0.9, 0.97, 0.999)
"""The share of the level that is left one step later."""
_DRIFTS = 10.0 ** np.arange(-4, 3.1, 0.5)
"""The variance of the level's step, over that of a row's own noise."""
_LEAST_EVIDENCE = 4.0
"""The log likelihood that the two parameters must gain over independent rows."""
_MOST_TIMES = 4096


@dataclass(frozen=True)
class Whitening:
    """A function of (count, rows) values. It also takes out their mean."""

    groups: IntArray
    """The place of each row's time among all times."""
    carried: FloatArray
    factor: FloatArray

    def __call__(self, values: FloatArray) -> FloatArray:
        values = self._on_groups(np.vstack([values, np.ones(len(self.groups))]), False)
        values, level = values[:-1], values[-1]
        return values - np.outer(values @ level, level / (level @ level))

    def transposed(self, errors: FloatArray) -> FloatArray:
        """The weights whose product with a column is that of whitened errors with it, whitened."""
        return self._on_groups(errors, True)

    def _on_groups(self, values: FloatArray, is_transposed: bool) -> FloatArray:
        """Differences within a time stay as they are. Only the means change."""
        from scipy.linalg.lapack import dtbtrs

        sizes = np.bincount(self.groups)
        means = group_means(self.groups, values)
        if is_transposed:
            new = dtbtrs(self.factor, (means * np.sqrt(sizes)).T, "L", "T")[0].T
            new = (new - np.roll(self.carried * new, -1, axis=1)) / sizes
        else:
            new = _innovations(means, self.carried, self.factor) / np.sqrt(sizes)
        return np.asarray(values + (new - means)[:, self.groups])


def times_of(ticks: IntArray, order: IntArray) -> tuple[IntArray, FloatArray]:
    """Number the runs of rows that share a time, and give the step that leads to each run."""
    steps = np.diff(ticks[order], prepend=ticks[order[0]] + 1) * 1.0
    groups = np.empty(len(order), np.int64)
    groups[order], steps = np.cumsum(steps != 0) - 1, steps[steps != 0]
    return groups, steps


def group_means(groups: IntArray, values: FloatArray) -> FloatArray:
    return np.array([np.bincount(groups, one) for one in values]) / np.bincount(groups)


def fit_whitening(ticks: IntArray, order: IntArray, errors: FloatArray) -> Whitening | None:
    """The likeliest for these centred (outputs, rows) errors; None if they have no memory."""
    groups, steps = times_of(ticks, order)
    if not (steps > 0).any() or not errors.any():
        return None
    steps = np.where(steps < 0, np.inf, steps / np.median(steps[steps > 0]))  # a new series starts
    sizes, seen = np.bincount(groups), groups < _MOST_TIMES
    means = group_means(groups[seen], errors[:, seen])
    within = np.square(errors[:, seen] - means[:, groups[seen]]).sum()

    def cost(model: tuple[float, float]) -> float:
        carried, factor = _model(steps[:_MOST_TIMES], sizes[:_MOST_TIMES], *model)
        squares = within + np.square(_innovations(means, carried, factor)).sum() + 1e-300
        return float(seen.sum() * np.log(squares) / 2 + np.log(factor[0]).sum())

    best = min(product(_CARRIED, _DRIFTS), key=cost)
    if cost(best) > cost((0.0, 0.0)) - _LEAST_EVIDENCE:
        return None
    return Whitening(groups, *_model(steps, sizes, *best))


def _model(
    steps: FloatArray, sizes: IntArray, rho: float, drift: float
) -> tuple[FloatArray, FloatArray]:
    """What each time carries over from the last, and the banded factor of the quasi-differences."""
    from scipy.linalg.lapack import dpbtrf

    carried = rho**steps
    own = drift * (1 - carried**2) / (1 - rho**2) + 1 / sizes + carried**2 / np.roll(sizes, 1)
    return carried, dpbtrf(np.array([own, -np.roll(carried, -1) / sizes]), lower=1)[0]


def _innovations(means: FloatArray, carried: FloatArray, factor: FloatArray) -> FloatArray:
    from scipy.linalg.lapack import dtbtrs

    return np.asarray(dtbtrs(factor, (means - carried * np.roll(means, 1, axis=1)).T, "L")[0].T)
