"""What every measure in the catalogue must do."""

import pickle

import numpy as np
import pytest
from oracles.catalogue import ORACLES
from oracles.nulls import NULLS
from scipy import stats

import covaria as cv
from covaria.data.inputs import as_variable
from covaria.data.variables import Kind
from covaria.measures import CATALOGUE, Pairs

N = 64
rng = np.random.default_rng(0)
# Multiples of 2 ** -20, so that the test of large offsets can add one without losing a digit.
x, z, noise = np.round(rng.normal(size=(3, N)) * 2**20) / 2**20
y = np.round((x * x + x + 0.7 * noise) * 2**20) / 2**20
levels = np.array(list("abcd"))[np.digitize(y, [0, 1, 2.5])]
groups = np.array(list("pqr"))[np.digitize(x + z, [-0.5, 0.8])]

NUMBERS = {
    "curve": (x, y),
    "independent": (x, z),
    "some ties": (np.round(4 * x), np.round(4 * y)),
    "many ties": (np.round(x), np.round(y / 2)),
    "binary x": (1.0 * (x > 0.3), y),
    "binary y": (x, 1.0 * (y > 1)),
    "mostly zeros": (x * (x > 0.9), y * (y > 1.5)),
    "heavy tails": (x / z, y / z),
}
OTHER_KINDS = {
    "vector x": (Kind.VECTOR, np.column_stack([x, z]), y),
    "vector y": (Kind.VECTOR, x, np.column_stack([y, z])),
    "tied vectors": (Kind.VECTOR, np.round([x, z]).T, np.round([y, noise, 2 * z]).T),
    "category x": (Kind.CATEGORY, levels, x),
    "category y": (Kind.CATEGORY, x, levels),
    "categories": (Kind.CATEGORY, groups, levels),
}
DESCRIBE_SHAPE = {"mas", "mcn"}
"""They tell what kind of relation there is, not how strong it is."""


@pytest.fixture(params=CATALOGUE)
def measure(request):
    return CATALOGUE[request.param]


def score(measure, a, b, **options):
    return cv.dependence(a, b, measure=measure.name, **options)


def close(measure, expected):
    return pytest.approx(expected, rel=0, abs=ORACLES[measure.name].tolerance)


def cases_for(measure):
    others = [(a, b) for kind, a, b in OTHER_KINDS.values() if measure.takes(kind)]
    return [*NUMBERS.values(), *others]


def test_every_measure_has_an_oracle():
    assert set(ORACLES) == set(CATALOGUE)


def test_every_measure_is_exported_and_described(measure):
    assert getattr(cv.measures, type(measure).__name__) is type(measure)
    assert type(measure).__doc__ and measure.title and measure.cost
    assert pickle.loads(pickle.dumps(measure)) == measure
    scalars = frozenset([Kind.NUMBER])
    assert 0 < measure.seconds_per_pair(100, scalars) < measure.seconds_per_pair(10_000, scalars)


@pytest.mark.parametrize("case", NUMBERS)
def test_agrees_with_its_oracle(measure, case):
    a, b = NUMBERS[case]
    assert score(measure, a, b) == close(measure, ORACLES[measure.name].value(a, b))


def test_takes_vectors_and_categories_or_says_that_it_cannot(measure):
    oracle = ORACLES[measure.name]
    for case, (kind, a, b) in OTHER_KINDS.items():
        if not measure.takes(kind):
            with pytest.raises(cv.InputError, match=f"{kind.value}, which {measure.name} cannot"):
                score(measure, a, b)
        else:
            assert score(measure, a, b) == close(measure, oracle.value(a, b)), case


def test_a_screen_skips_a_category_or_ignores_its_labels(measure):
    result = cv.screen({"level": levels, "y": y}, x, measure=measure, pvalues=False)
    if measure.takes_categories:
        renamed = np.char.translate(levels, str.maketrans("abcd", "cadb"))
        assert result.scores[0] == close(measure, score(measure, renamed, x))
    else:
        assert "is a category" in result.skipped["level"]


def test_tiny_samples(measure):
    for n in range(measure.least_rows, 9):
        expected = ORACLES[measure.name].value(x[:n], y[:n])
        assert score(measure, x[:n], y[:n]) == close(measure, expected), n
    with pytest.raises(cv.InputError, match="at least"):
        score(measure, x[: measure.least_rows - 1], y[: measure.least_rows - 1])


def test_symmetry_is_as_declared(measure):
    gaps = [abs(score(measure, a, b) - score(measure, b, a)) for a, b in cases_for(measure)]
    assert (max(gaps) < 1e-12) == measure.symmetric


def test_row_order_does_not_matter(measure):
    order = np.random.default_rng(1).permutation(N)
    for a, b in cases_for(measure):
        expected = pytest.approx(score(measure, a, b), rel=0, abs=1e-11)
        assert score(measure, a[order], b[order]) == expected


def test_invariances(measure):
    oracle, expected = ORACLES[measure.name], score(measure, x, y)
    assert score(measure, 3 * x - 7, 0.01 * y + 2) == close(measure, expected)
    assert (score(measure, np.exp(x), y**3) == close(measure, expected)) == oracle.ranks_only
    if oracle.mirrors:
        mirrored = close(measure, -expected if measure.signed else expected)
        assert score(measure, -x, y) == mirrored
        assert score(measure, x, -y) == mirrored


