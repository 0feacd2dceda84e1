"""Sorted columns cut into bins of rank, and orthonormal features that are constant in each bin."""

import math

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import fused, inlined, kernel, subroutine
from covaria.kernels.cpu.lanes import OCTET, count_bits, load_octet, splat_octet, store, total

Codes = NDArray[np.uint8]

BINS, FEATURES = 64, 32
"""The room for one variable. Its last bin stays empty, as an odd count treats both ends alike."""
FAMILIES = ((0, 1), (1, 2), (0, 4), (0, 8), (0, 16), (0, 30), (30, 32))
"""Ranges of a number's features: its trend, its bend, ever faster waves, and its two ends. All the
features of a category form the first family."""
ENDS = len(FAMILIES) - 1
UNTIED, LIGHTLY_TIED = 0, 1
"""Any other pattern of ties is a hash of the bins' bounds."""

_BINS_PER_ROOT, _FEWEST_FOR_ENDS = 3.0, 5
_LIGHT_TIES = 1 / 16
"""Ties are light if two rows share a bin with at most this chance, beyond that without ties."""
_LEAST_NEW = 0.02
"""Ties average a feature away. It is dropped if it adds less than this share of its variance."""
_MIXER = 6364136223846793005
_COUNTS, _SPARE = FEATURES, FEATURES + 1


@kernel
def keep_rows(order: RowArray, which: IntArray, kept: BoolArray, out: RowArray) -> None:
    """Write the kept rows of each chosen column, in their order, to the start of `out`."""
    for at in range(len(which)):
        keeps, new, count = kept[at], out[at], uint64(0)
        for row in order[which[at]]:
            new[count] = row
            count += uint64(keeps[row])


@inlined
def bin_count(n: int) -> int:
    return min(int(_BINS_PER_ROOT * math.sqrt(n)) | 1, BINS - 1, (n - 1) | 1)


@inlined
def even_bound(code: int, width: float) -> int:
    return int(code * width + 0.5)


@inlined
def _value(x: FloatArray, places: RowArray, hidden: int, rank: int) -> float:
    middle = len(places) // 2
    return x[places[uint64(min(rank, max(rank - hidden, middle)) if hidden else rank)]]


@inlined
def _last_tied(x: FloatArray, places: RowArray, hidden: int, rank: int, limit: int) -> int:
    """Find the rank nearest to `limit` that has the same value as this one, by bisection."""
    value, way = _value(x, places, hidden, rank), 1 if limit > rank else -1
    most, span = abs(limit - rank), 1
    while span <= most and _value(x, places, hidden, rank + way * span) == value:
        span *= 8
    span = min(span, most + 1)
    while span > 1:
        half = span >> 1
        rank += way * half * (_value(x, places, hidden, rank + way * half) == value)
        span -= half
    return rank


@kernel
def cut_into_bins(
    values: FloatArray,
    order: RowArray,
    which: IntArray,
    sizes: IntArray,
    by_level: bool,
    bounds: IntArray,
    patterns: IntArray,
) -> None:
    """Write the first rank of each bin of column `which[i]`, whose rows are `order[i]`.

    The last places of `bounds` hold the count of rows. Tied values go to the bin of their middle
    rank. A sparse column has more rows than `order`, and the rest are zeros at its median.
    """
    for at in range(len(which)):
        _cut(values[which[at]], order[at], sizes[at], by_level, bounds[at], patterns[at:])


@inlined
def _cut(
    x: FloatArray, places: RowArray, n: int, by_level: bool, cuts: IntArray, pattern: IntArray
) -> None:
    hidden, nominal, count, start, stop = max(n - len(places), 0), bin_count(n), 0, 0, 0
    width, is_moved = n / nominal, by_level
    for code in range(BINS + 1):
        cuts[code] = n * (code > 0)
    for edge in range(1, FEATURES + 1 if by_level else nominal):
        cut = even_bound(edge, width)
        if by_level:
            cut = stop = _last_tied(x, places, hidden, min(stop, n - 1), n - 1) + 1
        elif cut < stop or _value(x, places, hidden, cut - 1) == _value(x, places, hidden, cut):
            if cut >= stop:
                start = _last_tied(x, places, hidden, cut, max(stop, cuts[count]))
                stop, is_moved = _last_tied(x, places, hidden, cut, n - 1) + 1, True
            is_below = (start + stop) * nominal < 2 * edge * n + (2 * edge > nominal)
            cut = stop if is_below else start
        if cut > cuts[uint64(count)]:
            count += 1
            cuts[uint64(count)] = cut
    if by_level and cuts[FEATURES] < n:  # with more levels than features, a category gets none
        for code in range(1, FEATURES + 1):
            cuts[code] = n
    squares, mixed = 0.0, n
    for code in range(count + 1 if is_moved else 0):
        squares, mixed = squares + (cuts[code + 1] - cuts[code]) ** 2, mixed * _MIXER + cuts[code]
    is_light = not by_level and squares <= n * n * (_LIGHT_TIES + 1 / nominal)
    pattern[0] = (LIGHTLY_TIED if is_moved else UNTIED) if is_light else mixed | -(1 << 63)


@kernel
def write_codes(rows: RowArray, bounds: IntArray, codes: Codes) -> None:
    for at in range(len(rows)):
        for code in range(BINS):
            for rank in range(bounds[at, code], bounds[at, code + 1]):
                codes[at, rows[at, uint64(rank)]] = code


@inlined
def occupied(bounds: IntArray, column: int) -> int:
    count, n = 0, bounds[uint64(column), BINS]
    for code in range(BINS):
        count += bounds[uint64(column), code] < n
    return count


