"""Covaria heeds the limits of its process, and leaves the process's settings as they were."""

import os
import platform
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import proclimits
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import covaria as cv
from covaria.data.memory import available_bytes
from covaria.executors import blas, threads
from covaria.executors.threads import parallel_map, running, thread_count
from covaria.kernels import scratch


def blas_threads():
    return {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"}


def overlap(observe):
    """What two callers observe inside and after their calls, when the first in is the first out."""
    entered, second_entered, left = (threading.Event() for _ in range(3))

    def call(wait_for, tell, leave_after):
        assert wait_for is None or wait_for.wait(60)
        with running(2):
            inside = parallel_map(lambda _: observe(), range(8))
            tell.set()
            assert leave_after.wait(60)
            inside.append(observe())
        left.set()
        return inside, observe()

    with ThreadPoolExecutor(2) as callers:
        calls = [(None, entered, second_entered), (entered, second_entered, left)]
        return [done.result() for done in [callers.submit(call, *one) for one in calls]]


@pytest.mark.skipif(not blas_threads(), reason="needs a BLAS that threadpoolctl knows")
def test_overlapping_calls_restore_blas():
    blas._libraries.cache_clear()  # SciPy may have brought its own since
    with threadpool_limits(3):
        for inside, _ in overlap(blas_threads):
            assert inside == [{1}] * 9
        assert blas_threads() == {3}


def test_a_limit_for_each_thread_is_set_and_restored_in_each(monkeypatch):
    class Mkl(threading.local):
        internal_api, num_threads = "mkl", 4

        def set_num_threads(self, count):
            self.num_threads = count

    mkl = Mkl()
    monkeypatch.setattr(blas, "_libraries", lambda per_thread: [mkl] * per_thread)
    assert overlap(lambda: mkl.num_threads) == [([1] * 9, 4)] * 2


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="looks into glibc")
def test_the_allocator_is_left_alone():
    """glibc maps a large array on its own until its threshold is raised."""
    program = """
import ctypes, numba, numpy as np
libc = ctypes.CDLL(None)
class Info(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_int * 10)]
libc.mallinfo.restype = Info
import covaria
before = libc.mallinfo().counts[3]
array = np.empty(20 << 20, np.uint8)
print(libc.mallinfo().counts[3] - before)
"""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert int(subprocess.check_output([sys.executable, "-c", program], env=variables)) == 1


def test_a_dask_worker_keeps_its_allocator(monkeypatch):
    cluster = pytest.importorskip("covaria.executors.cluster")
    with threads.working():  # threadpoolctl looks for libraries once
        monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
        monkeypatch.setattr("ctypes.CDLL", lambda *_, **__: pytest.fail("the C library was opened"))
    job = SimpleNamespace(shared=SimpleNamespace(run=lambda bundle, pieces: bundle))
    assert cluster._work(job, cluster._Payload(cluster._pickled(cluster._Order([7])))) == [7]


def test_a_task_keeps_no_scratch_once_it_ends():
    X = np.random.default_rng(0).normal(size=(2000, 300))
    cv.select_inputs(X[:, :12], X[:, 0] * X[:, 1])
    cv.estimate_noise(X[:, :2], X[:, 2])
    cv.screen(X, 0, iterative=3)
    assert scratch.buffers.get() is None


def test_scratch_is_lent_again_only_when_no_view_is_left():
    with threads.working():
        first = scratch.empty((100, 100))
        address, view = first.ctypes.data, first[3:].T[1]
        del first
        assert not np.shares_memory(second := scratch.empty((100, 100)), view)
        del view
        assert scratch.empty((99, 100)).ctypes.data == address != second.ctypes.data
    assert scratch.buffers.get() is None


V1 = {
    "mounts": "1 0 0:1 / {0}/memory rw - cgroup cgroup rw,memory\n"
    "2 0 0:2 / {0}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n",
    "groups": "4:memory:/job/step\n3:cpu,cpuacct:/job/step\n",
    **{
        f"{controller}/{level}/{name}": value
        for level, memory, quota in [("job", 1 << 32, 250_000), ("job/step", 2**63 - 4096, -1)]
        for controller, name, value in [
            ("memory", "memory.limit_in_bytes", memory),
            ("memory", "memory.usage_in_bytes", 1 << 31),
            ("memory", "memory.stat", "total_inactive_file 0"),
            ("cpu", "cpu.cfs_quota_us", quota),
            ("cpu", "cpu.cfs_period_us", 100_000),
        ]
    },
}
V2 = {
    "mounts": "1 0 0:1 / {0} rw - cgroup2 cgroup2 rw\n",
    "groups": "0::/job/step\n",
    "cgroup.controllers": "cpu memory",
    **{
        f"{level}/{name}": value
        for level, memory, quota in [("job", 1 << 32, 250_000), ("job/step", "max", "max")]
        for name, value in [
            ("memory.max", memory),
            ("memory.current", 1 << 31),
            ("memory.stat", "inactive_file 0"),
            ("cpu.max", f"{quota} 100000"),
        ]
    },
}


@pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")
@pytest.mark.parametrize("files", [V1, V2], ids=["v1", "v2"])
def test_the_limits_of_a_group_above_the_process(files, tmp_path, monkeypatch, request):
    """A job of 4 GiB and two and a half cores, on a machine with far more."""
    machine = {"meminfo": "MemTotal: 99999999 kB", "online": "0-63"}
    for name, text in (files | machine).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(str(text).format(tmp_path))
    for constant, name in [
        ("_PROC_SELF_MOUNTINFO", "mounts"),
        ("_PROC_SELF_CGROUP", "groups"),
        ("_PROC_MEMINFO", "meminfo"),
        ("_SYS_CPU_ONLINE", "online"),
    ]:
        monkeypatch.setattr(f"proclimits._cgroup.{constant}", tmp_path / name)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1 << 36))
    for forget in (proclimits.clear_cache, threads._quota.cache_clear):
        forget()
        request.addfinalizer(forget)
    assert 1 << 31 <= available_bytes() < 1 << 32
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, 8)] == [3, 3, 2, 8]
