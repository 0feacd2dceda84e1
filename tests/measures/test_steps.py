"""Long variables with two or three values take a path of their own."""

from itertools import product

import numpy as np
import pytest
from oracles.exact import exact_distance_stats

import covaria as cv
from covaria.data.inputs import as_variable
from covaria.measures import CATALOGUE
from covaria.measures.distance import steps

N = 1500
rng = np.random.default_rng(0)
base, row = rng.normal(size=N), np.arange(N)
FEW = {
    "flag": base > 0.3,
    "rare allele": np.digitize(base, [1, 2]),
    "common allele": np.digitize(-base, [-2, -1]),
    "even": 1e9 + 0.1 * np.digitize(base + rng.normal(size=N), [-0.5, 0.5]) ** 2,
    "late middle": np.where(row == N - 1, 0.5, row % 2),
    "late low": np.where(row > N - 3, -7.0, 1 - row % 2),
    "sentinel": np.where(row == 700, 1.7e308, base > 0),
    "lone": row == 900,
}


@pytest.mark.parametrize("name", FEW)
def test_against_exact_arithmetic(name):
    x = FEW[name]
    assert isinstance(CATALOGUE["dcor"].prepare(as_variable(x, "x")), steps.Steps)
    for y in (base**2, FEW["even"], x):
        exact = exact_distance_stats(x, y)
        for a, b in [(x, y), (y, x)]:
            assert cv.dcor(a, b, squared=True) == pytest.approx(exact.v_cor, abs=1e-12)
            corrected = cv.dcor(a, b, bias_corrected=True, squared=True)
            assert corrected == pytest.approx(exact.u_cor, abs=1e-12)


def test_a_late_fourth_value_is_noticed():
    x = np.where(row == N - 1, 9, row % 3)
    assert cv.dcor(x, base, squared=True) == pytest.approx(exact_distance_stats(x, base).v_cor)


@pytest.mark.parametrize("measure", ["dcor", "dcor_bc"])
def test_every_task_agrees_with_the_sorted_path(measure, monkeypatch):
    noise = rng.normal(size=(N, 2))
    partners = [noise[:, 0], noise[:, 1] > 0, np.digitize(noise[:, 0], [-1, 1]).astype(str)]

    def answers():
        screens = [cv.screen(FEW, y, measure=measure) for y in partners]
        permuted = [
            cv.independence_test(x, y, measure=measure, method="permutation", n_resamples=99).pvalue
            for x, y in product(partners, [FEW["flag"], FEW["even"]])
        ]
        others = [cv.dependence(FEW["even"], noise, measure=measure), cv.dcov(FEW["even"], base)]
        found = [value for s in screens for value in (s.scores * abs(s.scores), s.pvalues)]
        return np.hstack([*found, permuted, others])

    stepped = answers()
    monkeypatch.setattr(steps, "LEAST_ROWS", N + 1)
    np.testing.assert_allclose(stepped, answers(), rtol=1e-7, atol=1e-12)
