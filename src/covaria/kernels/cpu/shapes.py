"""The loops of `inference.shapes`: products of binned features, tested a block at a time.

A variable's features lie in a *slot*. One slot holds those of an untied number, which all such
numbers share. Light ties only average them, and the untied moments then err on the safe side. Any
other variable gets orthonormal features and moments of its own.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.bins import (
    BINS,
    FAMILIES,
    FEATURES,
    LIGHTLY_TIED,
    UNTIED,
    Codes,
    average,
    bin_count,
    even_bound,
    occupied,
    orthonormalise,
)
from covaria.kernels.cpu.compiler import fused, inlined, kernel, subroutine
from covaria.kernels.cpu.lanes import OCTET, load_octet, splat_octet, store
from covaria.kernels.cpu.moments import moments_of
from covaria.kernels.cpu.products import FAR, evidence_of
from covaria.kernels.cpu.special import log_upper_gamma

SKEWNESSES, DEVIATES = np.arange(1, 34) / 8, np.arange(-32, 49) / 16
"""The grid on which the evidence of unremarkable blocks is tabulated."""
_MOST_SKEWED, _MOST_LUMPY, _MOST_CROWDED = 4.0, 0.5, 1.5
"""No smooth law fits a block with more skewness, a larger share of it from a few rows that meet,
or more products for each row. After a change, run the benchmark `calibration`."""
_SHARED, _OF_X, _OF_Y = range(3)
_MEAN, _SCALE, _SKEWNESS, _WEIGHT = range(4)

Side = tuple[IntArray, IntArray, bool]
"""The bounds of the variables' bins, their patterns of ties, and whether they are categories."""


class Design(NamedTuple):
    running: FloatArray
    """(steps, features): the running sums of a number's features over equal steps of rank."""
    blocks: IntArray
    """(blocks, 2): the family of x and that of y."""
    weights: FloatArray
    evidence: FloatArray
    """(SKEWNESSES, DEVIATES)"""


@kernel
def weigh_blocks(
    xs: Side,
    rows: RowArray,
    ys: Side,
    codes: Codes,
    classes: RowArray | None,
    pairs: IntArray,
    design: Design,
    out: FloatArray,
) -> None:
    """Write each pair's log evidence and weight. `pairs` has its x, its y and its place in `out`.

    Features and moments are kept from pair to pair, so alike pairs should follow each other.
    If the ys are the flags of some `classes`, they need no `codes`.
    """
    running, blocks, weights, evidence = design
    (x_bounds, x_patterns, _), (y_bounds, y_patterns, _) = xs, ys
    is_grid = pairs.shape[1] > max(len(x_bounds), len(y_bounds))
    slots, n = _OF_Y + (len(y_bounds) if is_grid else 1), 0
    if classes is not None:
        members, counted = np.empty((len(y_bounds) + 1, BINS)), -1
    tables, held = np.empty((slots, BINS, FEATURES)), np.zeros(slots, np.int64)
    ranges, invariants = (
        np.empty((slots, len(FAMILIES), 2), np.int64),
        np.empty((slots, len(FAMILIES), 8)),
    )
    lines, shared, steps = (
        np.zeros((FEATURES + 2, BINS)),
        np.zeros((BINS, FEATURES)),
        np.empty(BINS + 1),
    )
    sums, products = np.empty((2, BINS, OCTET)), np.empty((2, OCTET, FEATURES))
    laws, spans, fitted = (
        np.empty((len(blocks), 4)),
        np.empty((len(blocks), 5), np.int64),
        (0, 0, 0),
    )
    room = tables, ranges, invariants, lines
    for pair in range(pairs.shape[1]):
        i, j, place = pairs[0, pair], pairs[1, pair], pairs[2, pair]
        if n != x_bounds[i, BINS]:
            n = x_bounds[i, BINS]
            _share(n, running, shared, steps, room)
        x, y = _OF_X * (x_patterns[i] != UNTIED), (_OF_Y + j * is_grid) * (y_patterns[j] != UNTIED)
        if x and held[x] != (mark := x_patterns[i] if x_patterns[i] < 0 else i + 1):
            held[x] = mark
            _prepare(xs, i, x, shared, steps, room)
        if y and held[y] != (mark := y_patterns[j] if y_patterns[j] < 0 else j + 1):
            held[y] = mark
            _prepare(ys, j, y, shared, steps, room)
        x_law, y_law = x * (x_patterns[i] < 0), y * (y_patterns[j] < 0)
        if fitted != (n, min(x_patterns[i], 0), min(y_patterns[j], 0)):
            fitted = n, min(x_patterns[i], 0), min(y_patterns[j], 0)
            _fit_laws(ranges, invariants, x_law, y_law, float(n), blocks, weights, laws, spans)
        bins = occupied(x_bounds, i), occupied(y_bounds, j)
        if classes is None:
            _add_up(x_bounds, rows, i, y_bounds, codes, j, tables, (x, y), bins, sums)
        else:
            if counted != i:
                counted = i
                _count_members(x_bounds[i], rows[i], classes, y_bounds, members)
            _add_up_members(x_bounds, i, members, j, tables, (x, y), bins[0], sums)
        _multiply(sums, tables, (x, y), bins, (ranges[x_law, 0, 1], ranges[y_law, 0, 1]), products)
        out[0, place], out[1, place] = _weigh(products, laws, spans, evidence)


