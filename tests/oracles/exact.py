"""Exact distance covariance and correlation of two real samples.

Every finite float is a dyadic rational, so a common power of two turns a sample
into integers. With a_ij = |x_i - x_j| and b_ij = |y_i - y_j|, both estimators are
rational combinations of three integer sums:

    S1 = sum_ij a_ij b_ij,    S2 = sum_i a_i. b_i.,    S3 = a.. b..

    V = S1 / n^2 - 2 S2 / n^3 + S3 / n^4
    U = (S1 - 2 S2 / (n - 2) + S3 / ((n - 1)(n - 2))) / (n (n - 3))

Only the square root in the correlation is rounded.
"""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Context
from fractions import Fraction
from numbers import Integral
from typing import NamedTuple, SupportsFloat


class DistanceStats(NamedTuple):
    """Squared statistics: double-centred (v_) and U-centred (u_).

    The U-centred ones are undefined, hence None, for n < 4, and their covariance
    and correlation may be negative. A correlation is 0 when a variance is 0.
    """

    v_cov: Fraction
    v_var_x: Fraction
    v_var_y: Fraction
    v_cor: float
    u_cov: Fraction | None
    u_var_x: Fraction | None
    u_var_y: Fraction | None
    u_cor: float | None


def exact_distance_stats(x: Iterable[SupportsFloat], y: Iterable[SupportsFloat]) -> DistanceStats:
    """Squared distance covariance, variances and correlation in O(n log n) steps."""
    (xs, scale_x), (ys, scale_y) = _as_integers(x), _as_integers(y)
    n = len(xs)
    if n == 0 or n != len(ys):
        raise ValueError("x and y must be non-empty and of equal length")
    a, b = _row_sums(xs), _row_sums(ys)
    v_xy, u_xy = _centre(_cross_sum(xs, ys), a, b, scale_x * scale_y)
    v_xx, u_xx = _centre(_square_sum(xs), a, a, scale_x * scale_x)
    v_yy, u_yy = _centre(_square_sum(ys), b, b, scale_y * scale_y)
    v_stats = (v_xy, v_xx, v_yy, _correlation(v_xy, v_xx, v_yy))
    if u_xy is None or u_xx is None or u_yy is None:
        return DistanceStats(*v_stats, None, None, None, None)
    return DistanceStats(*v_stats, u_xy, u_xx, u_yy, _correlation(u_xy, u_xx, u_yy))


def _as_integers(values: Iterable[SupportsFloat]) -> tuple[list[int], int]:
    """Integers k_i and a power of two s with values_i = k_i / s."""
    try:
        ratios = [
            (int(v), 1) if isinstance(v, Integral) else float(v).as_integer_ratio() for v in values
        ]
    except (OverflowError, ValueError) as error:
        raise ValueError("values must be finite real numbers") from error
    scale = max((q for _, q in ratios), default=1)
    return [p * (scale // q) for p, q in ratios], scale


def _row_sums(x: list[int]) -> list[int]:
    """a_i. = (2 r - n) x_i + total - 2 (sum of the r values sorted before x_i)."""
    n, total, below = len(x), sum(x), 0
    sums = [0] * n
    for r, i in enumerate(sorted(range(n), key=x.__getitem__)):
        sums[i] = (2 * r - n) * x[i] + total - 2 * below
        below += x[i]
    return sums


def _square_sum(x: list[int]) -> int:
    """sum_ij (x_i - x_j)^2."""
    return 2 * (len(x) * sum(v * v for v in x) - sum(x) ** 2)


def _cross_sum(x: list[int], y: list[int]) -> int:
    """sum_ij |x_i - x_j| |y_i - y_j|.

    With p_ij = (x_i - x_j)(y_i - y_j), |p| = 2 max(p, 0) - p. The signed sum has a
    closed form. The positive part runs over pairs with x_j <= x_i and y_j <= y_i,
    whose sums of 1, x_j, y_j and x_j y_j are prefix sums in a Fenwick tree over the
    ranks of y. Tied pairs have p = 0, so their order is immaterial.
    """
    rank = {v: r for r, v in enumerate(sorted(set(y)), start=1)}
    size = len(rank) + 1
    tree_1, tree_x, tree_y, tree_xy = ([0] * size for _ in range(4))
    concordant = 0
    for xi, yi in sorted(zip(x, y, strict=True)):
        product = xi * yi
        count = sum_x = sum_y = sum_xy = 0
        k = rank[yi]
        while k:
            count += tree_1[k]
            sum_x += tree_x[k]
            sum_y += tree_y[k]
            sum_xy += tree_xy[k]
            k &= k - 1
        concordant += count * product - yi * sum_x - xi * sum_y + sum_xy
        k = rank[yi]
        while k < size:
            tree_1[k] += 1
            tree_x[k] += xi
            tree_y[k] += yi
            tree_xy[k] += product
            k += k & -k
    signed = len(x) * sum(p * q for p, q in zip(x, y, strict=True)) - sum(x) * sum(y)
    return 2 * (2 * concordant - signed)


def _centre(s1: int, a: list[int], b: list[int], scale: int) -> tuple[Fraction, Fraction | None]:
    """V and U from S1 and the row sums, in the units of the data."""
    n = len(a)
    s2, s3 = sum(p * q for p, q in zip(a, b, strict=True)), sum(a) * sum(b)
    v = Fraction(n * n * s1 - 2 * n * s2 + s3, n**4 * scale)
    if n < 4:
        return v, None
    numerator = (n - 1) * (n - 2) * s1 - 2 * (n - 1) * s2 + s3
    return v, Fraction(numerator, n * (n - 1) * (n - 2) * (n - 3) * scale)


def _correlation(cov: Fraction, var_x: Fraction, var_y: Fraction) -> float:
    """cov / sqrt(var_x var_y), to 50 digits and then to the nearest float."""
    if not (var_x and var_y):
        return 0.0
    square, context = cov * cov / (var_x * var_y), Context(prec=50)
    root = float(context.sqrt(context.divide(square.numerator, square.denominator)))
    return root if cov >= 0 else -root
