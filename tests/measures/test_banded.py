"""HSIC of scalars whose kernel matrices have a high rank, against the matrices themselves."""

import numpy as np
import pytest

import covaria as cv
from covaria.measures import hsic
from covaria.measures.shared.banded import Band

rng = np.random.default_rng(0)
N = 400
SPREAD = {
    "lognormal": np.exp(3 * rng.normal(size=N)),
    "cauchy": 30 * rng.standard_cauchy(N),
    "a chain": np.cumsum(rng.uniform(0, 10, N)),
    "mostly zeros": 100 * rng.pareto(1, N) * (rng.random(N) < 0.6),
    "far clusters": rng.normal(size=N).round(1) + 1e12 * rng.integers(-40, 40, N),
}


def centred(x, diagonal):
    kernel = np.exp(-((x[:, None] - x) ** 2) / 2)
    if diagonal:
        return kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    off, n = 1 - np.eye(len(x)), len(x)
    sums = (kernel * off).sum(axis=0)
    return off * (kernel - (sums + sums[:, None]) / (n - 2) + sums.sum() / ((n - 1) * (n - 2)))


def band_of(x, diagonal):
    return Band(np.sort(x), np.argsort(x), diagonal)


@pytest.mark.parametrize("diagonal", [0.0, 1.0])
@pytest.mark.parametrize("name", SPREAD)
def test_sums(name, diagonal):
    x, y = SPREAD[name], SPREAD["lognormal"][::-1]
    a, b, band = centred(x, diagonal), centred(y, diagonal), band_of(x, diagonal)
    d, size = np.diag(a), np.linalg.norm(a)
    expected = [d.sum(), d @ d, (d**3).sum(), size**2, (a**3).sum(), d @ (a * a).sum(axis=1)]
    expected += [d @ a @ d, np.trace(a @ a @ a)]
    np.testing.assert_allclose(band.invariants(), expected, rtol=1e-10)
    slack = 1e-12 * size * np.linalg.norm(b)
    assert band.cross(band_of(y, diagonal)) == pytest.approx((a * b).sum(), abs=slack)


@pytest.mark.parametrize("corrected", [False, True])
def test_every_pairing_of_forms_equals_the_streamed_sums(corrected, monkeypatch):
    table = dict(SPREAD, normal=rng.normal(size=N), label=rng.integers(0, 330, N).astype(str))
    measure = cv.measures.HSIC(bandwidth=1, bias_corrected=corrected)
    with monkeypatch.context() as patch:
        patch.setattr(hsic, "centred_sums", None)
        found = cv.matrix(table, measure=measure, pvalues=False).values
    streamed = [
        [(centred(x, 1 - corrected) * centred(y, 1 - corrected)).sum() for x in points]
        for points in [[*list(table.values())[:-1], 100 * table["label"].astype(float)]]
        for y in points
    ]
    norms = np.sqrt(np.diag(streamed))
    np.testing.assert_allclose(found, streamed / np.outer(norms, norms), rtol=0, atol=1e-11)


def test_pvalues_are_those_of_features_and_of_permutations(monkeypatch):
    x = np.exp(2 * rng.normal(size=N))
    y = np.exp(2 * rng.normal(size=N)) + 0.1 * x
    options = {"measure": "hsic", "n_resamples": 99}
    with monkeypatch.context() as patch:
        patch.setattr(hsic, "Band", None)
        by_features = [
            cv.independence_test(x, y, method=m, **options) for m in ("auto", "permutation")
        ]
    monkeypatch.setattr(hsic, "_features", lambda *_: None)
    by_bands = [cv.independence_test(x, y, method=m, **options) for m in ("auto", "permutation")]
    assert by_bands[0].method == by_features[0].method == "analytic"
    assert by_bands[0].log10_pvalue == pytest.approx(by_features[0].log10_pvalue, rel=1e-3)
    assert by_bands[1].pvalue == by_features[1].pvalue


def test_two_long_skewed_samples_never_meet_every_pair_of_rows(monkeypatch):
    monkeypatch.setattr(hsic, "centred_sums", None)
    a, b = np.exp(2 * rng.normal(size=(2, 30_000)))
    same, shifted = cv.two_sample_test(a, b), cv.two_sample_test(a, 1.2 * b)
    assert same.method == "analytic"
    assert shifted.pvalue < 1e-6 < 0.01 < same.pvalue


def test_too_few_untied_rows_leave_no_third_moment():
    x = np.r_[np.zeros(200_000), 20.0 * np.arange(1, 200)]
    assert np.isnan(band_of(x, 0.0).invariants()).all()
