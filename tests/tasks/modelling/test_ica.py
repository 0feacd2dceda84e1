"""Independent component analysis."""

import json

import numpy as np
import pandas as pd
import pytest
from oracles import noise as oracle
from oracles.regressions import DENSITIES, amari_error, random_mixing, sources, waves

from covaria import InputError
from covaria.kernels.cpu.binning import binned_predictability
from covaria.tasks.modelling import rotations
from covaria.tasks.modelling.ica import ica
from covaria.tasks.modelling.rotations import SquaredPredictability


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def error(rng, truth, **options):
    mixing = random_mixing(rng, truth.shape[1])
    return amari_error(ica(truth @ mixing.T, **options).unmixing, mixing)


@pytest.mark.parametrize("density", "cgjm")
@pytest.mark.parametrize("angle", [0.0, 0.2, 0.7])
def test_binning_stays_close_to_the_exact_contrast(rng, density, angle):
    turn = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    x, y = oracle.standardise(sources(rng, density, 400) @ turn).T.copy()
    exact = oracle.kernel_predictability(x, y, 0.25)
    assert binned_predictability(x, y, 0.25) == pytest.approx(exact, abs=1e-3)


def test_equation_9_and_what_a_turn_changes_of_it(rng):
    signals, contrast = rng.uniform(-1.7, 1.7, (3, 150)), SquaredPredictability(0.4)
    noises = [
        oracle.weighted_mean(np.delete(signals, k, 0).T, oracle.half_squares(signals[k]), 0.4)
        for k in range(3)
    ]
    terms = (1 - noises / signals.var(axis=1, ddof=1)) ** 2
    assert contrast.total(signals) == pytest.approx(terms.sum(), rel=1e-9)
    turned = np.array([[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]]) @ signals
    assert contrast.total(turned) - contrast.in_plane(*turned[:2], turned[2:]) == pytest.approx(
        terms[2], rel=1e-6
    )


@pytest.mark.parametrize("contrast", ["kernel_predictability", "dcor"])
def test_uniform_sources_and_waves(rng, contrast):
    assert error(rng, sources(rng, "c", 1000), contrast=contrast) < 0.05
    assert error(rng, waves(), contrast=contrast) < 0.05


def test_the_papers_contrast_separates_skewed_sources(rng):
    assert error(rng, sources(rng, "e", 2500), contrast="predictability") < 0.05
    assert error(rng, sources(rng, "j", 250, 3), contrast="predictability") < 0.15


def test_the_papers_contrast_has_a_false_optimum_that_the_default_lacks(rng):
    diagonal = np.array([[1, 1], [1, -1]]) @ sources(rng, "c", 2000).T / np.sqrt(2)
    assert SquaredPredictability(None).total(diagonal) < 1e-3
    assert binned_predictability(*diagonal, 0.2) > 0.04


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_beats_fast_ica_over_the_18_densities(rng):
    from sklearn.decomposition import FastICA

    ours, theirs = [], []
    for density in DENSITIES * 4:
        mixing = random_mixing(rng, 2)
        X = sources(rng, density, 1000) @ mixing.T
        ours.append(amari_error(ica(X).unmixing, mixing))
        theirs.append(amari_error(FastICA(random_state=0).fit(X).components_, mixing))
    assert np.mean(ours) < 0.6 * np.mean(theirs)


def test_many_sources_of_many_shapes(rng):
    truth = np.hstack([sources(rng, density, 3000, 1) for density in "abcefgjmpq" * 2])
    # With no bias, the whitening alone leaves each of the 19 others at about 0.4 / sqrt(n).
    assert error(rng, truth) < 19 * 0.65 / np.sqrt(3000)


def test_the_contrast_undoes_a_false_start(rng, monkeypatch):
    truth = sources(rng, "g", 1000, 8).T
    false = np.eye(8)
    false[5:7, 5:7] = np.array([[1, 1], [-1, 1]]) / np.sqrt(2)
    monkeypatch.setattr(
        rotations, "first_rotation", lambda _: (false.copy(), np.full((8, 8), 50.0))
    )
    rotation, path, settled = rotations.rotate(truth, rotations.BinnedKernelPredictability(None))
    assert amari_error(rotation, np.eye(8)) < 0.02
    assert settled and path[-1] < path[1]


def test_sources_with_two_values(rng):
    assert error(rng, rng.integers(0, 2, (500, 4)).astype(float)) < 0.1


def test_a_long_signal_with_an_outlier(rng):
    truth = np.hstack([sources(rng, density, 30_000, 1) for density in "acej"])
    truth[0, 0] = 60
    assert error(rng, truth) < 0.03


def test_the_matrices_fit_together(rng):
    X = pd.DataFrame(waves(600) @ random_mixing(rng, 3) + [5, -9, 100], columns=list("abc"))
    result = ica(X)
    assert result.sources == pytest.approx((X.to_numpy() - result.mean) @ result.unmixing.T)
    assert result.sources @ result.mixing.T + result.mean == pytest.approx(X.to_numpy())
    for signals in (result.sources, (X.to_numpy() - result.mean) @ result.whitening.T):
        assert np.cov(signals.T, bias=True) == pytest.approx(np.eye(3), abs=1e-12)
    assert result.variance_shares.sum() == pytest.approx(1)
    assert (np.diff(result.variance_shares) <= 0).all()
    assert result.converged
    assert result.path_scores[-1] < result.path_scores[0]
    assert json.loads(json.dumps(result.details()))["channels"] == list("abc")


@pytest.mark.parametrize("count", [2, 3])
def test_order_units_and_threads_do_not_matter(rng, count):
    X, rows = sources(rng, "e", 500, count) @ random_mixing(rng, count), rng.permutation(500)
    expected = ica(X, n_jobs=1).sources
    assert (ica(X, n_jobs=3).sources == expected).all()
    moved = (X[rows] + 1000) * [1e-150, 1e150, 3][:count]
    assert ica(moved).sources == pytest.approx(expected[rows], abs=1e-7)


def test_collinear_channels(rng):
    truth, mixing = sources(rng, "c", 800), np.array([[1, 2], [1, -1], [2, 1]])
    X = dict(zip("abc", mixing @ truth.T, strict=True))
    for table in (X, {name: cells.astype(np.float32) for name, cells in X.items()}):
        with pytest.raises(InputError, match=r"'a', 'b', 'c' are collinear.*n_components=2"):
            ica(table)
    assert amari_error(ica(X, n_components=2).unmixing, mixing) < 0.05
    assert ica(X | {"flat": np.ones(800)}, n_components=1).sources.shape == (800, 1)


def test_normal_sources_get_a_warning(rng):
    assert "look normal" in repr(ica(rng.normal(size=(500, 2))))
    assert "look normal" not in repr(ica(rng.uniform(size=(500, 2))))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.arange(50), {}, "at least 2 channels"),
        (np.eye(3, 50), {}, "one row per sample"),
        (np.eye(50, 2), {"n_components": 3}, "only 2 channels"),
        (np.eye(200, 70), {}, "at most 64"),
        ({"a": range(50), "b": [1] * 50}, {}, "'b' is constant"),
        ({"a": range(50), "b": ["x", "y"] * 25}, {}, "'b' is a category"),
        ({"a": range(50), "b": [1, np.nan, 2, 3, 4] * 10}, {}, "at row 1"),
        (np.eye(50, 2), {"contrast": "dcorr"}, "did you mean"),
    ],
)
def test_refusals(X, options, message):
    with pytest.raises(InputError, match=message):
        ica(X, **options)
