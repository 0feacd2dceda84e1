"""Exact p-values for two variables that each have two values.

Only their overlap varies under permutation. It takes few values, which no smooth law fits: four
carriers who are all cases, in a balanced study, would get p = 0.03 where the truth is 0.125.
"""

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.kernels.cpu.hypergeometric import log_two_sided

_GLANCE = 8


def make_exact(log_pvalues: FloatArray, x: Variables, y: Variables) -> FloatArray:
    """Analytic log p-values, for a grid or for aligned pairs, with those of such pairs replaced."""
    right, y_marks = _two_valued(y)
    if not len(right):
        return log_pvalues
    left, x_marks = _two_valued(x)
    if not len(left):
        return log_pvalues
    if log_pvalues.ndim == 1:
        both, in_x, in_y = np.intersect1d(left, right, return_indices=True)
        cells, x_marks, y_marks = (both,), x_marks[in_x], y_marks[in_y]
        overlaps, x_sizes = (x_marks & y_marks).sum(axis=1), x_marks.sum(axis=1)
    else:
        cells, x_sizes = np.ix_(left, right), x_marks.sum(axis=1)[:, None]  # type: ignore[assignment]
        if isinstance(x, SparseVariables):
            overlaps = (y_marks[:, x.rows[left]] & x_marks).sum(axis=2).T
        else:
            overlaps = x_marks.astype(np.float64) @ y_marks.T.astype(np.float64)
    sizes = np.array(np.broadcast_arrays(x_sizes, y_marks.sum(axis=1)), np.int64).reshape(2, -1)
    exact = np.empty(overlaps.shape)
    log_two_sided(
        overlaps.astype(np.int64).ravel(), np.ascontiguousarray(sizes), x.n, exact.ravel()
    )
    log_pvalues[cells] = np.where(np.isnan(log_pvalues[cells]), np.nan, exact)
    return log_pvalues


def _two_valued(variables: Variables) -> tuple[IntArray, BoolArray]:
    """Which of the variables have two values, and where each of those has the one that is not
    its last: so in a sparse variable, where it is not 0."""
    if variables.kind not in (Kind.NUMBER, Kind.CATEGORY):
        return np.empty(0, np.int64), np.empty((0, 0), np.bool_)
    first_rows = variables.take_rows(np.arange(min(_GLANCE, variables.n))).values
    candidates = np.flatnonzero(_has_two_values(first_rows))
    values = variables.select(candidates).values
    confirmed = _has_two_values(values)
    return candidates[confirmed], (values != values[:, -1:])[confirmed]


def _has_two_values(values: FloatArray) -> BoolArray:
    least, greatest = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    return np.asarray(((values == least) | (values == greatest)).all(axis=1))