@fused
def average(
    running: FloatArray, steps: FloatArray, bounds: IntArray, bins: int, table: FloatArray
) -> None:
    """Write each feature's mean in each bin, from its `running` sums up to the ranks in `steps`."""
    step = 0
    for code in range(bins):
        stop = bounds[code + 1]
        while steps[uint64(step + 1)] < stop:
            step += 1
        share = (stop - steps[uint64(step)]) / (steps[uint64(step + 1)] - steps[uint64(step)])
        for at in range(0, FEATURES, OCTET):
            low = load_octet(running, step * FEATURES + at)
            high = load_octet(running, (step + 1) * FEATURES + at)
            store(table, code * FEATURES + at, low + share * (high - low))
    for code in range(bins - 1, -1, -1):
        scale = 1 / (bounds[code + 1] - bounds[code])
        for at in range(code * FEATURES, (code + 1) * FEATURES, OCTET):
            before = load_octet(table, at - FEATURES) if code else splat_octet(0.0)
            store(table, at, (load_octet(table, at) - before) * scale)


@subroutine
def orthonormalise(
    bounds: IntArray,
    bins: int,
    by_level: bool | np.bool_,
    table: FloatArray,
    ranges: IntArray,
    invariants: FloatArray,
    lines: FloatArray,
) -> None:
    """Make the features of a (bins, features) table orthonormal, and describe their families.

    A family that adds nothing to the one before gets an empty range. `lines` is room to work in.
    """
    n, counts, first_end = bounds[BINS], lines[_COUNTS], FAMILIES[ENDS][0]
    waves, kept, count = bins - 1 if by_level else min(bin_count(n) // 2 + 1, first_end), 0, 0
    for code in range(BINS):
        counts[code] = bounds[code + 1] - bounds[code]
    for feature in range(FEATURES):
        is_end = feature >= first_end and not by_level
        if bins >= _FEWEST_FOR_ENDS if is_end else feature < waves and count < bins - 1:
            store(lines, feature * BINS + (bins - 1 & -OCTET), splat_octet(0.0))
            for code in range(bins):
                own = (code == feature) - counts[feature] / n
                lines[feature, code] = own if by_level else table[code, feature]
            least = 0.0 if by_level else _LEAST_NEW
            if _make_orthogonal(lines, feature, kept & -1 << first_end * is_end, least, bins):
                kept, count = kept | 1 << feature, count + 1
        for code in range(bins):
            table[code, feature] = lines[feature, code] if kept >> feature & 1 else 0.0
    for family, (start, stop) in enumerate(FAMILIES):
        start, stop = (0, waves * (family == 0)) if by_level else (start, stop)
        own = kept & (1 << stop) - (1 << start)
        is_new = own >> (FAMILIES[family - 1][1] if 0 < family < ENDS else 0) > 0
        ranges[family, 0], ranges[family, 1] = start, _highest(own) * is_new
        if is_new:
            _write_invariants(lines, own, bins, invariants[family])


@inlined
def _highest(bits: int) -> int:
    return math.frexp(bits)[1]


@inlined
def _lowest(bits: int) -> int:
    return count_bits(uint64((bits & -bits) - 1))


@fused
def _dot(lines: FloatArray, line: int, other: int, bins: int) -> float:
    sums = splat_octet(0.0)
    for code in range(0, bins, OCTET):
        sums += load_octet(lines, line * BINS + code) * load_octet(lines, other * BINS + code)
    return total(sums)


@fused
def _weigh(lines: FloatArray, line: int, bins: int) -> None:
    """Write a line times the bins' counts to the spare line."""
    for code in range(0, bins, OCTET):
        counts = load_octet(lines, _COUNTS * BINS + code)
        store(lines, _SPARE * BINS + code, load_octet(lines, line * BINS + code) * counts)


@fused
def _make_orthogonal(lines: FloatArray, line: int, others: int, least: float, bins: int) -> bool:
    """Take one step of Gram and Schmidt's process, and say whether enough of the line was left."""
    _weigh(lines, line, bins)
    while others:
        other, others = _lowest(others), others & others - 1
        share = _dot(lines, other, _SPARE, bins)
        for at in range(0, bins, OCTET):
            left = load_octet(lines, line * BINS + at) - share * load_octet(
                lines, other * BINS + at
            )
            store(lines, line * BINS + at, left)
    _weigh(lines, line, bins)
    squares = _dot(lines, line, _SPARE, bins)
    for code in range(bins):
        lines[uint64(line), code] *= 1 / math.sqrt(squares) if squares > least else 0.0
    return squares > least


@fused
def _write_invariants(lines: FloatArray, members: int, bins: int, out: FloatArray) -> None:
    """Write the `inference.moments.Invariants` of the projection onto these features."""
    rank = squares = own_cubes = form = 0.0
    cubes, chosen = splat_octet(0.0), range(_lowest(members), _highest(members))
    for code in range(bins):
        count, own = lines[_COUNTS, code], 0.0
        for line in chosen:
            own += lines[uint64(line), code] ** 2
        lines[_SPARE, code] = weighted = own * count
        rank += weighted
        squares += weighted * own
        own_cubes += weighted * own * own
        for other in range(code & -OCTET, bins, OCTET):
            entries = splat_octet(0.0)
            for line in chosen:
                entries += lines[uint64(line), code] * load_octet(lines, line * BINS + other)
            copies = load_octet(lines, _COUNTS * BINS + other) * (count * (1 + (other > code)))
            cubes += (entries * entries) * (entries * copies)
    for line in chosen:
        form += _dot(lines, line, _SPARE, bins) ** 2
    for at, value in enumerate((rank, squares, own_cubes, rank, total(cubes), squares, form, rank)):
        out[at] = value
