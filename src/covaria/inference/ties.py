"""P-values for variables with so many ties that the statistic takes few values.

No smooth law fits those: four carriers who are all cases, in a balanced study, would get p = 0.03
where the truth is 0.125. What is done about it here holds for every measure.
"""

from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.data.classes import ClassFlags
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.explained import in_order
from covaria.kernels.cpu.cells import find_rare
from covaria.kernels.cpu.classes import log_class_chances
from covaria.kernels.cpu.hypergeometric import log_table_chances, log_two_sided
from covaria.kernels.cpu.missing import count_overlaps
from covaria.kernels.cpu.sorting import sort_columns

RARE_ROWS = 1000
"""A variable is rare if most rows share one value, and at most this many do not."""
_WORTH_MENDING = np.log(0.25)
_GLANCE = 8


def allow_for_ties(
    log_pvalues: FloatArray, x: Variables, y: Variables, order: RowArray | None = None
) -> FloatArray:
    """Mend analytic log p-values in place, of a grid or of aligned pairs.

    The `order` of x, if it is known, saves a sort.
    """
    if {x.kind, y.kind} <= {Kind.NUMBER, Kind.CATEGORY}:
        _add_own_chance(log_pvalues, x, y, order)
        _make_exact(log_pvalues, x, y)
    return log_pvalues


