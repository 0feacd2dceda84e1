"""Compilation: once for any input, and with nowhere to keep the result."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher
from packaging.requirements import Requirement

import covaria as cv
from covaria.cli import ahead
from covaria.executors.threads import running
from covaria.kernels.cpu import cells


def test_the_requirements_allow_for_intel_macs_and_old_processors():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    required = list(map(Requirement, project["dependencies"]))

    def takes_numba(version, machine):
        mac = {"sys_platform": "darwin", "platform_machine": machine}
        apply = (one for one in required if not one.marker or one.marker.evaluate(mac))
        return all(version in one.specifier for one in apply if one.name == "numba")

    assert takes_numba("0.62.1", "x86_64") and not takes_numba("0.63", "x86_64")
    assert takes_numba("0.63", "arm64")
    assert "clevercsv" not in {one.name for one in required}  # It lacks wheels for new Pythons.
    assert Requirement(*project["optional-dependencies"]["old-cpu"]).extras == {"rtcompat"}


def test_no_input_compiles_a_kernel_again():
    rng = np.random.default_rng(0)
    for n in (5, 40, 1500, 140_000):
        base = rng.integers(0, 100, (n, 3))
        for table in (base.astype("f4"), base.astype(float), np.asfortranarray(base), base % 3):
            for writeable in (True, False):
                table.setflags(write=writeable)
                cv.dcor(table[:, 0], table[::-1, 1])
                cv.screen(table, base[:, 0] + np.arange(n))
    cv.markers(base[:500], base[:500, 0] % 3)
    for chore in ahead.CHORES:
        chore()
    compiled = {
        f"{name}.{function.__name__}": len(function.signatures)
        for name, module in list(sys.modules.items())
        if name.startswith(("covaria.kernels.cpu", "covaria.kernels.centring"))
        for function in vars(module).values()
        if isinstance(function, Dispatcher) and function.targetoptions.get("nogil")
    }
    assert sum(compiled.values()) > 5
    assert compiled.pop("covaria.kernels.cpu.cells._transpose") <= 4  # one for each usual dtype
    assert compiled.pop("covaria.kernels.cpu.shapes.weigh_blocks") == 2  # with classes, and without
    assert compiled.pop("covaria.kernels.cpu.rank_scores.put_in_order") <= 2  # values, and rows
    assert [name for name, count in compiled.items() if count > 1] == []


def test_with_no_writable_cache_on_a_plain_cpu_and_with_bounds_checked():
    """Numba finds a folder writable by making a temporary file there, which root always can."""
    program = """
import tempfile
def refuse(*arguments, **options):
    raise PermissionError
tempfile.TemporaryFile = refuse

import numpy as np, covaria as cv
from covaria.kernels.cpu.folding import fold
assert fold.stats.cache_path is None
for n in (2, 33, 1500, 140_001):
    x = np.sin(np.arange(n) ** 2.0)
    print(cv.dcor(x, np.abs(x)), cv.dcor(x > 0.5, x))
"""
    options = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}
    options["PYTHONPATH"] = os.pathsep.join(sys.path)
    printed = subprocess.check_output([sys.executable, "-c", program], env=os.environ | options)
    samples = [np.sin(np.arange(n) ** 2.0) for n in (2, 33, 1500, 140_001)]
    expected = [value for x in samples for value in (cv.dcor(x, np.abs(x)), cv.dcor(x > 0.5, x))]
    np.testing.assert_allclose(np.array(printed.split(), float), expected, rtol=1e-12)


@pytest.mark.parametrize(("n_jobs", "helpers"), [(1, 0), (3, 2), (64, 4)])
def test_a_first_run_shares_the_compiling_among_the_allowed_cores(n_jobs, helpers, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", start := Mock())
    with running(n_jobs):
        for kernel in (cells._find_validity_flags, cells.count_changes):
            ahead.CompileAhead().on_start(Mock(data={"dispatcher": kernel}))
    shares = [call.args[0][-2:] for call in start.call_args_list]
    assert shares == [[str(index), str(helpers)] for index in range(helpers)]
    monkeypatch.undo()
    for call in start.call_args_list[3:]:
        subprocess.run(call.args[0], check=True)
