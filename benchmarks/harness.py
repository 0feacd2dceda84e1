"""What the suites share: interleaved timing, peak memory and the rows that they print."""

import os
import platform
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np


@dataclass
class Figure:
    label: str
    value: float
    unit: str = "x"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    def row(self):
        aim, self.value = "", float(self.value)
        if self.at_least is not None:
            aim = f"at least {self.at_least:g}" + " (**missed**)" * (self.value < self.at_least)
        if self.at_most is not None:
            aim = f"at most {self.at_most:g}" + " (**missed**)" * (self.value > self.at_most)
        value = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        return f"| {self.label} | {value} {self.unit} | {aim} | {self.detail} |"


def race(*contenders, rounds=5):
    """Each function's median wall-clock seconds and its answer. They run in turn, once warm."""
    answers = [contender() for contender in contenders]
    times = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, record in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            record.append(time.perf_counter() - start)
    return [statistics.median(record) for record in times], answers


def speedup(label, ours, peer, *, agree, at_least=None, rounds=5, peer_share=1.0):
    """How many times as fast `ours` is. `agree(our_answer, peer_answer)` must hold.

    If the peer is timed on a sample of the work, `peer_share` is that sample's share.
    """
    (our_time, peer_time), answers = race(ours, peer, rounds=rounds)
    if not agree(*answers):
        raise AssertionError(f"{label}: the answers differ: {answers}")
    peer_time /= peer_share
    detail = f"{duration(our_time)} against {duration(peer_time)}"
    return Figure(label, peer_time / our_time, at_least=at_least, detail=detail)


def duration(seconds):
    for unit, size in [("s", 1), ("ms", 1e-3)]:
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def python(code, **environment):
    """What a fresh interpreter prints when it runs this code."""
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def peak_megabytes(code):
    """The peak resident memory of a fresh interpreter that runs this code (Linux)."""
    status = python(f"{code}\nprint(open('/proc/self/status').read())")
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def describe_machine():
    from llvmlite.binding import get_host_cpu_name

    cpuinfo = Path("/proc/cpuinfo")
    wide = cpuinfo.exists() and "avx512f" in cpuinfo.read_text()
    return (
        f"Measured on {os.cpu_count()} virtual or real cores ({platform.machine()}, "
        f"{get_host_cpu_name()}{', AVX-512' * wide}), with Python {platform.python_version()}, "
        f"NumPy {version('numpy')} and Numba {version('numba')}."
    )


def false_positives(label, pvalues, most):
    """The worst rate over its limit, after allowing two standard errors of the simulation.

    `pvalues` has an array for each draw. `most` maps a level to its limit, in times nominal. Tests
    of one draw share their target, so the error is that between draws if that is the larger.
    """
    pvalues = [one[~np.isnan(one)] for one in pvalues]
    tests, worst, details = sum(map(len, pvalues)), 0.0, []
    for level, limit in most.items():
        rates = np.array([(one <= level).mean() for one in pvalues if len(one)]) / level
        error = max(rates.std() / len(rates) ** 0.5, (limit / level / tests) ** 0.5)
        worst = max(worst, rates.mean() / (limit + 2 * error))
        details.append(f"{rates.mean():.2f} at {level:g}")
    return Figure(
        label, worst, "of the limit", at_most=1, detail=f"{', '.join(details)}; {tests:,} tests"
    )


def cost(label, ours, plain, at_most, rounds=5):
    """How many times as long `ours` takes."""
    (our_time, plain_time), _ = race(ours, plain, rounds=rounds)
    detail = f"{duration(our_time)} against {duration(plain_time)}"
    return Figure(label, our_time / plain_time, at_most=at_most, detail=detail)
