"""P-values for variables with so many ties that the statistic takes few values.

No smooth law fits those: four carriers who are all cases, in a balanced study, would get p = 0.03
where the truth is 0.125. What is done about it here holds for every measure.
"""

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.kernels.cpu.cells import count_minorities
from covaria.kernels.cpu.hypergeometric import log_table_chances, log_two_sided
from covaria.kernels.cpu.sorting import sort_columns

RARE_ROWS = 1000
"""A variable is rare if most rows share one value, and at most this many do not."""
_WORTH_MENDING = np.log(0.25)
_GLANCE = 8


def allow_for_ties(log_pvalues: FloatArray, x: Variables, y: Variables) -> FloatArray:
    """Analytic log p-values, of a grid or of aligned pairs, mended in place."""
    if {x.kind, y.kind} <= {Kind.NUMBER, Kind.CATEGORY}:
        _add_own_chance(log_pvalues, x, y)
        _make_exact(log_pvalues, x, y)
    return log_pvalues


def _add_own_chance(log_pvalues: FloatArray, x: Variables, y: Variables) -> None:
    """Where a variable is rare, p becomes p + m P(the table of counts that was seen).

    m is 2, as the table's mirror image is often as likely and as extreme. Against a category it is
    max(2, n / the largest level), as each level of that size could have held the rare rows.
    """
    rare_x, rare_y = _are_rare(x), _are_rare(y)
    either = rare_x[:, None] | rare_y if log_pvalues.ndim == 2 else rare_x | rare_y
    cells = np.nonzero(either & (log_pvalues < _WORTH_MENDING))
    if not len(cells[0]):
        return
    (in_x, left), (in_y, right) = (np.unique(cells[at], return_inverse=True) for at in (0, -1))
    xs, ys = x.select(in_x), y.select(in_y)
    values, rows = sort_columns(xs.values)
    if isinstance(xs, SparseVariables):
        rows = np.take_along_axis(xs.rows, rows, axis=1)
    by_y, chances = np.argsort(right), np.empty(len(left))
    log_table_chances(values, rows, *sort_columns(ys.values), left[by_y], right[by_y], chances)
    cells = tuple(side[by_y] for side in cells)
    chances += np.log(np.maximum(_images(xs)[left], _images(ys)[right]))[by_y]
    log_pvalues[cells] = np.minimum(np.logaddexp(log_pvalues[cells], chances), 0.0)


def _images(variables: Variables) -> FloatArray:
    if variables.kind is not Kind.CATEGORY:
        return np.full(len(variables), 2.0)
    largest = [np.bincount(codes.astype(np.int64)).max() for codes in variables.values]
    return np.maximum(variables.n / np.array(largest), 2.0)


def _are_rare(variables: Variables) -> BoolArray:
    most = min(RARE_ROWS, (variables.n - 1) // 2)
    rare = variables.changes() <= 2 * most  # an unusual row makes two at most
    if rare.any():
        values = variables.select(np.flatnonzero(rare)).values
        others = np.empty(len(values), np.int64)
        count_minorities(values, others)
        rare[rare] = others <= most
    return rare


def _make_exact(log_pvalues: FloatArray, x: Variables, y: Variables) -> None:
    """Between two variables that each have two values, only their overlap varies."""
    right, y_marks = _two_valued(y)
    if not len(right):
        return
    left, x_marks = _two_valued(x)
    if not len(left):
        return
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


def _two_valued(variables: Variables) -> tuple[IntArray, BoolArray]:
    """Which of the variables have two values, and where each of those has the one that is not
    its last: so in a sparse variable, where it is not 0."""
    first_rows = variables.take_rows(np.arange(min(_GLANCE, variables.n))).values
    candidates = np.flatnonzero(_has_two_values(first_rows))
    values = variables.select(candidates).values
    confirmed = _has_two_values(values)
    return candidates[confirmed], (values != values[:, -1:])[confirmed]


def _has_two_values(values: FloatArray) -> BoolArray:
    least, greatest = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    return np.asarray(((values == least) | (values == greatest)).all(axis=1))
