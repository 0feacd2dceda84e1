"""Rearrangements of rows under which independent variables stay as likely as they were."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TypeAlias

import numpy as np

from covaria.basics import BoolArray, FloatArray, InputError, IntArray
from covaria.data.variables import Variables
from covaria.kernels.cpu.shuffle import shuffle_runs

Rng: TypeAlias = int | np.random.Generator | None

_TIE_TOLERANCE = 1e-10
_ROUNDED_ZERO = 1e-14


def seed_of(rng: Rng) -> int:
    """One integer from which every random stream of a task derives. None asks for a fresh one."""
    if rng is None or isinstance(rng, np.random.Generator):
        return int(np.random.default_rng(rng).integers(2**63))
    if not isinstance(rng, Integral) or rng < 0:
        raise InputError(f"rng must be a seed of 0 or more, a NumPy Generator or None, not {rng!r}")
    return int(rng)


def reaches(resampled: FloatArray, observed: FloatArray) -> BoolArray:
    """`resampled >= observed`, row by row, where a tie that rounding has broken is still a tie.

    Rounding is judged against the row's largest score, as measures differ in scale. Signed squares
    are compared, since a root magnifies rounding near zero.
    """
    squares, bar = resampled * np.abs(resampled), observed * np.abs(observed)
    largest = np.where(np.isfinite(squares), np.abs(squares), 0.0).max(axis=-1, keepdims=True)
    return squares >= bar - _TIE_TOLERANCE * (np.abs(bar) + largest) - _ROUNDED_ZERO**2


@dataclass(frozen=True)
class Scheme:
    """Shuffles, or for series circular shifts, of all n rows or within each stratum."""

    n: int
    seed: int
    serial: bool = False
    strata: IntArray | None = None
    """A code for each row."""

    @property
    def name(self) -> str:
        name = "circular shifts" if self.serial else "permutations"
        return name if self.strata is None else f"{name} within strata"

    @property
    def is_plain(self) -> bool:
        """Whether any order of the rows is allowed, as analytic p-values assume."""
        return not self.serial and self.strata is None

    def on_rows(self, rows: IntArray) -> "Scheme":
        return replace(self, n=len(rows), strata=None if self.strata is None else self.strata[rows])

    def available(self, wanted: int) -> int:
        """How many resamples there are, of those wanted: a series has only n - 1 shifts."""
        return min(wanted, self.n - 1) if self.serial and self.strata is None else wanted

    def arrange(self, variables: Variables) -> Variables:
        """The variables in the layout that `permutations` acts on: stratum after stratum.

        Shuffling forgets the order within a stratum, so each variable is sorted there. That makes
        the p-value the same in any row order.
        """
        strata = np.zeros(self.n) if self.strata is None else self.strata
        if self.serial:
            return variables.take_rows(np.argsort(strata, kind="stable"))
        if self.strata is None and variables.values.ndim == 2:
            return Variables(variables.kind, np.sort(variables.values))
        ordered = [
            one[np.lexsort((*one.reshape(self.n, -1).T, strata))] for one in variables.values
        ]
        return Variables(variables.kind, np.array(ordered))

    def permutations(self, start: int, stop: int) -> IntArray:
        """Resamples `start` to `stop`, as the place that each row moves to. Seeded by `start`."""
        sizes = np.array([self.n]) if self.strata is None else np.bincount(self.strata)
        sizes = sizes[sizes > 0]
        bounds = np.concatenate([[0], np.cumsum(sizes)])
        rng = np.random.default_rng([self.seed, start])
        if not self.serial:
            return shuffle_runs(rng.random((stop - start, self.n)), bounds)
        if self.strata is None:
            shifts = 1 + np.random.default_rng(self.seed).permutation(self.n - 1)[start:stop, None]
        else:
            shifts = rng.integers(0, sizes, (stop - start, len(sizes))).repeat(sizes, axis=1)
        first = bounds[:-1].repeat(sizes)
        return first + (np.arange(self.n) - first + shifts) % sizes.repeat(sizes)
