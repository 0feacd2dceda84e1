"""The first figures of `screening`, with the kernels compiled for Haswell (AVX2, no AVX-512) on the
same machine. It needs an x86-64 CPU."""

import ast
import platform

from benchmarks.harness import Figure, python

FEATURES = "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt,+lzcnt,+sse4.2,-avx512f"


def run():
    if platform.machine() != "x86_64":
        return
    code = "from benchmarks.suites.screening import headline; print([vars(f) for f in headline()])"
    for fields in ast.literal_eval(
        python(code, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES=FEATURES)
    ):
        yield Figure(**fields | {"at_least": None})
