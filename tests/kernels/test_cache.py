"""The cache of compiled kernels, on a small package that has Covaria's compiler and one kernel."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import covaria
from covaria.kernels import cache

SOURCE = Path(covaria.__file__).parent
MODULES = {
    "basics.py": "STEP = 1\n",
    "unrelated.py": "",
    "kernels/callee.py": """
from covaria.basics import STEP
from covaria.kernels.cpu.compiler import subroutine

@subroutine
def stepped(x):
    return x + STEP
""",
    "kernels/caller.py": """
from covaria.kernels import callee
from covaria.kernels.cpu.compiler import kernel

@kernel
def doubled(x):
    return 2 * callee.stepped(x)
""",
}
NO_ROOM_FOR_CODE = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
"""


@pytest.fixture
def package(tmp_path):
    root = tmp_path / "covaria"
    (root / "kernels/cpu").mkdir(parents=True)
    for folder in (".", "kernels", "kernels/cpu"):
        (root / folder / "__init__.py").touch()
    for name in ("kernels/cache.py", "kernels/cpu/compiler.py"):
        shutil.copy(SOURCE / name, root / name)
    for name, text in MODULES.items():
        (root / name).write_text(text)
    return root


def run(package, after_import="", before_import="", **variables):
    """The kernel's value at 10, and whether it came from the disk."""
    program = f"{before_import}\nfrom covaria.kernels.caller import doubled\n{after_import}\n"
    program += "print(doubled(10), len(doubled.stats.cache_hits))"
    variables = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": ""} | variables
    printed = subprocess.check_output([sys.executable, "-B", "-c", program], env=variables)
    return tuple(map(int, printed.split()))


def builds(package):
    return sorted(package.rglob("*.nbc"))


def test_an_upgrade_never_runs_old_code(package):
    upgrade = f"open({str(package / 'basics.py')!r}, 'w').write('STEP = 2')"
    assert run(package, after_import=upgrade) == (22, 0)
    assert run(package) == (24, 0)
    (package / "unrelated.py").write_text("STEP = 3")
    assert run(package) == (24, 1)
    assert len(builds(package)) == 1


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_or_a_damaged_file_costs_only_time(package):
    assert run(package) == (22, 0)
    (package / "basics.py").write_text("STEP = 2")
    assert run(package, NO_ROOM_FOR_CODE) == (24, 0)
    assert run(package) == (24, 0)
    for file in package.rglob("*.nb[ic]"):
        file.write_bytes(file.read_bytes()[:20])
    assert run(package) == (24, 0)
    assert run(package) == (24, 1)


@pytest.mark.parametrize(
    "change",
    ["del caching.FunctionCache", "del caching.IndexDataCacheFile.load, caching.Cache._index_key"],
)
def test_a_numba_without_its_private_names_costs_only_the_cache(package, change):
    loaded = "from numba.core import caching, ccallback"  # Numba itself imports the names.
    assert run(package, before_import=f"{loaded}; {change}") == (22, 0)


def test_two_kinds_of_cpu_never_write_the_same_file(package):
    """Each starts from an empty index, as when both start at once."""
    run(package)
    native = {file: file.read_bytes() for file in builds(package)}
    for index in package.rglob("*.nbi"):
        index.unlink()
    assert run(package, NUMBA_CPU_NAME="generic") == (22, 0)
    assert len(builds(package)) == 2
    assert all(file.read_bytes() == content for file, content in native.items())


def test_the_imports_found_are_those_that_python_parses():
    files = {
        ".".join(file.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): file
        for file in SOURCE.rglob("*.py")
    }
    for module, file in files.items():
        named = set()
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                named |= {node.module, *(f"{node.module}.{one.name}" for one in node.names)}
            elif isinstance(node, ast.Import):
                named |= {one.name for one in node.names}
        assert named & files.keys() <= set(cache._read(module)[1]), module
