"""The loops behind `measures.distance.bounds`.

Between sorted points t and t + 1 lies a gap g_t. For v that sums to zero, with running sums c_t,
the double-centred kernel A gives v'Av = sum g_t c_t^2, and (Av)_i falls by g_t c_t across the gap.
"""

import math

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, RowArray
from covaria.kernels.cpu.compiler import fused, inlined, kernel
from covaria.kernels.cpu.lanes import (
    OCTET,
    WIDTH,
    add_product,
    lane,
    load,
    load_octet,
    splat,
    splat_octet,
    store,
    total,
)

Singles = NDArray[np.float32]

_CACHED_SINGLES = 1 << 17


@inlined
def _gap(x: FloatArray, place: int) -> float:
    return abs(x[uint64(place + 1)] - x[uint64(place)]) if place + 1 < len(x) else 0.0


@fused
def _times_kernel(x: FloatArray, sines: FloatArray, basis: FloatArray, roots: FloatArray) -> None:
    """`basis` = AV, and `roots` such that roots' roots = basis' A basis. All are (n, 8).

    `sines` are the running sums of V.
    """
    n = len(x)
    product = whole = running = splat_octet(0.0)
    for place in range(n):
        store(basis, place * OCTET, product)
        whole += product
        product -= _gap(x, place) * load_octet(sines, place * OCTET)
    for place in range(n):
        centred = load_octet(basis, place * OCTET) - whole * (1 / n)
        running += centred
        store(basis, place * OCTET, centred)
        store(roots, place * OCTET, math.sqrt(_gap(x, place)) * running)


@fused
def _gram(table: FloatArray, out: FloatArray) -> None:
    """table' table, four rows at a time so that they stay in registers."""
    for first in range(0, OCTET, 4):
        a = b = c = d = splat_octet(0.0)
        for place in range(len(table)):
            row, at = load_octet(table, place * OCTET), uint64(place)
            a, b = a + table[at, first] * row, b + table[at, first + 1] * row
            c, d = c + table[at, first + 2] * row, d + table[at, first + 3] * row
        for k, sums in enumerate((a, b, c, d)):
            store(out, (first + k) * OCTET, sums)


@kernel
def project(values: FloatArray, sines: FloatArray, grams: FloatArray, forms: FloatArray) -> None:
    """Find W'W and W'AW for each folded variable and its basis W = AV."""
    basis, roots = np.empty(sines.shape), np.empty(sines.shape)
    for column in range(len(values)):
        _times_kernel(values[column], sines, basis, roots)
        _gram(basis, grams[column])
        _gram(roots, forms[column])


@kernel
def write_features(
    values: FloatArray,
    order: RowArray,
    sines: FloatArray,
    weights: FloatArray,
    by_row: Singles,
    sums: FloatArray,
) -> None:
    """The features W @ weights, as (k, 8, n), and (k, 11, 8) sums over their squares: against each
    other, and against 1, the kernel's diagonal, and its row sums without that diagonal."""
    n = values.shape[1]
    basis, squares = np.empty(sines.shape), np.empty(sines.shape)
    for column in range(len(values)):
        x, rows, own, out = values[column], order[column], weights[column], by_row[column]
        _times_kernel(x, sines, basis, squares)
        traces = on_diagonal = with_rows = zero = splat_octet(0.0)
        for side in range(2):
            size, first, step = (n - n // 2, n // 2, 1) if side else (n // 2, n // 2 - 1, -1)
            inner = 0.0
            for rank in range(size):
                place, features = first + step * rank, zero
                at = uint64(place)
                for k in range(OCTET):
                    features += basis[at, k] * load_octet(own, k * OCTET)
                row = rows[at]
                for k in range(OCTET):
                    out[k, row] = lane(features, k)
                square = features * features
                store(squares, place * OCTET, square)
                traces += square
                on_diagonal += x[at] * square
                with_rows += (inner + (size - rank - 1) * x[at]) * square
                inner += x[at]
        _gram(squares, sums[column])
        for k, found in enumerate((traces, on_diagonal, with_rows)):
            store(sums[column], (OCTET + k) * OCTET, found)


@kernel
def write_first_basis(values: FloatArray, order: RowArray, sines: FloatArray, out: Singles) -> None:
    """The first column of each W, by row, before it is centred."""
    for column in range(len(values)):
        x, rows, product = values[column], order[column], 0.0
        for place in range(len(x)):
            out[column, rows[place]] = product
            product -= _gap(x, place) * sines[place, 0]


@inlined
def _may_reach(squares: float, x: FloatArray, i: int, y: FloatArray, j: int) -> bool:
    """Whether the angle between FF' and GG' may be within the sum of the two allowed angles.

    x and y hold those angles, their cosines and sines times the norms, and factors of the most by
    which the sum of the squares of F'G may fall short of the product.
    """
    too_wide = squares + x[3, i] * y[3, j] < x[1, i] * y[1, j] - x[2, i] * y[2, j]
    return (not too_wide) | (x[0, i] + y[0, j] >= math.pi)


@kernel
def rule_out_by_products(products: Singles, x: FloatArray, y: FloatArray, left: BoolArray) -> None:
    """Fill `left`, given each pair's F'G as a square block of `products`."""
    rank, sums = len(products) // len(left), np.empty(products.shape[1], np.float32)
    for i in range(len(left)):
        sums[:] = 0
        for row in range(i * rank, (i + 1) * rank):
            for k in range(len(sums)):
                sums[k] += products[row, k] * products[row, k]
        for j in range(left.shape[1]):
            squares = 0.0
            for k in range(rank):
                squares += sums[uint64(j * rank + k)]
            left[i, j] = _may_reach(squares, x, i, y, j)


@inlined
def _squared_products(fs: Singles, f: int, gs: Singles, g: int, rank: int) -> float:
    """The sum of the squares of F'G, by blocks of 4 x 2. f and g count the features before."""
    n, squares = fs.shape[2], 0.0
    for a in range(f * n, (f + rank) * n, 4 * n):
        for b in range(g * n, (g + rank) * n, 2 * n):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = splat(np.float32(0))
            for row in range(0, n, WIDTH):
                s, t = load(gs, b + row), load(gs, b + n + row)
                u = load(fs, a + row)
                s0, t0 = add_product(s0, u, s), add_product(t0, u, t)
                u = load(fs, a + n + row)
                s1, t1 = add_product(s1, u, s), add_product(t1, u, t)
                u = load(fs, a + 2 * n + row)
                s2, t2 = add_product(s2, u, s), add_product(t2, u, t)
                u = load(fs, a + 3 * n + row)
                s3, t3 = add_product(s3, u, s), add_product(t3, u, t)
            for sums in (s0, s1, s2, s3, t0, t1, t2, t3):
                squares += total(sums) * total(sums)
    return squares


@kernel
def rule_out_singly(
    fs: Singles, gs: Singles, rank: int, x: FloatArray, y: FloatArray, left: BoolArray
) -> None:
    """Try the pairs that are `left` with 4 or 8 features. Their rows fill whole vectors."""
    width, step = left.shape[1], 1 + _CACHED_SINGLES // (rank * fs.shape[2])
    for start in range(0, width, step):
        for i in range(len(left)):
            for j in range(start, start + step if start + step < width else width):
                if left[i, j]:
                    squares = _squared_products(fs, i * OCTET, gs, j * OCTET, rank)
                    left[i, j] = _may_reach(squares, x, i, y, j)
