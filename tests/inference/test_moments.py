"""The permutation moments, against enumeration and against dense matrices."""

from itertools import permutations

import numpy as np
import pytest
from oracles import dense
from scipy.stats import skew

from covaria.data.inputs import as_variable
from covaria.inference.moments import Invariants, permutation_moments
from covaria.measures import CATALOGUE
from covaria.measures.xi import _ring_invariants


def columns(n):
    rng = np.random.default_rng(n)
    return {
        "normal": rng.normal(size=n),
        "heavy and tied": rng.standard_cauchy(n).round(),
        "levels": (np.arange(n) % 3).astype(str),
        "one dominant level": np.maximum(np.arange(n) * 9 // n, 5).astype(str),
    }


def centred_kernel(values, measure):
    return -dense.centre(dense.distances(values), measure == "dcor_bc") / 2


@pytest.mark.parametrize("measure", ["dcor", "dcor_bc"])
@pytest.mark.parametrize("n", [7, 50])
def test_invariants(measure, n):
    for values in columns(n).values():
        prepared = CATALOGUE[measure].prepare(as_variable(values, "x"))
        expected = dense.invariants(centred_kernel(values, measure) / 2 ** prepared.power[0])
        np.testing.assert_allclose(np.ravel(prepared.invariants), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("measure", ["dcor", "dcor_bc"])
@pytest.mark.parametrize("n", [6, 7, 8])
def test_moments_over_all_permutations(measure, n):
    rng = np.random.default_rng(n)
    a, b = (centred_kernel(rng.exponential(size=(n, 2)), measure) for _ in range(2))
    orders = np.array(list(permutations(range(n))))
    statistics = (a * b[orders[:, :, None], orders[:, None, :]]).sum(axis=(1, 2))
    moments = permutation_moments(*(Invariants(*dense.invariants(m)[:, None]) for m in (a, b)), n)
    found = np.ravel([moments.mean, moments.deviation, moments.skewness])
    expected = statistics.mean(), statistics.std(), skew(statistics)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("runs", [[1] * 7, [2, 5], [1, 3, 3], [2, 1, 1, 3]])
def test_the_ring_of_xi(runs):
    x = np.repeat(np.arange(len(runs)), runs)
    rings = np.array(
        [order for order in permutations(range(7)) if (np.diff(x[[*order]]) >= 0).all()]
    )
    neighbours = np.zeros((7, 7))
    np.add.at(neighbours, (rings, np.roll(rings, 1, axis=1)), 1 / len(rings))
    expected = dense.invariants(dense.centre(neighbours + neighbours.T, True))
    np.testing.assert_allclose(_ring_invariants(np.searchsorted(x, x)), expected, atol=1e-12)
