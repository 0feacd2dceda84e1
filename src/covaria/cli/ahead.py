"""On a first run, other processes compile the kernels that this one will need later.

Numba compiles under one lock, so threads would not help. The processes meet only in the cache of
kernels, and if one fails, the command compiles its share. A library must not start processes, so
only the command does this.
"""

import atexit
import gc
import subprocess
import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numba.core import event

from covaria.data.variables import Kind, Variables
from covaria.executors.threads import threads_at_hand
from covaria.inference.directions import Trends, class_sums
from covaria.inference.explained import explained_shares, in_order, outputs_of
from covaria.inference.features import TREND, Features
from covaria.inference.shapes import Binned, shape_evidence, with_shapes
from covaria.measures.distance.correlation import DefaultMeasure
from covaria.measures.distance.scalars import Scalars
from covaria.measures.protocol import Pairs

_FIRST_KERNEL = "_find_validity_flags"
"""Every task needs this one, so it compiles only if the cache is empty."""
_HELPER = f"import sys, {__name__} as ahead; ahead.do_share(*sys.argv[1:])"


class CompileAhead(event.Listener):  # type: ignore[misc]
    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].__name__ != _FIRST_KERNEL:
            return
        count = min(threads_at_hand() - 1, len(CHORES))
        for index in range(count):
            words = [sys.executable, "-P", "-c", _HELPER, str(index), str(count)]
            unseen = subprocess.DEVNULL
            with suppress(OSError):
                helper = subprocess.Popen(words, stdin=unseen, stdout=unseen, stderr=unseen)
                atexit.register(helper.wait)
                atexit.register(helper.kill)

    def on_end(self, _: Any) -> None:
        pass


# The column comes sorted, since the command compiles the sort itself.
_X, _ORDER = Variables(Kind.NUMBER, np.arange(400.0)[None]), np.arange(400, dtype=np.uint32)[None]
_FIRST = np.zeros(1, np.int64)


def _shapes() -> None:
    binned = Binned.of(_X, _ORDER)
    with_shapes(np.zeros(1), shape_evidence(binned, binned, _FIRST, _FIRST))


def _descriptions() -> None:
    rising = in_order(_X, _FIRST, _ORDER)
    Trends.of(Features(_X.values[None], np.array([TREND]))).along(rising)
    explained_shares(rising, Kind.NUMBER, outputs_of(_X))
    class_sums(_X, _ORDER[0] % 2 * 1.0)


def _folded() -> Scalars:
    return Scalars.of_sorted(_X.values.copy(), _ORDER, _FIRST + _X.n, 0.0)


def _pvalues() -> None:
    DefaultMeasure().log_pvalues(_folded(), _folded(), Pairs(1), np.zeros(1))


def _scores() -> None:
    DefaultMeasure().score(_folded(), _folded(), Pairs(1))


CHORES = _shapes, _descriptions, _pvalues, _scores
"""The first ones compile for longest, and a screen needs them last."""


def do_share(index: str, count: str) -> None:
    gc.disable()  # Compiling makes many objects, and the process ends soon.
    for chore in CHORES[int(index) :: int(count)]:
        chore()
