"""The CUDA path, under numba-cuda's simulator. With NUMBA_ENABLE_CUDASIM=0, on a real GPU."""

# ruff: noqa: E402
# The simulator must be chosen before the kernels are imported.

import importlib
import os
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import Mock

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from oracles import strict_cupy
from oracles.exact import exact_distance_stats
from oracles.hard_cases import hard_cases, with_value

import covaria as cv

pytest.importorskip(
    "numba_cuda", reason="needs numba-cuda, which has no build for macOS or Python 3.15"
)
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")
numba.config.reload_config()

from covaria.executors import gpu as feeder
from covaria.kernels.cuda import arrays, compiler
from covaria.measures.cuda import scalars, streaming

TOLERANCE = 1e-10
ON_HOST = "This test has no GPU path, so it ran on the host."
simulated_only = pytest.mark.skipif(not arrays.SIMULATED, reason="looks inside the stand-in")
real_only = pytest.mark.skipif(arrays.SIMULATED, reason="needs a GPU and NUMBA_ENABLE_CUDASIM=0")

rng = np.random.default_rng(0)
X = rng.normal(size=(32, 6))
Y = X[:, 0] ** 2 + rng.normal(size=32) / 3
GAPPY = X.copy()
GAPPY[[1, 5], 1] = GAPPY[[2, 3], 2] = GAPPY[0, 3] = np.nan
GAPPY[:, 4], GAPPY[7, 5] = 0.1, np.inf
EVEN = rng.choice(list("abcd"), 32)
DOMINANT = np.where(X[:, 0] > 0.6, EVEN, "usual")


class SharedArrays(dict):
    """The simulator looks a shared array up and then makes it, so two threads may each make one."""

    def __init__(self):
        self.making = threading.Lock()

    def get(self, line):
        self.making.acquire()
        if line in self:
            self.making.release()
        return super().get(line)

    def __setitem__(self, line, array):
        super().__setitem__(line, array)
        self.making.release()


def one_shared_array_a_line(monkeypatch):
    from numba.cuda.simulator.kernelapi import FakeCUDAShared

    def start(self, size, original=FakeCUDAShared.__init__):
        original(self, size)
        self._allocations = SharedArrays()

    monkeypatch.setattr(FakeCUDAShared, "__init__", start)


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    """The real host code, on a stand-in for CuPy if the kernels are simulated."""
    arrays.gpu.cache_clear()
    interval = sys.getswitchinterval()
    if arrays.SIMULATED:
        strict = arrays.Gpu(strict_cupy.cupy, strict_cupy.cupyx)
        monkeypatch.setattr(arrays, "_Simulated", lambda: strict)
        monkeypatch.setattr(compiler, "_view", lambda array: array.memory)
        one_shared_array_a_line(monkeypatch)
        sys.setswitchinterval(5e-5)  # the simulator spins at each barrier
    yield arrays.gpu()
    sys.setswitchinterval(interval)
    arrays.gpu.cache_clear()


def assert_same(ours, theirs, on_host=False):
    """Two results of a table task."""
    assert (ours.skipped, ours.method) == (theirs.skipped, theirs.method)
    assert sorted(ours.notes) == sorted(theirs.notes + [ON_HOST] * on_host)
    np.testing.assert_array_equal(ours.n, theirs.n)
    a, b = (
        getattr(one, "values" if hasattr(one, "values") else "scores") for one in (ours, theirs)
    )
    np.testing.assert_allclose(a * np.abs(a), b * np.abs(b), rtol=0, atol=1e-12)
    if theirs.pvalues is not None:
        np.testing.assert_allclose(ours.pvalues, theirs.pvalues, rtol=1e-8)


def compare(task, *data, on_host=False, **options):
    ours = task(*data, **options, device="cuda")
    assert_same(ours, task(*data, **options), on_host)
    return ours


def assert_exact(x, y):
    exact = exact_distance_stats(x, y)
    for corrected, expected in [(False, exact.v_cor), (True, exact.u_cor)]:
        if expected is not None:
            square = cv.dcor(x, y, bias_corrected=corrected, squared=True, device="cuda")
            assert square == pytest.approx(expected, abs=TOLERANCE)


@pytest.mark.parametrize("case", hard_cases(10))
def test_hard_cases(case):
    assert_exact(*hard_cases(64)[case])


