"""The tail kernels, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from covaria.kernels.cpu import special as ours
from covaria.kernels.cpu.tail import log_tails


def tail(z, skewness, n, lumpy=0.0):
    z, skewness = (np.array(part, float) for part in np.broadcast_arrays(z, skewness))
    moments, found = np.array([0 * z, 0 * z + 1, skewness, lumpy * skewness]), np.empty(len(z))
    log_tails(z, moments, np.full(len(z), float(n)), found)
    return found


def test_a_short_sample_has_the_tail_of_pearsons_type_iii():
    rng = np.random.default_rng(0)
    z, skewness = rng.normal(2, 6, 5000), 10 ** rng.uniform(-2, 3, 5000)
    expected = np.log(stats.pearson3.sf(z, skewness))
    np.testing.assert_allclose(tail(z, skewness, 20), expected, rtol=1e-7, atol=1e-9)


def test_a_long_sample_of_the_greatest_skewness_has_the_tail_of_one_chi_square():
    z = np.array([1, 3, 10, 100, 900])
    expected = stats.chi2.logsf(1 + z * np.sqrt(2), 1)
    excess = tail(z, np.sqrt(8), 1e9) - expected  # the saddlepoint errs a little, on the safe side
    assert (excess > -1e-6).all() and (excess < 0.12).all()


@pytest.mark.parametrize("skewness", [0.01, 0.3, 2.0, 40.0])
@pytest.mark.parametrize("lumpy", [0.0, 0.9])
def test_the_tail_falls_steadily_far_past_the_smallest_float(skewness, lumpy):
    found = tail(np.geomspace(1, 1e7, 4000), skewness, 200, lumpy)
    assert np.isfinite(found).all() and (np.diff(found) <= 0).all() and found[-1] < -800


def test_the_normal_tail():
    z = np.array([-40, -3, 0, 5, 29.9, 30.1, 1e4])
    found = [ours.log_normal_tail.py_func(one) for one in z]
    np.testing.assert_allclose(found, special.log_ndtr(-z), rtol=1e-12)
