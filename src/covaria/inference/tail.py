"""The upper tail of T = sum A_ij B_ij under permutation, from its first three moments.

Two laws are fitted to the moments: Pearson's type III, and one chi-square plus a normal, which has
the heavier tail of a weighted sum of chi-squares. T tends to such a sum as n grows, but is bounded
in a short sample, so the p-value permutations from the first law to the second with n.

Both are too light where a few rows dominate both variables, as with rare values or heavy tails.
That shows as *lumpiness*, the share of the skewness that is due to a few large entries. In step
with it, the far tail is stretched, and the p-value is kept above the chance of a mere coincidence.
"""

import numpy as np

from covaria.basics import FloatArray
from covaria.inference.moments import LEAST_ROWS, Invariants, permutation_moments

_CHI_SQUARE_SKEWNESS = 8**0.5
_LEAST_SKEWNESS = 0.01
_SHORT, _ORDINARY_LUMPS, _STRETCH, _STRETCH_FROM = 30, 4, 0.27, 3.2
"""Set by simulation at n = 30, 100 and 200. After a change, run the benchmark `calibration`."""


def quadratic_log_pvalues(
    statistic: FloatArray, a: Invariants, b: Invariants, n: int
) -> FloatArray:
    """Natural logs of the p-values of T; NaN below 6 rows. The invariants broadcast against T."""
    if n < LEAST_ROWS:
        return np.full(statistic.shape, np.nan)
    moments = permutation_moments(a, b, n)
    varies = moments.deviation > 0
    z = (statistic - moments.mean) / np.where(varies, moments.deviation, np.inf)
    return np.where(varies, log_tail(z, moments.skewness, moments.lumpy_skewness, n), 0.0)


def log_tail(z: FloatArray, skewness: FloatArray, lumpy_skewness: FloatArray, n: int) -> FloatArray:
    """The log of the chance that a standardised T reaches z."""
    skewness = np.maximum(skewness, _LEAST_SKEWNESS)
    light, heavy = _pearson_iii(z, skewness), _chi_square_plus_normal(z, skewness)
    log_p = light + max(0.0, 1 - _SHORT / n) * np.maximum(heavy - light, 0.0)
    lumpiness = np.clip(lumpy_skewness / skewness, 0.0, 1.0)
    stretch = np.sqrt(np.maximum(lumpiness - _ORDINARY_LUMPS / n, 0.0)) * np.minimum(skewness, 1.0)
    # Bernstein's form for the square of a skewed variable, in terms of the normal deviate.
    excess = np.maximum(np.sqrt(-2 * np.minimum(log_p, 0.0)) - _STRETCH_FROM, 0.0)
    log_p /= 1 + _STRETCH * stretch * excess
    return np.maximum(log_p, _coincidences(z, skewness, lumpiness))


def _coincidences(z: FloatArray, skewness: FloatArray, lumpiness: FloatArray) -> FloatArray:
    """The tail of a Poisson count of this skewness. One coincidence is as likely as its rate.

    With no coincidence at all T lies near its mean, on either side, so that is no evidence.
    """
    from scipy.special import gammainc, ndtr

    rate = 1 / (skewness**2 + 4)
    count = np.maximum(rate + z * np.sqrt(rate), 1.0)
    tail = np.maximum(gammainc(count, rate), ndtr(-z))
    with np.errstate(divide="ignore"):
        return np.log(lumpiness * np.minimum(skewness, 1.0) ** 4 * tail)


def _pearson_iii(z: FloatArray, skewness: FloatArray) -> FloatArray:
    from scipy.special import gammaincc, gammaln

    shape = 4 / skewness**2
    x = np.maximum(shape + z * np.sqrt(shape), 0.0)
    p = gammaincc(shape, x)
    log_p = np.log(np.maximum(p, 1e-300))
    far = p < 1e-290
    a, x = shape[far], x[far]
    log_p[far] = a * np.log(x) - x - gammaln(a) - np.log(x + 1 - a)
    return log_p


def _chi_square_plus_normal(z: FloatArray, skewness: FloatArray) -> FloatArray:
    """The tail of w (Z^2 - 1) + s N, by Barndorff-Nielsen's saddlepoint formula."""
    from scipy.special import log_ndtr

    w = np.cbrt(np.minimum(skewness, 0.999 * _CHI_SQUARE_SKEWNESS) / 8)
    rest = 1 - 2 * w * w
    z = np.where(np.abs(z) < 1e-3, -1e-3, z)  # the formula is 0 / 0 at the mean
    linear = 1 + 2 * w * z
    root = np.sqrt(linear * linear - 8 * w * rest * z)
    saddle = 2 * z / (linear + root)
    slack = 1 - 2 * w * saddle
    generating = -0.5 * np.log1p(-2 * w * saddle) - w * saddle + rest * saddle**2 / 2
    r = np.copysign(np.sqrt(2 * (saddle * z - generating)), z)
    q = saddle * np.sqrt(2 * (w / slack) ** 2 + rest)
    return log_ndtr(-r - np.log(q / r) / r)
