"""Checks and times the CUDA path on a real GPU: `python -m benchmarks.gpu`.

It needs pytest, pandas and the extra `cuda12` or `cuda13`. The long pair wants some 20 GB on the
GPU and on the host; `--small` times smaller data, to which the aims do not apply. `--no-checks`
leaves out the tests, though each answer is still compared with the CPU's.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import covaria as cv
from benchmarks.harness import Figure, describe_machine, duration, race
from covaria.kernels.cuda.arrays import SIMULATED, gpu

TESTS = Path(__file__).parents[1] / "tests" / "kernels" / "test_cuda.py"
SIZES = {
    "table": (20_000, 2_000),
    "pair": 100_000_000,
    "vectors": 100_000,
    "short": 500,
    "resamples": 999,
}
SMALL = {"table": (2_000, 50), "pair": 100_000, "vectors": 1_000, "short": 20, "resamples": 99}


def compare(label, task, *data, at_most=None, on_host=False):
    """Time a task on the GPU, a sort of the same data there, and the task on the CPU."""
    there = [gpu().upload(one) for one in data]
    by_column = [gpu().xp.ascontiguousarray(one.T) for one in there]

    def sort():
        for one in by_column:
            gpu().xp.sort(one, axis=-1)
        gpu().wait()

    given = data if on_host else there
    (ours, sorting), (answer, _) = race(lambda: task(*given, device="cuda"), sort)
    (cpu,), (expected,) = race(lambda: task(*data), rounds=1)
    np.testing.assert_allclose(answer, expected, rtol=0, atol=1e-10, err_msg=label)
    detail = f"sort {duration(sorting)}; CPU {duration(cpu)}"
    return Figure(label, 1e3 * ours, "ms", at_most=at_most, detail=detail)


def squares(scores):
    return scores * np.abs(scores)


def screen(X, y, **options):
    return squares(cv.screen(X, y, **options).scores)


def pair(x, y, **options):
    return cv.dcor(x, y, squared=True, **options)


def hsic(x, y, **options):
    return cv.dependence(x, y, measure="hsic", **options)


def matrix(X, **options):
    return squares(cv.matrix(X, **options).values)


def top_pairs(X, **options):
    return squares(cv.top_pairs(X, **options).scores)


def permutations(x, y, **options):
    return cv.independence_test(x, y, method="permutation", **options).pvalue


def figures(sizes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=sizes["table"])
    y, shape = X[:, 0] ** 2 + rng.normal(size=len(X)), "{:,} x {:,}".format(*X.shape)
    yield compare(f"screen with p-values, {shape}", screen, X, y, at_most=60)
    yield compare("the same, streamed from the host", screen, X, y, on_host=True)
    few = X[:, : sizes["short"]]
    yield compare("matrix, {:,} x {:,}".format(*few.shape), matrix, few)
    yield compare("top_pairs, {:,} x {:,}".format(*few.shape), top_pairs, few)
    test = partial(permutations, n_resamples=sizes["resamples"])
    yield compare(f"{sizes['resamples']} permutations, n = {len(X):,}", test, X[:, 1], y)

    x, noise = rng.normal(size=(2, sizes["pair"]))
    yield compare(f"one pair, n = {len(x):,}", pair, x, x * x + noise, at_most=1000)
    x, noise = rng.normal(size=(2, sizes["vectors"], 16))
    shape = f"n = {len(x):,}, 16 + 16 dimensions"
    yield compare(f"vectors, {shape}", pair, x, x * x + noise, at_most=200)
    yield compare(f"HSIC, {shape}", hsic, x, x * x + noise)


def main(small, checks):
    if SIMULATED:
        sys.exit("this script is for a real GPU; unset NUMBA_ENABLE_CUDASIM")
    try:
        name = gpu().xp.cuda.runtime.getDeviceProperties(gpu().device())["name"].decode()
    except cv.InputError as error:
        sys.exit(str(error))
    command = [sys.executable, "-m", "pytest", "-q", "-rs", TESTS]
    variables = os.environ | {"NUMBA_ENABLE_CUDASIM": "0"}
    if checks and subprocess.run(command, env=variables).returncode:
        sys.exit("the checks failed, so nothing was timed")
    print(f"\n{describe_machine()} The GPU is an {name}.\n")
    print("| figure | measured | aim | detail |\n|---|---|---|---|")
    for figure in figures(SMALL if small else SIZES):
        figure.at_most = None if small else figure.at_most
        print(figure.row(), flush=True)


if __name__ == "__main__":
    main("--small" in sys.argv, "--no-checks" not in sys.argv)