def test_large_offsets_and_magnitudes(measure):
    for a, b in cases_for(measure):
        if "U" not in (a.dtype.kind, b.dtype.kind) and a is not NUMBERS["heavy tails"][0]:
            expected = close(measure, score(measure, a, b))
            assert score(measure, a * 2.0**20 + 2.0**50, b * 2.0**20 - 2.0**51) == expected
            assert score(measure, a * 2.0**1000, b * 2.0**-1000) == expected
    counts, others = (part.astype(np.int64) for part in NUMBERS["some ties"])
    assert score(measure, counts + 2**62, others) == close(measure, score(measure, counts, others))


def test_a_sentinel_gives_a_finite_score(measure):
    for sentinel in (-9999.0, 1.7e308):
        spoiled = np.concatenate([[sentinel, -sentinel], x[2:]])
        assert np.isfinite([score(measure, spoiled, y), score(measure, y, spoiled)]).all()


def test_constants(measure):
    flat = np.full(N, 2.5)
    assert score(measure, flat, y) == score(measure, x, flat) == measure.constant_score
    assert cv.independence_test(flat, y, measure=measure).pvalue == 1
    result = cv.screen(np.column_stack([flat, x]), y, measure=measure, pvalues=False)
    assert result.skipped == {0: "is constant"}


def test_missing_cells(measure):
    table, target = np.column_stack([x, z, noise]), y.copy()
    table[:5, 0] = table[10:15, 1] = target[3:7] = np.nan
    with pytest.raises(cv.InputError, match="missing"):
        score(measure, table[:, 0], target)
    result = cv.screen(table, target, measure=measure, pvalues=False)
    for column, found, n in zip(table.T, result.scores, result.n, strict=True):
        kept = ~np.isnan(column + target)
        expected = close(measure, score(measure, column[kept], target[kept]))
        assert (found, n) == (expected, kept.sum())
        assert score(measure, column, target, nan_policy="omit") == expected


def test_every_task_gives_the_same_scores(measure):
    table = np.column_stack([x, y, np.round(z), 1.0 * (noise > 0), x / z])
    expected = np.array([[score(measure, a, b) for b in table.T] for a in table.T])
    apart = ~np.eye(len(expected), dtype=bool)
    values = cv.matrix(table, measure=measure, n_jobs=1).values
    assert values[apart] == close(measure, expected[apart])
    assert np.array_equal(values, cv.matrix(table, measure=measure, n_jobs=3).values)
    screening = cv.screen(table, y, measure=measure, pvalues=False)
    assert screening.scores == close(measure, expected[:, 1])
    top = cv.top_pairs(table, k=3, measure=measure, pvalues=False)
    assert top.scores == close(measure, expected[list(top.left), list(top.right)])
    assert measure.strength(top.scores[0]) == close(
        measure, measure.strength(expected[apart]).max()
    )
    assert cv.independence_test(x, y, measure=measure, n_resamples=9).statistic == expected[0, 1]


def test_permuting_what_was_prepared_equals_preparing_again(measure):
    permutations = np.array([np.random.default_rng(seed).permutation(N) for seed in range(3)])
    for a, b in cases_for(measure):
        xs, variable = measure.prepare(as_variable(a, "x")), as_variable(b, "y")
        ys = measure.permute(variable, measure.prepare(variable), permutations)
        expected = [score(measure, a, b[np.argsort(move)]) for move in permutations]
        assert measure.score(xs, ys, Pairs(1, len(permutations)))[0] == close(measure, expected)


def test_permutation_tests_keep_their_level(measure):
    for name in ("normal", "binary"):
        table = NULLS[name](np.random.default_rng(2), (24, 201))
        options = {"measure": measure, "method": "permutation", "n_resamples": 99}
        pvalues = cv.screen(table[:, 1:], table[:, 0], **options).pvalues
        for level in (0.02, 0.1, 0.3):
            assert (pvalues <= level).sum() <= stats.binom.isf(0.001, 200, level), (name, level)


def test_analytic_pvalues_keep_their_level(measure):
    for name, draw in NULLS.items():
        tables = draw(np.random.default_rng(3), (2, 100, 60))
        if tables.dtype.kind == "U" and not measure.takes_categories:
            tables = np.unique(tables, return_inverse=True)[1]
        try:
            cv.independence_test(*tables[..., 0], measure=measure, method="analytic")
        except cv.InputError as error:
            assert "no sound analytic p-value" in str(error)
            continue
        pvalues = cv.matrix(*tables, measure=measure, pvalues=True, method="analytic").pvalues
        for level in (0.05, 0.01, 0.001, 0.0001):
            most = stats.poisson.isf(0.001, 1.3 * level * pvalues.size)
            assert (pvalues <= level).sum() <= most, (name, level)


@pytest.mark.parametrize("name", sorted(set(CATALOGUE) - DESCRIBE_SHAPE))
def test_finds_a_plain_relation(name):
    assert cv.independence_test(x, x + 0.5 * noise, measure=name, n_resamples=199).pvalue <= 0.005
