"""Null models: what the rows would look like if there were no dependence."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from covaria.basics import IntArray
from covaria.data.variables import Variables
from covaria.inference.resampling import circular_shifts, shuffles, uniforms
from covaria.tasks.batches import Batch, Scores
from covaria.tasks.rows import Rows


@dataclass(frozen=True)
class Null:
    """The rows are exchangeable: any order of y was as likely. Every other null overrides this."""

    rows: Rows

    is_exchangeable: ClassVar[bool] = True
    """Whether a measure's own analytic p-values hold."""
    is_analytic: ClassVar[bool] = False
    """Whether `test` gives p-values of its own."""

    @property
    def resamples(self) -> str:
        """What its resamples are called."""
        return "permutations"

    def on_rows(self, rows: IntArray) -> Self:
        return replace(self, rows=self.rows.take(rows))

    def test(self, xs: Batch, ys: Batch, scores: Scores) -> None:
        """Write its own p-values into the scores of these two batches, for the pairs it chooses."""

    def available(self, wanted: int) -> int:
        """How many resamples there are, of those wanted."""
        return wanted

    def arrange(self, variables: Variables) -> Variables:
        """The variables in the order that `permutations` acts on.

        Shuffling forgets the order, so each is sorted: the p-value is the same in any row order.
        """
        if self.rows.strata is None and variables.values.ndim == 2:
            return Variables(variables.kind, np.sort(variables.values))
        n, strata = self.rows.n, self._strata()
        ordered = [one[np.lexsort((*one.reshape(n, -1).T, strata))] for one in variables.values]
        return Variables(variables.kind, np.array(ordered))

    def permutations(self, seed: int, resamples: range) -> IntArray:
        """For each of these resamples, the place that each row moves to."""
        return shuffles(uniforms(seed, resamples, self.rows.n), self._sizes())

    def _strata(self) -> Any:
        return np.zeros(self.rows.n, np.int64) if self.rows.strata is None else self.rows.strata

    def _sizes(self) -> IntArray:
        sizes = np.bincount(self._strata())
        return sizes[sizes > 0]


class WithinStrata(Null):
    """Rows are exchangeable within each stratum."""

    is_exchangeable = False

    @property
    def resamples(self) -> str:
        return "permutations within strata"


class Serial(Null):
    """The rows, or those of each stratum, are a stationary series. Shifts keep its memory."""

    is_exchangeable = False

    @property
    def resamples(self) -> str:
        return "circular shifts" + " within strata" * (self.rows.strata is not None)

    def available(self, wanted: int) -> int:
        return min(wanted, self.rows.n - 1) if self.rows.strata is None else wanted

    def arrange(self, variables: Variables) -> Variables:
        return variables.take_rows(np.argsort(self._strata(), kind="stable"))

    def permutations(self, seed: int, resamples: range) -> IntArray:
        sizes = self._sizes()
        if self.rows.strata is None:
            shifts = 1 + np.random.default_rng(seed).permutation(self.rows.n - 1)[resamples, None]
        else:
            shifts = (uniforms(seed, resamples, len(sizes)) * sizes).astype(np.int64)
        return circular_shifts(shifts, sizes)