@real_only
@pytest.mark.parametrize("case", hard_cases(10))
def test_long_hard_cases(case):
    assert_exact(*hard_cases(300_000)[case])


@pytest.mark.parametrize("n", [2, 3, 4, 5, 16, 17, 37])
def test_lengths_that_leave_tiles_and_segments_unfilled(n):
    x, noise = np.random.default_rng(n).standard_cauchy((2, n))
    assert_exact(x, np.abs(x) + noise)


def test_chunks_grow_when_a_segment_would_have_too_many(monkeypatch):
    monkeypatch.setattr(scalars, "_MOST_CHUNKS", 2)
    assert_exact(*hard_cases(61)["lognormal"])


@pytest.mark.parametrize("corrected", [False, True])
def test_covariance_and_partial_correlation(corrected):
    x, y = 1e100 * X[:, 0], 1e-30 * Y
    exact = exact_distance_stats(x, y)
    square = cv.dcov(x, y, bias_corrected=corrected, squared=True, device="cuda")
    assert square == pytest.approx(float(exact.u_cov if corrected else exact.v_cov), rel=1e-12)
    given = X[:, 1:3] if corrected else X[:, 1]
    expected = cv.partial_dcor(x, y, given)
    assert cv.partial_dcor(x, y, given, device="cuda") == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("measure", ["dcor", "dcor_bc"])
def test_screen_with_analytic_pvalues(measure):
    table = np.column_stack([X[:, :2], X[:, 2] > 0.5, np.exp(4 * X[:, 3])])
    assert compare(cv.screen, table, Y, measure=measure).method == "analytic"


def test_flags_and_genotypes_get_the_pvalues_of_the_cpu():
    table = np.column_stack([X[:, 0] > 1, X[:, 1] > 0, X[:, 2].round().clip(-1, 1)])
    compare(cv.screen, table, np.abs(X[:, 0]) > 1)


@pytest.mark.parametrize("measure", ["dcor", "dcor_bc"])
def test_categories_against_numbers_and_categories(measure):
    frame = pd.DataFrame({"even": EVEN, "dominant": DOMINANT, "rare": DOMINANT[::-1], "y": Y})
    compare(cv.matrix, frame, measure=measure, pvalues=True)


@pytest.mark.parametrize("order", "CF")
def test_missing_cells_and_skipped_columns(order):
    target = with_value(Y, np.nan, 9)
    result = compare(cv.screen, np.asarray(GAPPY, order=order), target, method="analytic")
    assert result.skipped == {4: "is constant"} and result.pulled_in == {5: 1}
    unguarded = compare(cv.screen, np.asarray(GAPPY[:, 4:], order=order), Y, guard=False)
    assert unguarded.skipped == {0: "is constant", 1: "holds an infinity"}


def test_the_default_weighs_the_shapes_as_the_cpu_does():
    table = np.column_stack([X[:, 0], X[:, 0].round(), GAPPY[:, 1]])
    default = compare(cv.screen, table, Y, method="analytic")
    assert default.pvalues[0] < cv.screen(table, Y, measure="dcor_bc").pvalues[0] / 3
    assert compare(cv.screen, X[:, :2], Y, groups={"both": [0, 1]}).method == "analytic"


def test_all_pairs():
    compare(cv.matrix, GAPPY[:16, :3])
    compare(cv.matrix, X[:16, :2], X[:16, 2:5], measure="dcor")
    best = compare(cv.top_pairs, np.column_stack([X[:, :2], Y]), k=1)
    assert (best.left, best.right) == ([0], [2])


def test_groups_given_sparse_and_iterative():
    compare(cv.screen, X[:16, :3], Y[:16], groups={"both": [0, 1]}, pvalues=False)
    compare(cv.screen, X[:16, :3], Y[:16], given=X[:16, 3], on_host=True)
    compare(cv.screen, X[:, :2], Y, serial=True, on_host=True)
    compare(cv.screen, X[:, :2], Y, clusters=np.arange(32) % 8, on_host=True)
    compare(cv.screen, scipy.sparse.csr_array(X[:, :2] * (X[:, :2] > 0.5)), Y)
    options = {"iterative": True, "pvalues": False}
    assert compare(cv.screen, X[:8, :3], Y[:8], **options).top() == (
        cv.screen(X[:8, :3], Y[:8], **options).top()
    )


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        (X[:, 1], Y, {}),
        (X[:, 1], Y, {"serial": True, "method": "permutation"}),
        (X[:, 1], DOMINANT, {"strata": EVEN}),
        (EVEN, Y, {"measure": "dcor_bc"}),
        (X[:, 1:3], Y, {}),
        (Y, X[:, 1:3], {"measure": "dcor_bc"}),
    ],
)
def test_permutations_give_the_pvalue_of_the_cpu(x, y, options, monkeypatch):
    monkeypatch.setattr(
        "covaria.tasks.significance.resampling.BATCH_CELLS", 256
    )  # several seeds in a batch
    options = {name: one[:16] if name == "strata" else one for name, one in options.items()}
    ours, theirs = (
        cv.independence_test(x[:16], y[:16], n_resamples=12, device=device, **options)
        for device in ("cuda", "cpu")
    )
    assert (ours.method, ours.pvalue) == ("permutation", theirs.pvalue)