def allow_for_ties_on(
    log_pvalues: FloatArray,
    x: Variables,
    y: Variables,
    pairs: tuple[IntArray, IntArray],
    kept: BoolArray,
    sizes: IntArray,
) -> FloatArray:
    """The same for listed pairs of scalars, each on the `sizes` rows that it has `kept`."""
    at = np.flatnonzero(log_pvalues < _WORTH_MENDING)
    most, rare = np.minimum(RARE_ROWS, (sizes[at] - 1) // 2), np.empty((2, len(at)), np.bool_)
    own = kept[at]
    for variables, which, found in zip((x, y), pairs, rare, strict=True):
        find_rare(variables.values, which[at], own, most, found)
    if len(at := at[rare.any(axis=0)]):
        chances = _own_chances(x, y, pairs[0][at], pairs[1][at], kept[at])
        log_pvalues[at] = np.minimum(np.logaddexp(log_pvalues[at], chances), 0.0)
    counts = np.empty((3, len(sizes)), np.int64)
    count_overlaps(x.values, y.values, *pairs, kept, counts)
    if len(at := np.flatnonzero((counts[2] >= 0) & ~np.isnan(log_pvalues))):
        exact = np.empty(len(at))
        log_two_sided(counts[2, at], np.array([counts[0, at], counts[1, at], sizes[at]]), exact)
        log_pvalues[at] = exact
    return log_pvalues


def _add_own_chance(
    log_pvalues: FloatArray, x: Variables, y: Variables, order: RowArray | None
) -> None:
    """Where a variable is rare, p becomes p + m P(the table of counts that was seen).

    m is 2, as the table's mirror image is often as likely and as extreme. Against a category it is
    max(2, n / the largest level), as each level of that size could have held the rare rows.
    """
    worth = log_pvalues < _WORTH_MENDING
    if log_pvalues.ndim == 2:
        either = _are_rare(x, worth.any(axis=1))[:, None] | _are_rare(y, worth.any(axis=0))
    else:
        either = _are_rare(x, worth) | _are_rare(y, worth)
    if len((cells := np.nonzero(either & worth))[0]):
        chances = _own_chances(x, y, cells[0], cells[-1], np.empty((0, 0), np.bool_), order)
        log_pvalues[cells] = np.minimum(np.logaddexp(log_pvalues[cells], chances), 0.0)


def _own_chances(
    x: Variables,
    y: Variables,
    left: IntArray,
    right: IntArray,
    kept: BoolArray,
    order: RowArray | None = None,
) -> FloatArray:
    """The log of m P. `kept` is empty if every pair has all rows."""
    in_x, left = np.unique(left, return_inverse=True)
    chosen = (x.select(in_x).filled(), np.arange(len(in_x))) if len(kept) else (x, in_x)
    values, rows, _ = in_order(*chosen, order)
    images = _images(x, in_x[left], kept)
    if isinstance(y, ClassFlags) and not len(kept):
        grid = np.empty((len(in_x), len(y)))
        log_class_chances(values, rows, y.codes, y.sizes, y.log_factorials, grid)
        return grid[left, right] + np.log(images)
    in_y, right = np.unique(right, return_inverse=True)
    ys = y.select(in_y).filled() if len(kept) else y.select(in_y)
    by_y, chances = np.argsort(right), np.empty(len(left))
    own, (y_values, y_rows) = kept[by_y] if len(kept) else kept, sort_columns(ys.values)
    log_table_chances(values, rows, y_values, y_rows, left[by_y], right[by_y], own, chances)
    chances[by_y] = chances.copy()
    return chances + np.log(np.maximum(images, _images(ys, right, kept)))


def _images(variables: Variables, which: IntArray, kept: BoolArray) -> FloatArray:
    if variables.kind is not Kind.CATEGORY:
        return np.full(len(which), 2.0)
    used, back = np.unique(which, return_inverse=True)
    own: Any = variables.values[used]
    if len(kept):
        own = [own[at][rows] for at, rows in zip(back, kept, strict=True)]
    images = np.maximum([len(one) / np.bincount(one.astype(np.int64)).max() for one in own], 2.0)
    return images if len(kept) else images[back]


def _are_rare(variables: Variables, wanted: BoolArray) -> BoolArray:
    most = min(RARE_ROWS, (variables.n - 1) // 2)
    if isinstance(variables, ClassFlags):
        return wanted & (np.minimum(variables.sizes, variables.n - variables.sizes) <= most)
    rare = wanted & (variables.changes() <= 2 * most)  # an unusual row makes two at most
    if rare.any():
        values = variables.select(np.flatnonzero(rare)).values
        (k, width), found = values.shape, np.empty(len(values), np.bool_)
        find_rare(values, np.arange(k), np.ones((1, width), np.bool_), np.full(k, most), found)
        rare[rare] = found
    return rare


def _make_exact(log_pvalues: FloatArray, x: Variables, y: Variables) -> None:
    """Between two variables that each have two values, only their overlap varies."""
    if len(y) == 1 and len(set(y.take_rows(np.arange(min(_GLANCE, y.n))).values[0].tolist())) > 2:
        return  # as most targets do, at a fifth of the cost
    left, x_marks = _two_valued(x)
    if not len(left):
        return
    right, y_marks = _two_valued(y)
    if not len(right):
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
    sizes = np.array(np.broadcast_arrays(x_sizes, y_marks.sum(axis=1), x.n), np.int64)
    exact = np.empty(overlaps.shape)
    sizes = np.ascontiguousarray(sizes.reshape(3, -1))
    log_two_sided(overlaps.astype(np.int64).ravel(), sizes, exact.ravel())
    log_pvalues[cells] = np.where(np.isnan(log_pvalues[cells]), np.nan, exact)


def _two_valued(variables: Variables) -> tuple[IntArray, BoolArray]:
    """Which of the variables have two values, and where each of those has the one that is not
    its last: so in a sparse variable, where it is not 0."""
    if isinstance(variables, ClassFlags):
        return np.arange(len(variables)), variables.marks
    first_rows = variables.take_rows(np.arange(min(_GLANCE, variables.n))).values
    candidates = np.flatnonzero(_has_two_values(first_rows))
    values = variables.select(candidates).values
    confirmed = _has_two_values(values)
    return candidates[confirmed], (values != values[:, -1:])[confirmed]


def _has_two_values(values: FloatArray) -> BoolArray:
    least, greatest = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
    return np.asarray(((values == least) | (values == greatest)).all(axis=1))