Room = tuple[FloatArray, IntArray, FloatArray, FloatArray]


@subroutine
def _share(n: int, running: FloatArray, shared: FloatArray, steps: FloatArray, room: Room) -> None:
    """Fill the shared slot, and write the running sums of its features up to these `steps`."""
    (tables, ranges, invariants, lines), bins, bounds = (
        room,
        bin_count(n),
        np.empty(BINS + 1, np.int64),
    )
    fine = np.empty(len(running))
    for step in range(len(fine)):
        fine[step] = step * n / (len(fine) - 1)
    for code in range(BINS + 1):
        steps[code] = bounds[code] = min(even_bound(code, n / bins), n)
    table, scale = tables[_SHARED], math.sqrt(n) / (len(fine) - 1)
    average(running, fine, bounds, bins, table)
    for code in range(bins):
        for feature in range(FEATURES):
            table[code, feature] *= scale
    orthonormalise(
        bounds, bins, np.bool_(False), table, ranges[_SHARED], invariants[_SHARED], lines
    )
    for code in range(bins):
        for feature in range(FEATURES):
            rise = table[code, feature] * (steps[code + 1] - steps[code])
            shared[code + 1, feature] = shared[code, feature] + rise


@inlined
def _prepare(
    side: Side, column: int, slot: int, shared: FloatArray, steps: FloatArray, room: Room
) -> None:
    (bounds, patterns, by_level), (tables, ranges, invariants, lines) = side, room
    own, bins = bounds[column], occupied(bounds, column)
    average(shared, steps, own, bins, tables[slot])
    if patterns[column] != LIGHTLY_TIED:
        orthonormalise(own, bins, by_level, tables[slot], ranges[slot], invariants[slot], lines)


@inlined
def _fit_laws(
    ranges: IntArray,
    invariants: FloatArray,
    x: int,
    y: int,
    n: float,
    blocks: IntArray,
    weights: FloatArray,
    laws: FloatArray,
    spans: IntArray,
) -> None:
    """Find each block's moments under permutation, and where its products lie."""
    for block in range(len(laws)):
        a, b, laws[block, _WEIGHT] = blocks[block, 0], blocks[block, 1], 0.0
        if not 0 < min(ranges[x, a, 1], ranges[y, b, 1]) <= OCTET:
            continue
        mean, deviation, skewness, lumpy = moments_of(invariants[x, a], invariants[y, b], n)
        is_smooth = skewness < _MOST_SKEWED and lumpy < _MOST_LUMPY * skewness
        if deviation > 0 and is_smooth and mean < _MOST_CROWDED:
            laws[block, _MEAN], laws[block, _SCALE] = mean, 1 / deviation
            laws[block, _SKEWNESS], laws[block, _WEIGHT] = (
                max(skewness, SKEWNESSES[0]),
                weights[block],
            )
            spans[block, 4] = side = int64(ranges[y, b, 1] > OCTET)
            for end in range(2):
                spans[block, 2 * side + end] = ranges[x, a, end]
                spans[block, 2 - 2 * side + end] = ranges[y, b, end]


@fused
def _add_up(
    x_bounds: IntArray,
    rows: RowArray,
    i: int,
    y_bounds: IntArray,
    codes: Codes,
    j: int,
    tables: FloatArray,
    slots: tuple[int, int],
    bins: tuple[int, int],
    sums: FloatArray,
) -> None:
    """Sum each side's first eight features in the bins of the other.

    Features sum to 0, so the bin of x's median, which holds a sparse column's zeros, is skipped.
    """
    cuts, y_cuts, order, by_row = x_bounds[i], y_bounds[j], rows[i], codes[j]
    x_table, y_table, rest = tables[slots[0]], tables[slots[1]], splat_octet(0.0)
    hidden, median = max(cuts[BINS] - len(order), 0), 0
    for code in range(1, BINS):
        median += cuts[code] <= cuts[BINS] // 2
    origin = load_octet(x_table, median * FEATURES)
    for code in range(bins[1]):
        store(sums, (BINS + code) * OCTET, origin * float(y_cuts[code + 1] - y_cuts[code]))
    for own in range(bins[0]):
        seen, features = splat_octet(0.0), load_octet(x_table, own * FEATURES) - origin
        shift = hidden * (own > median)
        for rank in range(cuts[own] - shift, 0 if own == median else cuts[own + 1] - shift):
            code = int64(by_row[order[uint64(rank)]])
            seen += load_octet(y_table, code * FEATURES)
            store(sums, (BINS + code) * OCTET, load_octet(sums, (BINS + code) * OCTET) + features)
        store(sums, own * OCTET, seen)
        rest -= seen
    store(sums, median * OCTET, rest)