def test_permutations_in_a_screen():
    compare(cv.screen, GAPPY[:12, :2], Y[:12], n_resamples=9)


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.parametrize(
    ("x", "y", "exponent"),
    [
        (X[:21, :3], X[:21, 2:], 1),
        (1e9 + X[:21, :2], Y[:21], 1),
        (X[:21, :2], DOMINANT[:21], 1),
        (X[:21, 0], Y[:21], 0.5),
        (with_value(with_value(X[:21, :2], 1e12, 3), -1e9, 20), with_value(X[:21, 1:], 1e9, 3), 1),
        (with_value(np.zeros((21, 2)), 0.7, 7), X[:21], 1),
    ],
)
def test_vectors(x, y, exponent, corrected, monkeypatch):
    monkeypatch.setattr(streaming, "_STRIP_GROUPS", 2)
    options = {"bias_corrected": corrected, "squared": True, "exponent": exponent}
    expected = cv.dcor(x, y, **options)
    assert cv.dcor(x, y, **options, device="cuda") == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "options", [{}, {"bias_corrected": False, "normalised": False}, {"bandwidth": 1e4}]
)
def test_hsic_of_numbers_and_categories(options):
    table = pd.DataFrame({"x": X[:20, 0], "gappy": GAPPY[:20, 1], "kind": DOMINANT[:20]})
    measure = cv.measures.HSIC(**options)
    ours = cv.screen(table, Y[:20], measure=measure, method="analytic", device="cuda")
    theirs = cv.screen(table, Y[:20], measure=measure, method="analytic")
    # The CPU's low-rank factors stand for the matrix to 1e-13, which a wide kernel magnifies.
    slack = 1e-13 * measure.bandwidth**2 if measure.bandwidth else TOLERANCE
    np.testing.assert_allclose(ours.scores, theirs.scores, rtol=0, atol=slack)
    np.testing.assert_allclose(ours.pvalues, theirs.pvalues, rtol=100 * slack)


def test_hsic_of_vectors_and_its_permutations():
    ours, theirs = (
        cv.independence_test(X[:12, 1:4], X[:12, 4:], measure="hsic", n_resamples=9, device=device)
        for device in ("cuda", "cpu")
    )
    assert ours.statistic == pytest.approx(theirs.statistic, abs=TOLERANCE)
    assert (ours.method, ours.pvalue) == ("permutation", theirs.pvalue)


def test_arrays_on_the_gpu_stay_there(gpu, monkeypatch):
    sizes, download = [], gpu.download
    monkeypatch.setattr(gpu, "download", lambda array: sizes.append(array.size) or download(array))
    x, y = hard_cases(64)["float32 with an offset"]
    on_gpu = gpu.upload(x, np.float32), gpu.upload(y, np.float32)
    # The defaults look at the cells on the host.
    exact = {"measure": "dcor", "serial": False, "duplicates": "keep"}
    test = cv.independence_test(*on_gpu, **exact)
    assert test.pvalue == pytest.approx(cv.independence_test(x, y, **exact).pvalue, rel=1e-8)
    assert 0 < max(sizes) < len(x)


