"""The exact chance of an overlap between two sets of rows."""

import math

from covaria.basics import FloatArray, IntArray
from covaria.kernels.cpu.compiler import kernel, subroutine


@subroutine
def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)


@subroutine
def _log_at_least(k: int, a: int, b: int, n: int) -> float:
    """For k at or above the mean, where the terms fall."""
    if k > a or k > b:
        return -math.inf
    first = _log_choose(a, k) + _log_choose(n - a, b - k) - _log_choose(n, b)
    total = term = 1.0
    while term > 1e-17 * total:
        term *= (a - k) / (k + 1) * (b - k) / (n - a - b + k + 1)
        total += term
        k += 1
    return first + math.log(total)


@kernel
def log_two_sided(overlaps: IntArray, sizes: IntArray, n: int, out: FloatArray) -> None:
    """The chance that two random sets of these (2, pairs) sizes overlap this far from the mean."""
    for pair in range(len(overlaps)):
        a, b = sizes[0, pair], sizes[1, pair]
        gap = abs(overlaps[pair] * n - a * b)  # n times the distance, so that ties are exact
        above = _log_at_least((a * b + gap + n - 1) // n, a, b, n)
        below = _log_at_least(a - (a * b - gap) // n, a, n - b, n)
        larger = above if above > below else below
        log_p = larger + math.log1p(math.exp(-abs(above - below)))
        out[pair] = log_p if log_p < 0 else 0.0