@subroutine
def _count_members(
    cuts: IntArray, order: RowArray, classes: RowArray, flag_bounds: IntArray, members: FloatArray
) -> None:
    """Count each class's rows in each bin of x. The bin of the median has those that are left."""
    hidden, median = max(cuts[BINS] - len(order), 0), np.sum(cuts[1:BINS] <= cuts[BINS] // 2)
    members[:] = 0.0
    for own in range(BINS):
        shift = hidden * (own > median)
        for rank in range(cuts[own] - shift, 0 if own == median else cuts[own + 1] - shift):
            members[classes[order[uint64(rank)]], own] += 1
    for code in range(len(flag_bounds)):
        members[code, median] = cuts[BINS] - flag_bounds[code, 1] - members[code].sum()


@fused
def _add_up_members(
    x_bounds: IntArray,
    i: int,
    members: FloatArray,
    j: int,
    tables: FloatArray,
    slots: tuple[int, int],
    bins: int,
    sums: FloatArray,
) -> None:
    """Do what `_add_up` does, for a flag whose second bin has so many `members` in each of x's."""
    first, inside = slots[1] * BINS * FEATURES, splat_octet(0.0)
    of_rest, of_class = load_octet(tables, first), load_octet(tables, first + FEATURES)
    for own in range(bins):
        count, size = members[j, own], x_bounds[i, own + 1] - x_bounds[i, own]
        store(sums, own * OCTET, count * of_class + (size - count) * of_rest)
        inside += count * load_octet(tables, (slots[0] * BINS + own) * FEATURES)
    store(sums, BINS * OCTET, -1.0 * inside)
    store(sums, (BINS + 1) * OCTET, inside)


@fused
def _multiply(
    sums: FloatArray,
    tables: FloatArray,
    slots: tuple[int, int],
    bins: tuple[int, int],
    leading: tuple[int, int],
    products: FloatArray,
) -> None:
    """Write each side's features against the first eight of the other, as far as blocks need them.

    Features after the eighth meet only the `leading` family, unless they are a category's levels.
    """
    zero = splat_octet(0.0)
    for first in range(0, OCTET, 4):
        a = b = c = d = zero
        for code in range(bins[0]):
            features, at = load_octet(tables, (slots[0] * BINS + code) * FEATURES), uint64(code)
            a, b = a + sums[0, at, first] * features, b + sums[0, at, first + 1] * features
            c, d = c + sums[0, at, first + 2] * features, d + sums[0, at, first + 3] * features
        for k, found in enumerate((a, b, c, d)):
            store(products, (first + k) * FEATURES, found)
    for side in range(2):
        for partner in range(OCTET if leading[side] > OCTET else min(leading[1 - side], OCTET)):
            a = b = c = d = zero
            for code in range(bins[side]):
                factor, at = sums[side, code, partner], (slots[side] * BINS + code) * FEATURES
                a += factor * load_octet(tables, at)
                b += factor * load_octet(tables, at + OCTET)
                c += factor * load_octet(tables, at + 2 * OCTET)
                d += factor * load_octet(tables, at + 3 * OCTET)
            for k, found in enumerate((a, b, c, d)):
                store(products, (side * OCTET + partner) * FEATURES + k * OCTET, found)


@fused
def _weigh(
    products: FloatArray, laws: FloatArray, spans: IntArray, evidence: FloatArray
) -> tuple[float, float]:
    """Test each block by Pearson's type III law, and add up the evidence and the weights."""
    near, far, weight = 0.0, -math.inf, 0.0
    for block in range(len(laws)):
        share, squares, side = laws[block, _WEIGHT], 0.0, uint64(spans[block, 4])
        if share == 0:
            continue
        for partner in range(uint64(spans[block, 2]), uint64(spans[block, 3])):
            line = 0.0
            for feature in range(uint64(spans[block, 0]), uint64(spans[block, 1])):
                line += products[side, partner, feature] * products[side, partner, feature]
            squares += line
        z, skewness = (squares - laws[block, _MEAN]) * laws[block, _SCALE], laws[block, _SKEWNESS]
        weight += share
        if z < DEVIATES[-1]:
            near += share * _looked_up(evidence, skewness, z)
            continue
        log_p = log_upper_gamma(4 / skewness**2, 4 / skewness**2 + z * 2 / skewness)
        if log_p > FAR:
            near += share * evidence_of(math.exp(log_p))
        else:
            far = np.logaddexp(far, math.log(share / math.pi) - log_p)
    return np.logaddexp(math.log(near), far) if far > -math.inf else math.log(near), weight


@fused
def _looked_up(table: FloatArray, skewness: float, z: float) -> float:
    down = (skewness - SKEWNESSES[0]) * (1 / (SKEWNESSES[1] - SKEWNESSES[0]))
    across = max(z - DEVIATES[0], 0.0) * (1 / (DEVIATES[1] - DEVIATES[0]))
    row, column = int(down), min(int(across), len(DEVIATES) - 2)
    upper, lower = table[uint64(row)], table[uint64(row + 1)]
    left, right = uint64(column), uint64(column + 1)
    first = upper[left] + (across - column) * (upper[right] - upper[left])
    second = lower[left] + (across - column) * (lower[right] - lower[left])
    return first + (down - row) * (second - first)