def test_a_table_on_the_gpu(gpu):
    table, options = gpu.upload(GAPPY), {"method": "analytic", "categorical": [4]}
    assert_same(cv.screen(table, 1, **options), cv.screen(GAPPY, 1, **options))
    assert_same(cv.screen(table, 1, device="cpu", **options), cv.screen(GAPPY, 1, **options))
    omitted = cv.dcor(GAPPY[:, :2], Y, nan_policy="omit")
    assert cv.dcor(table[:, :2], Y, nan_policy="omit") == pytest.approx(omitted, abs=1e-12)
    with pytest.raises(ValueError, match=r"x has a missing value \(NaN\) at row 1"):
        cv.dcor(table[:, 1], Y)
    with pytest.raises(ValueError, match="every row has a missing cell"):
        cv.dcor(gpu.upload(np.full(32, np.nan)), Y, nan_policy="omit")


def test_large_integers_on_the_gpu_keep_their_digits(gpu):
    x, y = hard_cases(16)["unix nanoseconds, 86 microseconds apart"]
    square = cv.dcor(gpu.upload(x, np.int64), y, squared=True)
    assert square == pytest.approx(exact_distance_stats(x, y).v_cor, abs=TOLERANCE)


@real_only
def test_pytorch_tensors():
    torch = pytest.importorskip("torch")
    for dtype in (torch.float64, torch.bfloat16):
        x = torch.tensor(X, dtype=dtype, device="cuda", requires_grad=True)
        assert_same(cv.screen(x, Y), cv.screen(x.detach().double().cpu().numpy(), Y))


@pytest.mark.parametrize("scanned", [False, True])
def test_a_host_table_streams_in_blocks(gpu, monkeypatch, tmp_path, scanned):
    monkeypatch.setattr(gpu, "free_bytes", lambda: 0)
    monkeypatch.setattr(feeder, "SCALE_CELLS", 32)
    copied, upload = [], gpu.upload_aside
    monkeypatch.setattr(gpu, "upload_aside", lambda a, at: copied.append(a) or upload(a, at))
    table = (10 * X[:16]).astype(np.int8)
    np.save(tmp_path / "x.npy", table)
    compare(cv.screen, cv.scan(tmp_path / "x.npy") if scanned else table, Y[:16], pvalues=False)
    assert [(one.shape, one.dtype) for one in copied] == [((16, 2), np.int8)] * 3


@simulated_only
def test_with_numpy_alone_in_the_place_of_cupy(monkeypatch):
    monkeypatch.undo()
    arrays.gpu.cache_clear()
    compare(cv.screen, X[:, :2], Y)


def test_refusals(gpu):
    for options, message in [
        ({"device": "cuda", "measure": "mic"}, 'mic has no GPU path; use device="cpu"'),
        ({"device": "gpu"}, 'device must be "cpu" or "cuda"'),
        ({"device": "cuda", "client": "tcp://127.0.0.1:1"}, "not both"),
    ]:
        with pytest.raises(ValueError, match=message):
            cv.screen(X, Y, **options)
    with pytest.raises(ValueError, match="xi has no GPU path"):
        cv.dependence(gpu.upload(Y), Y, measure="xi")


@simulated_only
def test_another_gpu_and_a_full_one_are_explained(gpu, monkeypatch):
    elsewhere = gpu.upload(Y)
    elsewhere.device = type("Device", (), {"id": 1})
    with pytest.raises(ValueError, match=r"x lies on GPU 1.*cupy.cuda.Device\(1\)"):
        cv.dcor(elsewhere, Y)

    for error in (strict_cupy.OutOfMemoryError, MemoryError):
        monkeypatch.setattr(gpu.xp, "argsort", Mock(side_effect=error("allocating 8 GB")))
        with pytest.raises(ValueError, match=r"too little memory.*8 GB"):
            cv.dcor(Y, Y, device="cuda")
    monkeypatch.setattr(gpu.xp, "argsort", lambda *_, **__: np.empty(1 << 58))
    with pytest.raises(cv.InputError, match="not enough memory for this task"):  # on the host
        cv.dcor(Y, Y, device="cuda")


@real_only
def test_too_little_memory_never_gives_a_wrong_answer(gpu):
    """The limits rise in steps, so that some fall inside a sort."""
    x, noise = np.random.default_rng(0).normal(size=(2, 1_000_000))
    expected, pool, answers = cv.dcor(x, x + noise), gpu.xp.get_default_memory_pool(), []
    try:
        for megabytes in range(4, 200, 4):
            pool.free_all_blocks()
            pool.set_limit(size=pool.used_bytes() + (megabytes << 20))
            try:
                answers.append(cv.dcor(x, x + noise, device="cuda"))
            except cv.InputError as error:
                assert "too little memory" in str(error)
    finally:
        pool.set_limit(size=0)
    assert 0 < len(answers) < 40
    np.testing.assert_allclose(answers, expected, rtol=1e-12)


