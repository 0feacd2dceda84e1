"""Distance correlation of vectors and categories, with other exponents, and partial."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import dense
from oracles.exact import exact_distance_stats
from oracles.hard_cases import hard_cases

import covaria as cv


def wave(k):
    return np.sin(k * np.arange(1, 41) ** 2)


x = wave(1)
y, z = x**2 + wave(2) / 2, x + wave(3)
X = np.column_stack([x, wave(4), wave(5)])
Y, Z = np.column_stack([y, X[:, 1] * X[:, 2]]), np.column_stack([z, wave(6)])


# dcor, bcdcor, pdcor, dcov and dcor with index 0.5, from R's energy 1.7.11.
@pytest.mark.parametrize(
    ("a", "b", "c", "expected"),
    [
        (
            x,
            y,
            z,
            [
                0.43476663439675,
                0.14456734671839,
                0.14707021301279,
                0.21140402827588,
                0.55266633958905,
            ],
        ),
        (
            X,
            Y,
            Z,
            [
                0.55995008596389,
                0.19263290103648,
                0.17060722796185,
                0.28427170566553,
                0.74754228913648,
            ],
        ),
        (
            x,
            Y,
            z,
            [
                0.46749835286739,
                0.15310760406721,
                0.12393552402402,
                0.22304734601422,
                0.61214152113492,
            ],
        ),
    ],
)
def test_values_of_r_energy(a, b, c, expected):
    corrected = cv.dcor(a, b, bias_corrected=True, squared=True)
    found = [cv.dcor(a, b), corrected, cv.partial_dcor(a, b, c), cv.dcov(a, b)]
    assert [*found, cv.dcor(a, b, exponent=0.5)] == pytest.approx(expected, abs=1e-10)


def variables(n, seed):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=n)
    return {
        "scalar": base,
        "tied": (base + rng.normal(size=n)).round(),
        "vector": np.column_stack([base**2, rng.normal(size=(n, 2))]),
        "levels": np.digitize(base + rng.normal(size=n), [-1, -0.3, 0.3, 1]).astype(str),
        "one dominant level": np.where(base < 0.4, 9, rng.integers(0, 3, n)).astype(str),
        "many levels": rng.integers(0, n // 2, n).astype(str),
    }


@pytest.mark.parametrize("n", [17, 300])
@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize("exponent", [1, 0.5, 2])
def test_every_kind_against_every_kind(n, corrected, exponent):
    kinds = variables(n, n).values()
    options = {"bias_corrected": corrected, "squared": True, "exponent": exponent}
    for a in kinds:
        for b in kinds:
            centred = [dense.centre(dense.distances(v, exponent), corrected) for v in (a, b)]
            assert cv.dcor(a, b, **options) == pytest.approx(dense.cosine(*centred), abs=1e-12)
            covariance = (centred[0] * centred[1]).sum() / (n * (n - 3 * corrected))
            assert cv.dcov(a, b, **options) == pytest.approx(covariance, abs=1e-12)


@pytest.mark.parametrize("case", list(hard_cases(10)))
def test_hard_cases_through_the_vector_path(case):
    a, b = hard_cases(1000)[case]
    exact = exact_distance_stats(a, b)
    doubled = np.column_stack([a, a]), np.column_stack([b, np.zeros_like(b)])
    for pair in [doubled, (doubled[0], b)]:
        assert cv.dcor(*pair, squared=True) == pytest.approx(exact.v_cor, abs=1e-10)
        corrected = cv.dcor(*pair, bias_corrected=True, squared=True)
        assert corrected == pytest.approx(exact.u_cor, abs=1e-10)


@pytest.mark.parametrize("exponent", [1, 0.5, 1.5])
@pytest.mark.parametrize(
    "outliers",
    [[1e4], [1e15], [1.7e308], [1e12, -1e12], [1.7e308, -1e200], [1e9, 1e9], [1e30, 1e15, -1e9]],
)
def test_vectors_with_sentinels(outliers, exponent):
    a, b = X[:14] + 1e6, Y[:14] * 1e-150
    a[: len(outliers), 0] = outliers
    for corrected in (False, True):
        found = cv.dcor(a, b, bias_corrected=corrected, squared=True, exponent=exponent)
        assert found == pytest.approx(
            dense.precise_squared_dcor(a, b, corrected, exponent), abs=1e-10
        )


def test_a_rare_level_in_a_long_column_loses_no_digits():
    rare = np.arange(200_000) % 70_000 == 5
    target = np.random.default_rng(0).normal(size=len(rare)) + 3 * rare
    found = cv.dcor(np.where(rare, "rare", "usual"), target, bias_corrected=True, squared=True)
    assert found == pytest.approx(exact_distance_stats(rare, target).u_cor, abs=1e-12)


@pytest.mark.parametrize("options", [{"exponent": 0.5}, {}])
def test_quadratic_work_takes_linear_memory(options):
    points = np.random.default_rng(0).normal(size=(2, 3000, 1 if options else 2))
    cv.dcor(*points[:, :9], **options)
    tracemalloc.start()
    cv.dcor(*points, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 1000


def test_threads_do_not_change_a_vector_result():
    points = np.random.default_rng(0).normal(size=(2, 3000, 3))
    assert cv.dcor(*points, n_jobs=1) == cv.dcor(*points, n_jobs=3)


def test_partial_for_every_kind():
    kinds = list(variables(60, 1).values())
    for a, b, c in zip(kinds, kinds[1:] + kinds[:1], kinds[2:] + kinds[:2], strict=True):
        assert cv.partial_dcor(a, b, c) == pytest.approx(dense.partial_dcor(a, b, c), abs=1e-12)


@pytest.mark.parametrize("constant", [np.ones(40), np.ones((40, 2)), ["a"] * 40])
def test_partial_given_a_constant(constant):
    plain = cv.dcor(x, y, bias_corrected=True, squared=True)
    assert cv.partial_dcor(x, y, constant) == pytest.approx(plain)
    assert cv.partial_dcor(constant, y, z) == 0


def test_screening_given_another_column():
    table = pd.DataFrame({"x": x, "gappy": np.where(wave(7) > 0.8, np.nan, x), "z": z, "y": y})
    table.loc[3, "z"] = np.nan
    result = cv.screen(table, "y", given="z", measure="partial_dcor")
    assert (result.names, result.pvalues) == (["x", "gappy"], None)
    for name, score, n in zip(result.names, result.scores, result.n, strict=True):
        rows = table[[name, "y", "z"]].dropna().to_numpy()
        assert (n, score * abs(score)) == pytest.approx((len(rows), dense.partial_dcor(*rows.T)))
    with pytest.raises(ValueError, match="dcor_bc"):
        cv.screen(table, "y", given="z", measure="xi")


def test_groups_and_a_vector_target():
    table = dict(zip("abcuv", np.column_stack([X, Y]).T, strict=True))
    result = cv.screen(table, ["u", "v"], groups={"bc": ["b", "c"]}, measure="dcor")
    assert result.names == ["a", "bc"]
    assert result.scores == pytest.approx([cv.dcor(x, Y), cv.dcor(X[:, 1:], Y)])
    assert "permutations" in result.method
    with pytest.raises(ValueError, match="not the target"):
        cv.screen(table, "u", groups={"leak": ["a", "u"]})


@pytest.mark.parametrize(
    "make",
    [
        list,
        np.array,
        pd.Series,
        pd.Categorical,
        pl.Series,
        lambda labels: pd.Series(labels, dtype=object),
        lambda labels: pl.Series(labels, dtype=pl.Categorical),
    ],
)
def test_spellings_of_a_category_with_gaps(make):
    labels = variables(40, 2)["levels"]
    gappy = [None if row % 6 == 0 else str(label) for row, label in enumerate(labels)]
    kept = np.arange(40) % 6 > 0
    expected = dense.squared_dcor(labels[kept], y[kept], False) ** 0.5
    assert cv.screen({"c": make(gappy)}, y, measure="dcor").scores[0] == pytest.approx(expected)
    assert cv.screen({"y": y}, make(gappy), measure="dcor").scores[0] == pytest.approx(expected)


def test_integer_codes_are_categories_on_request():
    labels = variables(40, 2)["levels"]
    table = {"codes": 10 * labels.astype(int), "y": y}
    expected = cv.dependence(labels, y, measure="dcor_bc")
    assert cv.screen(table, "y", categorical=["codes"]).scores[0] == pytest.approx(expected)
    assert cv.screen(table, "codes", categorical="codes").scores[0] == pytest.approx(expected)
    assert cv.screen(table, "y").scores[0] != pytest.approx(expected)


def test_a_measure_says_what_it_cannot_take():
    with pytest.raises(ValueError, match="x is a vector, which pearson cannot take"):
        cv.dependence(X, y, measure="pearson")
    skipped = cv.screen({"c": ["a", "b"] * 20, "x": x}, y, measure="pearson").skipped
    assert "is a category" in skipped["c"]
    with pytest.raises(ValueError, match="exponent"):
        cv.dcor(x, y, exponent=3)
