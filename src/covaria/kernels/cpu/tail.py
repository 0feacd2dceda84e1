"""The upper tail of T = sum A_ij B_ij under permutation, from its first three moments.

Two laws are fitted to the moments: Pearson's type III, and one chi-square plus a normal, which has
the heavier tail of a weighted sum of chi-squares. T tends to such a sum as n grows, but is bounded
in a short sample, so the p-value moves from the first law to the second with n.

Both are too light where a few rows dominate both variables, as with rare values or heavy tails.
That shows as *lumpiness*, the share of the skewness that is due to a few large entries. In step
with it, the far tail is stretched, and the p-value is kept above the chance of a mere coincidence.
"""

import math

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine
from covaria.kernels.cpu.moments import LEAST_ROWS
from covaria.kernels.cpu.special import log_normal_tail, log_upper_gamma, lower_gamma

_CHI_SQUARE_SKEWNESS = 8**0.5
_LEAST_SKEWNESS = 0.01
_SHORT, _ORDINARY_LUMPS, _STRETCH, _STRETCH_FROM = 30, 4, 0.27, 3.2
"""Set by simulation at n = 30, 100 and 200. After a change, run the benchmark `calibration`."""


@kernel
def log_tails(
    statistic: FloatArray, moments: FloatArray, rows: FloatArray, out: FloatArray
) -> None:
    """The log of the chance that T reaches each statistic, from what `pair_moments` gives."""
    for pair in range(len(out)):
        deviation, n = moments[1, pair], rows[pair]
        z = (statistic[pair] - moments[0, pair]) / deviation
        if n < LEAST_ROWS or (deviation > 0 and z != z):
            out[pair] = math.nan
        else:
            out[pair] = (
                _log_tail(z, moments[2, pair], moments[3, pair], n) if deviation > 0 else 0.0
            )


@inlined
def _clipped(value: float, least: float, most: float) -> float:
    return least if value < least else most if value > most else value


@subroutine
def _log_tail(z: float, skewness: float, lumpy_skewness: float, n: float) -> float:
    skewness = _clipped(skewness, _LEAST_SKEWNESS, math.inf)
    shape, bounded = 4 / (skewness * skewness), _clipped(skewness, 0.0, 1.0)
    log_p = log_upper_gamma(shape, _clipped(shape + z * 2 / skewness, 0.0, math.inf))
    if n > _SHORT:
        heavier = _chi_square_plus_normal(z, skewness) - log_p
        log_p += (1 - _SHORT / n) * _clipped(heavier, 0.0, math.inf)
    lumpiness = _clipped(lumpy_skewness / skewness, 0.0, 1.0)
    if lumpiness > _ORDINARY_LUMPS / n and -2 * log_p > _STRETCH_FROM**2:
        # Bernstein's form for the square of a skewed variable, in terms of the normal deviate.
        stretch = math.sqrt(lumpiness - _ORDINARY_LUMPS / n) * bounded
        log_p /= 1 + _STRETCH * stretch * (math.sqrt(-2 * log_p) - _STRETCH_FROM)
    log_weight = math.log(lumpiness * (bounded * bounded) * (bounded * bounded))
    if log_weight > log_p:
        log_p = _clipped(log_weight + _log_coincidences(z, skewness), log_p, 0.0)
    return log_p


@subroutine
def _log_coincidences(z: float, skewness: float) -> float:
    """The tail of a Poisson count of this skewness. One coincidence is as likely as its rate.

    With no coincidence at all T lies near its mean, on either side, so that is no evidence.
    """
    rate = 1 / (skewness * skewness + 4)
    count = _clipped(rate + z * math.sqrt(rate), 1.0, math.inf)
    return _clipped(math.log(lower_gamma(count, rate)), log_normal_tail(z), 0.0)


@subroutine
def _chi_square_plus_normal(z: float, skewness: float) -> float:
    """The tail of w (Z^2 - 1) + s N, by Barndorff-Nielsen's saddlepoint formula."""
    w = (_clipped(skewness, 0.0, 0.999 * _CHI_SQUARE_SKEWNESS) / 8) ** (1 / 3)
    rest = 1 - 2 * w * w
    z = -1e-3 if abs(z) < 1e-3 else z  # the formula is 0 / 0 at the mean
    linear = 1 + 2 * w * z
    saddle = 2 * z / (linear + math.sqrt(linear * linear - 8 * w * rest * z))
    steepness = w / (1 - 2 * w * saddle)
    generating = -0.5 * math.log1p(-2 * w * saddle) - w * saddle + rest * saddle * saddle / 2
    r = math.copysign(math.sqrt(2 * (saddle * z - generating)), z)
    q = saddle * math.sqrt(2 * steepness * steepness + rest)
    return log_normal_tail(r + math.log(q / r) / r)
