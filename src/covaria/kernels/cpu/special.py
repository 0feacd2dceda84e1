"""The logs of two tail probabilities, for kernels, which cannot call SciPy from the cache."""

import math

from covaria.kernels.cpu.compiler import subroutine

_TOLERANCE = 1e-15


@subroutine
def log_normal_tail(z: float) -> float:
    if z < 30:
        return math.log(0.5 * math.erfc(z * 0.5**0.5))
    w = 1 / (z * z)  # Abramowitz and Stegun, 26.2.12
    series = 1 - w * (1 - 3 * w * (1 - 5 * w * (1 - 7 * w)))
    return math.log(series / (z * (2 * math.pi) ** 0.5)) - 0.5 * z * z


@subroutine
def lower_gamma(shape: float, x: float) -> float:
    """P(shape, x), for x not far above the shape (Abramowitz and Stegun, 6.5.29)."""
    term = total = 1.0
    divisor = shape
    while term > _TOLERANCE * total:
        divisor += 1.0
        term *= x / divisor
        total += term
    return total * math.exp(shape * math.log(x) - x - math.lgamma(shape + 1))


@subroutine
def log_upper_gamma(shape: float, x: float) -> float:
    """The log of Q(shape, x). Far out, by Legendre's continued fraction and Steed's method."""
    if x < shape + 1 + 3 * (shape if shape < 1 else 1.0):
        return math.log1p(-lower_gamma(shape, x))
    denominator, k = x + 1 - shape, 0.0
    fraction = change = ratio = 1 / denominator
    while abs(change) > _TOLERANCE * fraction:
        k, denominator = k + 1, denominator + 2
        ratio = 1 / (denominator - k * (k - shape) * ratio)
        change *= denominator * ratio - 1
        fraction += change
    return shape * math.log(x) - x - math.lgamma(shape) + math.log(fraction)
