"""Standard errors for a fitted curve, from whatever is independent in the rows' structure.

That is the rows, or the subjects (Liang and Zeger, 1986), or the terms of a series' cosine
transform. Where a few of those units decide a figure, it gets few degrees of freedom.
"""

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.inference.curves import Fit
from covaria.structure.independent import Structure
from covaria.structure.whitening import group_means

_LEAST_ROOM, _LEAST_FREEDOM = 0.1, 2.0


class Intervals:
    """Each figure is the fit at one point less that at another. Point -1 stands for zero."""

    def __init__(self, fit: Fit, structure: Structure) -> None:
        self.fit, self.points = fit, np.pad(fit.points, [(0, 1), (0, 0)])
        self.values = np.append(fit.values, 0.0)
        self.even = self._of_differences(fit.even)
        """The variances, if every row's error had a variance of 1."""
        variances = self._of_differences(fit.covariance)
        self.units = None
        """(coefficients, units): what each unit adds to the coefficients."""
        if structure.subjects is not None:
            self.units = _by_subject(fit, structure.subjects)
            variances = self._of_differences(self.units @ self.units.T)
        elif not structure.are_independent:
            self.units = _by_frequency(fit, structure.order)
            without_memory = self.even * fit.errors.var() + 1e-300
            memory = self._of_differences(self.units @ self.units.T) / without_memory
            variances *= np.maximum(memory, 1.0)
        self.errors = np.sqrt(variances + self._of_differences(fit.bias))
        """(points, points): the standard error of each difference."""

    @lazy
    def _row_variances(self) -> FloatArray:
        """A little of the pooled variance keeps a level whose rows agree from having none."""
        return self.fit.errors**2 + self.fit.errors.var() / 8

    def _of_differences(self, covariance: FloatArray) -> FloatArray:
        between = self.points @ covariance @ self.points.T
        return np.maximum(np.add.outer(np.diag(between), np.diag(between)) - 2 * between, 0.0)

    def freedom(self, point: int, other: int) -> float:
        """This is Satterthwaite's (1946) approximation, from the units' own fourth powers."""
        contrast, fit = self.points[point] - self.points[other], self.fit
        if self.units is not None:
            squares = np.square(contrast @ self.units)
        else:
            squares = np.square(contrast @ fit.inverse @ fit.design) * self._row_variances
        squares = squares / (squares.sum() + 1e-300)
        found = 3 / (squares @ squares + 1e-300) - 2
        return float(min(max(found, _LEAST_FREEDOM), len(squares) - 1))


def _by_subject(fit: Fit, subjects: IntArray) -> FloatArray:
    """A fit takes up part of each subject's mean error, and that part is restored."""
    sizes = np.bincount(subjects)
    scores = fit.weights * fit.errors if fit.scores is None else fit.scores
    leverages = np.square(group_means(subjects, np.vstack(fit.bases))).sum(axis=0) * sizes
    return group_means(subjects, scores) * sizes / np.sqrt(np.maximum(1 - leverages, _LEAST_ROOM))


def _by_frequency(fit: Fit, order: IntArray) -> FloatArray:
    from scipy.fft import dct

    weights, errors, basis = (
        dct(one[..., order], norm="ortho")
        for one in (fit.weights, fit.errors, np.vstack(fit.bases))
    )
    errors /= np.sqrt(np.maximum(1 - np.square(basis).sum(axis=0), _LEAST_ROOM))
    errors[0] = np.sqrt(np.mean(errors[1:6] ** 2))  # the mean's own error cannot be seen
    return np.asarray(weights * errors)