def test_the_work_of_one_launch_is_bounded(monkeypatch):
    launches, launch = [], streaming.kernels.add_strip.launch

    def spy(threads, *arguments):
        launches.append(threads * (arguments[-2] - arguments[-3]) * streaming.GROUP)
        launch(threads, *arguments)

    monkeypatch.setattr(streaming.kernels.add_strip, "launch", spy)
    monkeypatch.setattr(streaming, "_LAUNCH_WORK", 600 * (streaming._KERNEL_WORK + 6))
    compare(cv.screen, X[:24, :3], Y[:24], measure="hsic", pvalues=False)
    assert max(launches) <= 600 < sum(launches)


@simulated_only
def test_the_script_for_a_real_gpu_runs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    script = importlib.import_module("benchmarks.gpu")
    monkeypatch.setattr(
        script, "race", lambda *tasks, **_: ([1] * len(tasks), [t() for t in tasks])
    )
    sizes = {"table": (4, 2), "pair": 4, "vectors": 4, "short": 2, "resamples": 3}
    assert len([figure.row() for figure in script.figures(sizes)]) == 8


def without_the_simulator(program):
    options = {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    options["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, env=os.environ | options, text=True)


def test_what_is_missing_or_unfit_is_named():
    lines = without_the_simulator("""
import sys, types, numpy, covaria as cv
def no_driver():
    raise RuntimeError("cudaErrorInsufficientDriver")
cupy = types.SimpleNamespace(getDeviceCount=no_driver)
cupy.cuda = cupy.runtime = cupy
cases = [(None, "", "2.4.6"), (cupy, "14.1.0", "2.4.6"), (cupy, "14.0.1", "2.4.6")]
cases += [(cupy, "14.10.0", "2.5.0rc1")]
for sys.modules["cupy"], cupy.__version__, numpy.__version__ in cases:
    sys.modules["cupyx"] = cupy
    try:
        cv.dcor([1, 2, 3], [1, 2, 4], device="cuda")
    except cv.InputError as error:
        print(error)
""").splitlines()
    assert 'needs CuPy: pip install "covaria[cuda13]"' in lines[0]
    assert "no usable NVIDIA GPU (cudaErrorInsufficientDriver)" in lines[1]
    assert "needs CuPy 14.1 or later" in lines[2]
    assert 'NumPy 2.5.0rc1: pip install "numpy<2.5"' in lines[3]


def test_every_kernel_compiles_to_ptx_in_double_precision():
    """The simulator checks no types. The compiler needs no GPU."""
    lines = without_the_simulator("""
import importlib, pkgutil, covaria.kernels.cuda as package
from unittest.mock import Mock, patch
from covaria.kernels.cuda.compiler import cuda, kernel
# A subroutine is compiled for the current device.
device = Mock(compute_capability=(9, 0))
patch("numba.cuda.dispatcher.get_current_device", lambda: device).start()
kernels = {
    one
    for module in pkgutil.iter_modules(package.__path__, package.__name__ + ".")
    for one in vars(importlib.import_module(module.name)).values()
    if isinstance(one, kernel)
}
for one in kernels:
    ptx, _ = cuda.compile_ptx(one.function, one.signature, cc=(9, 0))
    single = any(f"{operation}.f32" in ptx for operation in ("add", "sub", "mul", "st.global"))
    print(one.function.__name__, ".entry" in ptx and not single)
""").splitlines()
    assert len(lines) >= 12
    assert [line for line in lines if not line.endswith("True")] == []


def test_the_stand_in_offers_nothing_that_cupy_lacks():
    cupy = pytest.importorskip("cupy", reason="needs CuPy, but no GPU")
    cupyx = pytest.importorskip("cupyx")
    for ours, theirs in [
        (strict_cupy.cupy, cupy),
        (strict_cupy.cupy.cuda, cupy.cuda),
        (strict_cupy.cupy.cuda.memory, cupy.cuda.memory),
        (strict_cupy.cupy.get_default_memory_pool(), cupy.get_default_memory_pool()),
        (strict_cupy.ndarray, cupy.ndarray),
        (strict_cupy.cupyx, cupyx),
    ]:
        assert [name for name in vars(ours) if name[0] != "_" and not hasattr(theirs, name)] == []
