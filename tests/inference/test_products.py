"""The mathematics of the product test, against slow oracles."""

import numpy as np
import pytest
from oracles import product_test as oracle
from oracles.series_models import SERIES
from scipy import stats

import covaria as cv
from covaria.data.classes import ClassFlags
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.covariates import Covariates
from covaria.inference.features import features_of
from covaria.inference.products import combined
from covaria.inference.seasons import find_periods
from covaria.inference.survival import martingale_features
from covaria.kernels.cpu.products import skewed_deviates


def numbers(values):
    return Variables(Kind.NUMBER, np.atleast_2d(values).astype(float))


@pytest.mark.parametrize("levels", [2, 7, 10**9])
def test_features_are_means_over_tied_ranks(levels):
    values = np.random.default_rng(0).integers(0, levels, 60) * 1.0
    expected = oracle.rank_features(values, oracle.RAMP_BEND_WAVE)
    np.testing.assert_allclose(features_of(numbers(values)).values[0], expected, atol=1e-12)
    gappy = features_of(numbers(np.r_[values, np.full(60, np.nan)])).values[0]
    np.testing.assert_allclose(gappy, np.c_[expected, 0 * expected], atol=2e-3)


def test_residuals_are_those_of_least_squares_with_gaps_and_absorbed_levels():
    rng = np.random.default_rng(1)
    z, codes = rng.normal(size=400), rng.integers(0, 30, (2, 400))
    covariates = Covariates(
        [numbers(z), *(Variables(Kind.CATEGORY, c[None] * 1.0) for c in codes)], 400
    )
    design = np.c_[covariates.base().T, np.eye(30)[codes[0]], np.eye(30)[codes[1]]]
    values = rng.normal(size=(3, 400)) + z + codes[0]
    values[1, :150] = values[2, z > 0.5] = np.nan
    found = Adjustment(covariates).residuals(np.nan_to_num(values), ~np.isnan(values))
    np.testing.assert_allclose(
        found[:2], [oracle.residuals(one, design) for one in values[:2]], atol=1e-5
    )
    assert np.abs(found[2] @ design).max() < 1e-2  # half a range is missing, so it converges slowly


def test_own_fits_remove_what_the_base_cannot():
    rng = np.random.default_rng(2)
    z, noise = rng.normal(size=(3, 2000)), 0.2 * rng.normal(size=2000)
    adjustment = Adjustment(Covariates(map(numbers, z), 2000))
    values = np.array([np.sin(6 * z[0]), z[0] * z[1], np.tanh(z.sum(axis=0)), 0 * noise]) + noise
    left, spent = adjustment.refined(values)
    assert (np.std(left - noise, axis=1) < 0.06).all()
    assert spent[-1] < 5


def test_the_combination_is_cauchys_and_has_no_floor():
    deviates, weights = np.array([[2.5, 0.3], [1.0, 1.9]]), np.array([[4.0, 1], [1, 0.5]])
    alive = np.ones((1, 2))
    found = combined(deviates.reshape(1, 2, 1, 2), weights, alive, alive).item()
    assert np.exp(found) == pytest.approx(oracle.cauchy(2 * stats.norm.sf(deviates), weights))
    deviates[0, 0] = 100
    found = combined(deviates.reshape(1, 2, 1, 2), weights, alive, alive).item()
    assert found == pytest.approx(np.log(2 * 6.5 / 4) + stats.norm.logsf(100), abs=1e-3)


@pytest.mark.parametrize(("seen", "expected"), [(2, 0.05), (4, 0.3), (10, 1.0), (40, 15.0)])
def test_coincidences_get_about_the_poisson_tail(seen, expected):
    deviate = np.empty(1)
    skewed_deviates(*np.array([[seen - expected], [seen], [seen], [expected]], float), deviate)
    assert 1 < 2 * stats.norm.sf(deviate.item()) / stats.poisson.sf(seen - 1, expected) < 6


def test_martingale_residuals_are_those_of_coxs_model():
    rng = np.random.default_rng(3)
    flags = rng.integers(0, 2, (2, 150))
    times, events = (rng.exponential(np.exp(-flags[0])) * 10).round(), rng.random(150) < 0.7
    for given, risks in [([], np.ones(150)), (flags, oracle.cox_risks(times, events, flags.T))]:
        adjustment = Adjustment(Covariates(map(numbers, given), 150))
        found = martingale_features(times, events, adjustment).values[0, 0]
        expected = -oracle.martingale_residuals(times, events, risks)
        np.testing.assert_allclose(found, expected, atol=5e-3 if len(given) else 1e-12)  # the ridge


def test_a_censored_flag_agrees_with_the_log_rank_test():
    rng = np.random.default_rng(4)
    group = np.arange(600) % 2 == rng.integers(0, 2, 600)
    lives, ends = rng.exponential(1 + 0.4 * group), rng.exponential(2, 600)
    times, events = np.minimum(lives, ends), lives < ends
    samples = (stats.CensoredData.right_censored(times[g], ~events[g]) for g in (group, ~group))
    expected = stats.logrank(*samples).pvalue
    assert expected / 2 < cv.independence_test(group, times, event=events).pvalue < 3 * expected


@pytest.mark.parametrize("kind", ["AR(0.9)", "random walk", "subjects, half between"])
def test_the_series_test_follows_its_definition(kind):
    x, noise = SERIES[kind](np.random.default_rng(6), 200, 2).T
    for y in (noise, noise + 0.5 * x):
        found = cv.independence_test(x, y, serial=True, measure="dcor").pvalue
        assert found == pytest.approx(oracle.series_pvalue(x, y), rel=1e-4)


@pytest.mark.parametrize("periods", [[], [12.0], [7.0, 365.25], [24.0]])
def test_seasons_are_found(periods):
    rng, ticks = np.random.default_rng(6), np.flatnonzero(np.arange(3000) % 97 > 3)
    series = rng.normal(size=len(ticks)) + 0.02 * rng.normal(size=len(ticks)).cumsum()
    series += sum(2 * np.sin(2 * np.pi * ticks / period) for period in periods)
    found = find_periods(series[None] - series.mean(), ticks).get(0, [])
    assert sorted(found) == pytest.approx(periods, rel=0.02)


@pytest.mark.parametrize("n", [50, 70_001])
def test_the_flags_of_classes_have_the_features_of_any_flag(n):
    flags = ClassFlags(np.random.default_rng(0).choice(4, n, p=[0.1, 0.6, 0.2, 0.1]), 3)
    spelt_out = features_of(Variables(Kind.NUMBER, flags.values))
    np.testing.assert_allclose(features_of(flags).values, spelt_out.values, atol=1e-10)
