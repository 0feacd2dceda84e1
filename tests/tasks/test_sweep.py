"""Tasks, options and kinds of input together: no call crashes, and no option is dropped."""

import inspect
import subprocess
import sys
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import covaria as cv

N = 96
R_MISSING = np.array([0x7FF00000000007A2], np.uint64).view(np.float64)[0]
rng = np.random.default_rng(0)
ABOUT_ROWS = {
    "given": rng.normal(size=N),
    "strata": np.arange(N) % 3,
    "clusters": np.arange(N) % 12,
    "time": rng.permutation(N),
    "event": rng.random(N) < 0.7,
}
OPTIONS = ABOUT_ROWS | {"serial": True, "guard": False, "duplicates": "keep"}
OF_TESTS = {"measure": "spearman", "method": "permutation", "fdr": "by"}
TASKS = {
    "screen": lambda X, y: (cv.screen, (X, y), {}),
    "iterative": lambda X, y: (cv.screen, (X, y), {"iterative": True}),
    "markers": lambda X, y: (cv.markers, (X, y > np.median(y)), {}),
    "matrix": lambda X, y: (cv.matrix, (X,), {"pvalues": True}),
    "top_pairs": lambda X, y: (cv.top_pairs, (X,), {"k": 4}),
    "independence_test": lambda X, y: (cv.independence_test, (first_column(X), y), {}),
    "lag_profile": lambda X, y: (cv.lag_profile, (first_column(X), y), {"max_lag": 2}),
    "effects": lambda X, y: (cv.effects, (X, y), {}),
    "estimate_noise": lambda X, y: (cv.estimate_noise, (X, y), {}),
    "select_inputs": lambda X, y: (cv.select_inputs, (X, y), {}),
    "weight_inputs": lambda X, y: (cv.weight_inputs, (X, y), {}),
}


def first_column(X):
    return X[:, [0]].toarray()[:, 0] if sparse.issparse(X) else np.asarray(X)[:, 0].tolist()


def table():
    """Every option has something to do here: each column follows the time, and so on."""
    rng = np.random.default_rng(1)
    walks = rng.normal(size=(N, 4)).cumsum(axis=0)[ABOUT_ROWS["time"]]
    X = walks / 2 + rng.normal(size=(12, 4))[ABOUT_ROWS["clusters"]] / 2
    X += np.c_[ABOUT_ROWS["given"] + ABOUT_ROWS["strata"]] / 3
    y = 20 + 2 * X[:, 0] + X[:, 1] + rng.normal(size=N) / 2
    X[[5, 50], 0] = -999
    return X, y


def with_cell(value, share):
    return lambda X: np.where(np.random.default_rng(2).random(X.shape) < share, value, X)


KINDS = {
    "array": lambda X: X,
    "gaps": with_cell(np.nan, 0.1),
    "R's gaps": with_cell(R_MISSING, 0.1),
    "infinities": with_cell(-np.inf, 0.02),
    "counts": lambda X: np.abs(X).astype(np.int32),
    "flags": lambda X: X > 0,
    "sparse": lambda X: sparse.csr_array(X * (X > 1)),
    "labels": lambda X: pd.DataFrame(X).assign(site=[f"s{i % 26}" for i in range(N)]),
    "dates": lambda X: pl.DataFrame(X).with_columns(day=np.arange(N).astype("M8[D]")),
    "constant": lambda X: X * [0, 1, 0, 0],
}


def accepted(task):
    function = TASKS[task](*table())[0]
    names = inspect.signature(cv.screen if function is cv.markers else function).parameters
    known = OPTIONS | OF_TESTS if "measure" in names else OPTIONS
    return {name: value for name, value in known.items() if name in names}


def run(task, X, y, **options):
    """Return the result's figures, or None if the call is refused."""
    function, data, usual = TASKS[task](X, y)
    if options.get("method") and "n_resamples" in inspect.signature(function).parameters:
        options |= {"n_resamples": 99, "rng": 0}
    try:
        result = function(*data, **usual, **options)
    except cv.InputError as error:
        assert str(error)
        return None
    assert str(result)
    figures = result.table() if hasattr(result, "table") else vars(result)
    return repr(
        [
            np.asarray(one).tolist()
            for one in figures.values()
            if isinstance(one, np.ndarray | float)
        ]
    )


@pytest.mark.parametrize("task", TASKS)
def test_every_call_gives_a_result_or_names_its_fault(task):
    rng, (X, y), options = np.random.default_rng(list(TASKS).index(task)), table(), accepted(task)
    answers = []
    for kind in 2 * list(KINDS):
        chosen = rng.choice(list(options), rng.integers(0, 4), replace=False).tolist()
        answers.append(run(task, KINDS[kind](X), y, **{name: options[name] for name in chosen}))
    assert sum(answer is not None for answer in answers) >= 8


@pytest.mark.parametrize("task", TASKS)
def test_every_option_acts_or_is_refused(task):
    X, y = table()
    plain, options = run(task, X, y), accepted(task)
    for name in set(options) - {"duplicates"}:
        assert run(task, X, y, **{name: options[name]}) != plain, name
    if "duplicates" in options:
        twice = np.tile(X, (2, 1)), np.tile(y, 2)
        assert run(task, *twice, duplicates="keep") != run(task, *twice)


@pytest.mark.parametrize("task", ["screen", "independence_test", "matrix", "effects"])
def test_no_option_of_the_rows_silences_another(task):
    X, y = table()
    options = {name: one for name, one in accepted(task).items() if name in [*ABOUT_ROWS, "serial"]}
    alone = {name: run(task, X, y, **{name: one}) for name, one in options.items()}
    for first, second in permutations(options, 2):
        if (first, second) != ("time", "serial"):  # both say that these rows are a series
            both = run(task, X, y, **{name: options[name] for name in (first, second)})
            assert both is None or both != alone[first], (first, second)


@pytest.mark.parametrize("task", TASKS)
def test_the_missing_value_of_r_is_a_gap(task):
    X, y = table()
    assert run(task, KINDS["R's gaps"](X), y) == run(task, KINDS["gaps"](X), y)


def test_an_infinity_is_one_more_outlier():
    X, y = table()
    infinite = np.where(X == -999, -np.inf, X)
    np.testing.assert_allclose(cv.screen(infinite, y).scores, cv.screen(X, y).scores, atol=0.01)
    assert cv.screen(infinite, y).pulled_in == {0: 2}


def test_too_few_rows_are_traced_to_the_gaps_of_a_covariate():
    X, y = table()
    age = pd.Series(np.where(np.arange(N) < 3, y, np.nan), name="age")
    with pytest.raises(cv.InputError, match="93 in 'age'"):
        cv.screen(X, y, given=age)


@pytest.mark.parametrize("call", [cv.ica, cv.residual_variance, cv.independence_test])
def test_a_huge_sparse_table_is_refused_where_it_would_be_dense(call):
    rng, n = np.random.default_rng(0), 1_000_000
    cells = rng.normal(size=n), (np.arange(n), rng.integers(50_000, size=n))
    with pytest.raises(cv.InputError, match="memory"):
        call(sparse.csc_array(cells), *[rng.normal(size=n)] * (call is not cv.ica))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_limit_on_the_address_space_gives_a_refusal():
    program = """if True:
        import resource, numpy as np, psutil, covaria as cv
        X = np.random.default_rng(0).normal(size=(40, 20_000))
        cv.matrix(X[:, :5])
        resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30, -1))
        try:
            cv.matrix(X)
        except cv.InputError as error:
            print(error)
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "memory" in done.stdout, done.stderr
