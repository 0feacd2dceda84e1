"""Passes over variables that have missing cells. A *kept* row is one that a pair has in common."""

import math

from numba import int64, uint64

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel
from covaria.kernels.cpu.lanes import OCTET, WIDTH, count_bits, load, load_octet, nan_bits, store
from covaria.kernels.cpu.tree import WORD


@kernel
def count_present(columns: FloatArray, out: IntArray) -> None:
    for column in range(len(columns)):
        count = 0
        for row in range(columns.shape[1]):
            count += columns[column, row] == columns[column, row]
        out[column] = count


@kernel
def count_shared(x_present: BoolArray, y_present: BoolArray, out: IntArray) -> None:
    for i in range(len(x_present)):
        for j in range(len(y_present)):
            count = 0
            for row in range(x_present.shape[1]):
                count += x_present[i, row] & y_present[j, row]
            out[i, j] = count


@kernel
def fill_gaps(columns: FloatArray, out: FloatArray) -> None:
    """A missing cell gets the column's first value, so that it can be sorted and has no new one."""
    n = columns.shape[1]
    for column in range(len(columns)):
        first = 0
        while first + 1 < n and columns[column, first] != columns[column, first]:
            first += 1
        stand_in = columns[column, first]
        for row in range(n):
            value = columns[column, row]
            out[column, row] = value if value == value else stand_in


@kernel
def keep_sorted(
    values: FloatArray,
    order: RowArray,
    which: IntArray,
    kept: BoolArray,
    sizes: IntArray,
    out: tuple[FloatArray, RowArray],
) -> None:
    """Each chosen variable, still sorted, with the rows not kept at the median of the rest.

    `sizes` counts the kept rows.
    """
    for pair in range(len(which)):
        _keep_sorted(values, order, which[pair], kept, sizes[pair], pair, out)


@inlined
def _keep_sorted(
    values: FloatArray,
    order: RowArray,
    column: int,
    kept: BoolArray,
    size: int,
    pair: int,
    out: tuple[FloatArray, RowArray],
) -> None:
    x, rows, keeps, new_x, new_rows = (
        values[column],
        order[column],
        kept[pair],
        out[0][pair],
        out[1][pair],
    )
    lower, upper = size // 2, size // 2 + len(x) - size
    place, spare = 0, lower
    for target, end in ((0, lower), (upper, len(x))):
        while target < end:
            whole = target + OCTET <= end
            if whole:
                for k in range(OCTET):
                    whole &= keeps[rows[uint64(place + k)]]
            if whole:
                store(new_x, target, load_octet(x, place))
                store(new_rows, target, load_octet(rows, place))
                place, target = place + OCTET, target + OCTET
                continue
            for _ in range(OCTET if target + OCTET <= end else end - target):
                row = rows[uint64(place)]
                keep = int64(keeps[row])
                new_x[uint64(target)] = x[uint64(place)]
                new_rows[uint64(target if keep else spare)] = row
                place, target, spare = place + 1, target + keep, spare + 1 - keep
    for rest in range(place, len(x)):
        new_rows[spare + rest - place] = rows[rest]
    for target in range(lower, upper):
        new_x[target] = new_x[upper]


@kernel
def count_overlaps(
    xs: FloatArray, ys: FloatArray, left: IntArray, right: IntArray, kept: BoolArray, out: IntArray
) -> None:
    """(3, pairs): the kept rows on which x, y and both have left their first value. The last is -1
    unless each has two values at most."""
    n = kept.shape[1]
    for pair in range(len(left)):
        x, y, keeps, first = xs[left[pair]], ys[right[pair]], kept[pair], 0
        while not keeps[first]:
            first += 1
        x_other, y_other, in_x, in_y, in_both = x[first], y[first], 0, 0, 0
        for row in range(first, n):
            if keeps[row]:
                x_moved, y_moved = x[row] != x[first], y[row] != y[first]
                x_other, y_other = x_other if in_x else x[row], y_other if in_y else y[row]
                if (x_moved & (x[row] != x_other)) | (y_moved & (y[row] != y_other)):
                    in_both = -1
                    break
                in_x, in_y, in_both = in_x + x_moved, in_y + y_moved, in_both + (x_moved & y_moved)
        out[0, pair], out[1, pair], out[2, pair] = in_x, in_y, in_both


@kernel
def sum_over_gaps(
    columns: FloatArray, terms: FloatArray, counts: IntArray, sums: FloatArray
) -> None:
    """Add each column's missing cells to `counts`, and `terms` on their rows to `sums`."""
    n = columns.shape[1]
    for column in range(len(columns)):
        for start in range(0, n, WORD):
            gaps = uint64(0)
            if start + WORD <= n:
                for part in range(0, WORD, WIDTH):
                    gaps |= nan_bits(load(columns, column * n + start + part)) << uint64(part)
            else:
                for row in range(start, n):
                    gaps |= uint64(math.isnan(columns[column, row])) << uint64(row - start)
            counts[column] += count_bits(gaps)
            while gaps:
                row, gaps = start + count_bits(~gaps & gaps - uint64(1)), gaps & gaps - uint64(1)
                for line in range(len(terms)):
                    sums[column, line] += terms[line, uint64(row)]
