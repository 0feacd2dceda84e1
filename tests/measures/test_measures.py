"""What is particular to single measures: options, long inputs, closed forms and p-values."""

import math
import tracemalloc

import numpy as np
import pytest
from oracles import dense, matrix_measures, rank_measures
from oracles.catalogue import ORACLES
from scipy import stats
from scipy.spatial.distance import pdist

import covaria as cv
from covaria import measures as m
from covaria.data.inputs import as_variable
from covaria.executors import progress
from covaria.kernels.cpu import grids
from covaria.kernels.cpu.gaps import gaps_at
from covaria.measures import information
from covaria.measures.shared import streaming
from covaria.tasks.pairs.transformations import ace_transformations

rng = np.random.default_rng(0)
x, z, noise = rng.normal(size=(3, 70))
y = np.sin(2 * x) + 0.4 * noise


def oracle(name, *pair, **options):
    return pytest.approx(ORACLES[name].value(*pair, **options), abs=ORACLES[name].tolerance)


def awkward(rng, n):
    return [
        rng.normal(size=n),
        rng.standard_cauchy(n),
        rng.permutation(n) % rng.integers(2, 9) * 1.0,
        rng.permutation(np.where(np.arange(n) < max(1, n // 8), rng.lognormal(size=n), 0.0)),
        np.arange(n) * 1.0,
    ][rng.integers(5)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("kcca", {"sigma": 0.3, "kappa": 0.001}),
        ("kgv", {"sigma": 2.0, "kappa": 0.5}),
        ("ace", {"bass": 0}),
        ("ace", {"bass": 9, "tolerance": 1e-5, "max_rounds": 7}),
        ("mic", {"alpha": 0.8, "c": 1}),
        ("mic", {"alpha": 9, "c": 0.1}),
        ("mev", {"estimator": "e"}),
        ("mas", {"estimator": "e"}),
        ("mcn", {"epsilon": 0.1}),
        ("tic_e", {"normalised": True, "alpha": 0.7}),
        ("hsic", {"bandwidth": 0.2}),
        ("hsic", {"bias_corrected": False}),
        ("hsic", {"normalised": False}),
        ("hsic", {"bias_corrected": False, "normalised": False}),
        ("cmmd", {"bandwidth": 0.05}),
        ("rdc", {"k": 5, "s": 8, "cutoff": 1e-4, "repeats": 3, "seed": 4}),
        ("mi", {"k": 1}),
        ("mi", {"k": 20, "seed": 5}),
    ],
)
def test_options(name, options):
    measure = type(m.CATALOGUE[name])(**options)
    pairs = [(x, y), (x.round(1), y.round())] + [(np.c_[x, z], y)] * measure.takes_vectors
    for pair in pairs:
        assert cv.dependence(*pair, measure=measure) == oracle(name, *pair, **options)


@pytest.mark.parametrize(
    ("measure", "option", "value"),
    [
        (m.MIC, "alpha", 2),
        (m.MIC, "alpha", math.nan),
        (m.MIC, "c", 0),
        (m.MAS, "estimator", "exact"),
        (m.MCN, "epsilon", 1.5),
        (m.TICe, "normalised", "yes"),
        (m.KCCA, "kappa", 0),
        (m.KGV, "max_rank", 2.5),
        (m.ACE, "bass", 11),
        (m.HSIC, "bandwidth", "median"),
        (m.CopulaMMD, "bandwidth", 0.001),
        (m.RDC, "seed", None),
        (m.MutualInformation, "k", 0),
    ],
)
def test_bad_options(measure, option, value):
    with pytest.raises(cv.InputError, match=f"{option} must be"):
        measure(**{option: value})


@pytest.mark.parametrize(
    "name", ["kendall", "hoeffding", "sirs", "kgv", "ace", "tic_e", "mas", "hsic", "cmmd", "mi"]
)
def test_random_awkward_pairs(name):
    rng = np.random.default_rng(1)
    for n in [5, 6, 9, 15, 16, 17, 31, 33, 47, 63, 65, 129] * 2:
        a, b = awkward(rng, n), awkward(rng, n)
        assert cv.dependence(a, b, measure=name) == oracle(name, a, b), n


@pytest.mark.parametrize("name", ["hoeffding", "kcca", "hsic", "cmmd", "mi"])
def test_past_a_thousand_rows(name):
    a, b = np.random.default_rng(2).standard_t(3, size=(2, 1030))
    b = (b + np.abs(a)).round(2)
    assert cv.dependence(a, b, measure=name) == oracle(name, a, b)


@pytest.mark.parametrize("digits", [0, 3, 15])
def test_long_rank_correlations_match_scipy(digits):
    a, b = np.random.default_rng(3).normal(size=(2, 300_000))
    a, b = a.round(digits), (a + b).round(digits)
    assert cv.dependence(a, b, measure="kendall") == pytest.approx(stats.kendalltau(a, b)[0], 1e-12)
    assert cv.dependence(a, b, measure="spearman") == pytest.approx(stats.spearmanr(a, b)[0], 1e-12)
    if digits == 15:
        assert cv.dependence(a, -a, measure="hoeffding") == pytest.approx(1, abs=1e-10)


def test_hoeffding_is_the_u_statistic_of_his_paper():
    expected = rank_measures.hoeffding_u_statistic(x[:9], y[:9])
    assert cv.dependence(x[:9], y[:9], measure="hoeffding") == pytest.approx(expected)


def test_mutual_information_of_known_laws():
    a, b, c = np.random.default_rng(4).normal(size=(3, 20_000))
    normal = pytest.approx(-0.5 * np.log(1 - 0.8**2), abs=0.02)
    assert cv.dependence(a, 0.8 * a + 0.6 * b, measure="mi") == normal
    assert cv.dependence(np.c_[a, c][:5000], (0.8 * a + 0.6 * b)[:5000], measure="mi") == normal
    assert cv.dependence(a > 0, a > 0, measure="mi") == pytest.approx(np.log(2), abs=0.02)
    assert cv.dependence(a.round(), b.round(), measure="mi") < 0.02


def test_mutual_information_leaves_out_levels_with_one_row():
    levels = np.where(y > 0, "high", "low")
    levels[:6] = ["a", "b", "c", "c", "d", "c"]
    for numbers in (x, np.c_[x, z]):
        assert cv.dependence(numbers, levels, measure="mi") == oracle("mi", numbers, levels)
    with pytest.raises(cv.InputError, match="identifier"):
        cv.dependence(x, np.arange(len(x)).astype(str), measure="mi")


def test_cca_drops_collinear_and_constant_coordinates():
    padded = np.c_[x, z, x - 2 * z, np.ones_like(x)]
    assert cv.dependence(padded, np.c_[y, noise], measure="cca") == oracle(
        "cca", np.c_[x, z], np.c_[y, noise]
    )


def test_kcca_approximates_a_vector_that_needs_more_features_than_allowed():
    points = np.random.default_rng(5).normal(size=(400, 4))
    target, order = points[:, 0] * points[:, 1] + points[:, 2], np.arange(400)[::-1]
    found = cv.dependence(points, target, measure="kcca")
    assert found == pytest.approx(matrix_measures.kcca(points, target), abs=1e-4)
    assert cv.dependence(points[order], target[order], measure="kcca") == pytest.approx(
        found, 1e-12
    )


def test_rdc_sees_two_whole_waves():
    a = np.linspace(0, 1, 500)
    assert cv.dependence(a, np.sin(4 * np.pi * a), measure="rdc") > 0.9


def test_ace_recovers_the_transformations_of_its_paper():
    rng = np.random.default_rng(6)
    a = rng.uniform(0, 2 * np.pi, 2000)
    b = np.exp(np.sin(a) + rng.normal(size=2000) / 2)
    a[7] = np.nan
    fit = ace_transformations(a, b, nan_policy="omit")
    assert fit.correlation == cv.dependence(a, b, measure="ace", nan_policy="omit")
    assert fit.correlation == pytest.approx(np.corrcoef(fit.x, fit.y)[0, 1])
    a, b = a[fit.rows], b[fit.rows]
    assert np.corrcoef(fit.x, np.sin(a))[0, 1] > 0.98
    # The best transformations are near those that made the data, and must do at least as well.
    assert fit.correlation >= np.corrcoef(np.sin(a), np.log(b))[0, 1]
    assert np.corrcoef(fit.y, np.log(b))[0, 1] > np.corrcoef(fit.y, b)[0, 1]


def test_ace_transformations_of_other_shapes():
    fit = ace_transformations(np.c_[x, z], np.where(y > 0, "high", "low"))
    assert list(fit.to_pandas()) == ["row", "x0", "x1", "y"] and len(set(fit.y.round(9))) == 2
    assert ace_transformations(x, np.ones_like(x)).correlation == 0
    with pytest.raises(cv.InputError, match="only ACE"):
        ace_transformations(x, y, measure="mic")


def test_a_long_grid_search_resumes_where_it_paused(monkeypatch):
    a, b = np.random.default_rng(7).normal(size=(2, 20_000))
    whole, states = grids.score_grids, []
    monkeypatch.setattr(grids, "score_grids", lambda *args: states.append(args[-2]) or whole(*args))
    forward = cv.dependence(a, a * a + b, measure="mic")
    assert max(states) > 1
    assert forward == pytest.approx(
        0.347341709867511, abs=1e-8
    )  # R's minerva 1.5.10 on the same sample


def test_too_many_cells_are_refused_at_once():
    a = np.arange(20_000)
    with pytest.raises(cv.InputError, match=r"the limit is 4,096; set fewer, as in MIC\(alpha"):
        cv.dependence(a, a, measure=m.MIC(alpha=0.9))


@pytest.mark.parametrize("seed", range(4))
def test_the_median_gap_is_exact(seed):
    rng = np.random.default_rng(seed)
    for n in (2, 3, 4, 10, 57, 300):
        rising = np.sort(awkward(rng, n))
        gaps = [*np.sort(pdist(rising[:, None], "cityblock")), np.inf]
        for rank in {0, len(gaps) - 2, *rng.integers(0, len(gaps) - 1, 20).tolist()}:
            assert gaps_at(rising, rank, np.empty((n, 5), np.int64)) == tuple(gaps[rank : rank + 2])


@pytest.mark.parametrize("corrected", [True, False])
def test_hsic_of_what_has_no_low_rank(corrected):
    rng = np.random.default_rng(8)
    a, b = rng.normal(size=(2, 300))
    table = {"spread": np.exp(6 * a), "levels": rng.integers(0, 250, 300).astype(str), "plain": a}
    measure = m.HSIC(bias_corrected=corrected, bandwidth=None)
    result = cv.screen(table, a + b, measure=measure, n_resamples=19)
    for column, found in zip(table.values(), result.scores, strict=True):
        assert found == oracle("hsic", column, a + b, bias_corrected=corrected)
    assert result.method == "analytic"


def test_a_long_vectors_bandwidth_is_close_and_repeats():
    rng = np.random.default_rng(9)
    a, order = rng.normal(size=(1100, 2)), rng.permutation(1100)
    b = a[:, 0] * a[:, 1]
    found = cv.dependence(a, b, measure="hsic")
    assert found == pytest.approx(matrix_measures.hsic(a, b), rel=0.02)
    assert found == pytest.approx(cv.dependence(a[order], b[order], measure="hsic"), rel=1e-10)


@pytest.mark.parametrize("corrected", [True, False])
def test_invariants_from_features(corrected):
    for values in (x, x.round(), x * (x > 1)):
        grams = m.HSIC(bias_corrected=corrected).prepare(as_variable(values, "x")).grams
        expected = dense.invariants(
            matrix_measures.centred(matrix_measures.gram(values), corrected)
        )
        assert np.ravel(grams.invariants) == pytest.approx(expected, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("name", ["spearman", "kendall", "hoeffding", "cca", "kgv", "hsic", "sirs"])
@pytest.mark.parametrize("digits", [5, 0])
def test_analytic_agrees_with_permutations(name, digits):
    pair = x.round(digits), 0.3 * x + noise
    analytic = cv.independence_test(*pair, measure=name)
    permuted = cv.independence_test(*pair, measure=name, method="permutation")
    assert analytic.method == ("permutation" if (name, digits) == ("hoeffding", 0) else "analytic")
    assert analytic.pvalue == pytest.approx(permuted.pvalue, rel=0.3)


@pytest.mark.parametrize("name", ["spearman", "kendall", "hoeffding"])
def test_rank_measures_keep_their_level_in_a_short_samples_tail(name):
    tables = np.random.default_rng(13).normal(size=(2, 30, 700))
    pvalues = cv.matrix(*tables, measure=name, pvalues=True).pvalues
    for level in (1e-3, 1e-4):
        assert (pvalues <= level).sum() <= stats.poisson.isf(0.001, level * pvalues.size)


def test_copula_mmd_has_the_pvalue_of_hsic_on_the_ranks():
    ranks = stats.rankdata([x, y], axis=1) / len(x)
    expected = cv.independence_test(*ranks, measure=m.HSIC(bandwidth=0.512)).pvalue
    assert cv.independence_test(x, y, measure="cmmd").pvalue == pytest.approx(expected, rel=1e-6)


def test_cca_has_an_analytic_pvalue_against_a_scalar_only():
    pair = np.c_[x, z], 0.3 * x + noise
    r2, n = cv.dependence(*pair, measure="cca") ** 2, len(x)
    f_test = stats.beta.sf(r2, 1, (n - 3) / 2)
    assert cv.independence_test(*pair, measure="cca").pvalue == pytest.approx(f_test, rel=0.15)
    assert cv.independence_test(pair[0], np.c_[y, noise], measure="cca").method == "permutation"


@pytest.mark.parametrize(
    "name", ["kendall", "spearman", "hoeffding", "kgv", "hsic", "cmmd", "sirs"]
)
def test_far_tails_stay_finite(name):
    a = np.random.default_rng(10).normal(size=5000)
    assert -np.inf < cv.independence_test(a, a, measure=name).log10_pvalue < -100


@pytest.mark.parametrize("name", ["kcca", "ace", "mic_e", "hsic", "cmmd", "rdc", "mi"])
def test_no_square_array_is_made(name):
    a, b = np.random.default_rng(11).normal(size=(2, 12_000))
    cv.dependence(a[:50], b[:50], measure=name)
    tracemalloc.start()
    cv.dependence(a, b, measure=name)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(a) ** 2 / 4


@pytest.mark.parametrize(
    ("name", "shape", "module", "kernel", "label"),
    [
        ("mic", (10_000,), grids, "score_grids", "Searching grids"),
        ("hsic", (30_000, 2), streaming, "strip_sums", "Summing pairs"),
        ("mi", (100_000,), information, "count_neighbours", "Counting neighbours"),
    ],
)
def test_long_work_shows_progress_and_stops_between_pieces(
    monkeypatch, capsys, name, shape, module, kernel, label
):
    a, b = np.random.default_rng(12).normal(size=(2, *shape))
    whole, calls = getattr(module, kernel), []

    def interrupted_at_the_fourth(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return whole(*arguments)

    monkeypatch.setattr(module, kernel, interrupted_at_the_fourth)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        cv.dependence(a, b, measure=name, n_jobs=1, progress=True)
    assert len(calls) == 4 and label in capsys.readouterr().err
