"""Friedman's super smoother (1984): running lines, with the span chosen at each point.

Tied x are averaged before and after every line, so that the order of the rows never matters.
"""

from numba import uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import kernel, subroutine

SCRATCH_ROWS = 16
_NARROW, _MIDDLE, _WIDE = 0.05, 0.2, 0.5
_FLAT = 1e-3
"""A window whose x spread less than this share of the quartiles' range gets no slope."""
_LEAST_RATIO = 1e-7
_FULL_LEVERAGE = 1e-9
_TIE = 1e-11
"""Errors this close are equal, so that rounding never chooses a span."""


@subroutine
def _average_ties(x: FloatArray, y: FloatArray, out: FloatArray) -> None:
    start, total = 0, 0.0
    for stop in range(1, len(x) + 1):
        total += y[stop - 1]
        if stop == len(x) or x[stop] != x[start]:
            mean = total / (stop - start) if stop - start > 1 else total
            for place in range(start, stop):
                out[place] = mean
            start, total = stop, 0.0


@subroutine
def _flat_spread(x: FloatArray) -> float:
    n = len(x)
    low, high = max(n // 4 - 1, 0), max(3 * (n // 4) - 1, 0)
    while x[high] <= x[low] and high - low < n - 1:
        low, high = max(low - 1, 0), min(high + 1, n - 1)
    return (_FLAT * (x[high] - x[low])) ** 2


@subroutine
def _running_line(
    x: FloatArray, y: FloatArray, span: float, flat: float, fit: FloatArray, scratch: FloatArray
) -> None:
    """Fit a line to the window around each point, and leave its leverage in `scratch[4]`.

    Each window is the end of one block and the start of the next, summed outwards from where they
    meet. Nothing is ever subtracted, so an outlier leaves no trace once it is out of the window.
    """
    n = len(x)
    half = max(2, int(0.5 * span * n + 0.5))
    width = min(2 * half + 1, n)
    share, last = 1 / width, n - width
    all_u, all_uu, all_y, all_uy = scratch[0], scratch[1], scratch[2], scratch[3]
    leverage = scratch[4]
    for block in range(0, last + 1, width):
        origin = x[block + width - 1]
        sum_u = sum_uu = sum_y = sum_uy = 0.0
        for back in range(width):
            k = uint64(width - 1 - back)
            u, value = x[uint64(block) + k] - origin, y[uint64(block) + k]
            sum_u, sum_uu = sum_u + u, sum_uu + u * u
            sum_y, sum_uy = sum_y + value, sum_uy + u * value
            all_u[k], all_uu[k], all_y[k], all_uy[k] = sum_u, sum_uu, sum_y, sum_uy
        sum_u = sum_uu = sum_y = sum_uy = 0.0
        for k in range(min(width, last + 1 - block)):
            start = block + k
            newest = uint64(start + width - 1)
            u, value = x[newest] - origin, y[newest] if k else 0.0
            sum_u, sum_uu = sum_u + u, sum_uu + u * u
            sum_y, sum_uy = sum_y + value, sum_uy + u * value
            total_u, total_y = all_u[k] + sum_u, all_y[k] + sum_y
            centre = total_u * share
            spread = all_uu[k] + sum_uu - centre * total_u
            inverse = 1 / spread if spread > flat else 0.0
            slope = (all_uy[k] + sum_uy - centre * total_y) * inverse
            first, stop = start + half if start else 0, start + half + 1 if start < last else n
            for point in range(uint64(first), uint64(stop)):
                offset = x[point] - origin - centre
                fit[point] = total_y * share + slope * offset
                leverage[point] = share + offset * offset * inverse


@subroutine
def _line(
    x: FloatArray,
    y: FloatArray,
    span: float,
    flat: float,
    tied: bool,
    fit: FloatArray,
    scratch: FloatArray,
) -> None:
    if tied:
        _average_ties(x, y, scratch[5])
    _running_line(x, scratch[5] if tied else y, span, flat, fit, scratch)
    if tied:
        _average_ties(x, fit, fit)


@subroutine
def _super_smooth(
    x: FloatArray, y: FloatArray, bass: int, out: FloatArray, scratch: FloatArray
) -> None:
    n, flat, ties = len(x), _flat_spread(x), 0
    for point in range(1, n):
        ties += x[point] == x[point - 1]
    tied, leverage, series, spans = ties > 0, scratch[4], scratch[6], scratch[7]
    fits, errors = scratch[8:11], scratch[11:14]
    for which, span in enumerate((_NARROW, _MIDDLE, _WIDE)):
        _line(x, y, span, flat, tied, fits[which], scratch)
        for point in range(n):
            series[point] = abs(y[point] - fits[which, point])
        if tied:
            _average_ties(x, series, series)
        error = 0.0
        for point in range(n):  # a point that decides its own line takes its neighbour's error
            if 1 - leverage[point] > _FULL_LEVERAGE:
                error = series[point] / (1 - leverage[point])
            series[point] = error
        _line(x, series, _MIDDLE, flat, tied, errors[which], scratch)

    for point in range(n):
        narrow, middle, wide = errors[0, point], errors[1, point], errors[2, point]
        span, least = (_NARROW, narrow) if narrow <= middle + _TIE else (_MIDDLE, middle)
        if least >= wide - _TIE:
            span = _WIDE
        elif bass > 0:
            ratio, pull = max(_LEAST_RATIO, least / wide if abs(wide) > _TIE else 0.0), 1.0
            for _ in range(10 - bass):
                pull *= ratio
            span += (_WIDE - span) * pull
        series[point] = span
    _line(x, series, _MIDDLE, flat, tied, spans, scratch)
    for point in range(n):
        span, middle = min(max(spans[point], _NARROW), _WIDE), fits[1, point]
        towards_wide = (span - _MIDDLE) / (_WIDE - _MIDDLE) * (fits[2, point] - middle)
        towards_narrow = (_MIDDLE - span) / (_MIDDLE - _NARROW) * (fits[0, point] - middle)
        series[point] = middle + (towards_wide if span >= _MIDDLE else towards_narrow)
    _line(x, series, _NARROW, flat, tied, out, scratch)


@kernel
def smooth(
    values: FloatArray,
    order: RowArray,
    which: IntArray,
    is_category: bool,
    bass: int,
    targets: FloatArray,
    scratch: FloatArray,
    out: FloatArray,
) -> None:
    """Smooth each target, by row, on the sorted column that `which` names; a category by means."""
    y, fit = scratch[14], scratch[15]
    for target in range(len(targets)):
        x, rows = values[which[target]], order[which[target]]
        for place in range(len(x)):
            y[place] = targets[target, rows[place]]
        if is_category:
            _average_ties(x, y, fit)
        else:
            _super_smooth(x, y, bass, fit, scratch)
        for place in range(len(x)):
            out[target, rows[place]] = fit[place]
