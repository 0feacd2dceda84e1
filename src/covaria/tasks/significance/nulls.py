"""What every null model provides, and the plainest one: the rows are exchangeable."""

from dataclasses import dataclass, replace
from math import factorial, prod
from typing import Any, Self

import numpy as np

from covaria.basics import IntArray
from covaria.data.variables import Kind, Variables
from covaria.inference.features import Features, by_size
from covaria.inference.resampling import every_choice, shuffles, uniforms
from covaria.measures.protocol import Measure
from covaria.tasks.batches import Batch, Scores
from covaria.tasks.rows import Rows

_MOST_LISTED = 12
"""A longer run of rows has more orders than any test would try."""


@dataclass(frozen=True)
class Null:
    """Any order of y was as likely. Every other null overrides what differs from that."""

    rows: Rows

    @property
    def is_exchangeable(self) -> bool:
        """Whether a measure's own analytic p-values hold, for the pairs that `test` passes over."""
        return True

    @property
    def is_analytic(self) -> bool:
        """Whether `test` gives p-values of its own."""
        return False

    @property
    def gives_scores(self) -> bool:
        """Whether `test` gives the scores too, in place of the measure."""
        return False

    @property
    def takes_sparse(self) -> bool:
        """Whether the columns that `test` gets may be `SparseVariables`."""
        return True

    @property
    def holds_fixed(self) -> bool:
        """Whether it tests what is left of the variables after something is taken out."""
        rows = self.rows
        return bool(rows.covariates) or rows.strata is not None or rows.events is not None

    @property
    def resamples(self) -> str | None:
        """What its resamples are called; None if there are none."""
        return "permutations"

    @property
    def plain(self) -> "Null":
        """The same null, if the rows were independent."""
        return self

    def on_rows(self, rows: IntArray) -> Self:
        return replace(self, rows=self.rows.take(rows))

    def for_target(self, target: Variables) -> Self:
        """Narrow it to one of the targets that it was chosen for."""
        return self

    def features(self, batch: Batch) -> Features:
        """Find the features of these columns, less whatever this null holds fixed."""
        return batch.features

    def test(self, xs: Batch, ys: Batch, scores: Scores) -> None:
        """Write its own p-values into the scores of these two batches, for the pairs it chooses."""

    def movable(self, n: IntArray) -> IntArray:
        """Count how many of so many rows a resample can move."""
        return n

    def available(self, wanted: int) -> int:
        """How many resamples there are, of those wanted."""
        return wanted

    def orders(self) -> float:
        """Count the orders that `listed` has. Rows that depend on each other have no such list."""
        sizes = run_sizes(self.rows.strata, self.rows.n)
        if self is not self.plain or sizes.max() > _MOST_LISTED:
            return np.inf
        return prod(float(factorial(size)) for size in sizes.tolist())

    def listed(self, orders: range) -> IntArray:
        """List some of all the orders that `resample` draws from."""
        sizes = run_sizes(self.rows.strata, self.rows.n)
        return shuffles(every_choice(orders, sizes), sizes)

    def arrange(self, xs: Variables, y: Variables) -> tuple[Variables, Variables]:
        """The variables as `resample` takes them.

        Shuffling forgets the order, so each is sorted: the p-value is the same in any row order.
        """
        return sorted_within(xs, None), sorted_within(y, None)

    def compared(self, variables: Variables) -> Variables:
        """What the measure scores in a permutation test. `variables` itself, if nothing changes."""
        return variables

    def resample(
        self, measure: Measure[Any], y: Variables, prepared: Any, seed: int, resamples: range
    ) -> Any:
        """These resamples of y, prepared for the measure."""
        sizes = run_sizes(self.rows.strata, self.rows.n)
        return measure.permute(y, prepared, shuffles(uniforms(seed, resamples, y.n), sizes))


def sorted_within(variables: Variables, strata: IntArray | None) -> Variables:
    if strata is None and variables.kind is Kind.CATEGORY:
        variables = Variables(Kind.CATEGORY, np.array(list(map(by_size, variables.values)), float))
    if strata is None and variables.values.ndim == 2:
        return Variables(variables.kind, np.sort(variables.values))
    last = [] if strata is None else [strata]
    ordered = [one[np.lexsort((*one.reshape(len(one), -1).T, *last))] for one in variables.values]
    return Variables(variables.kind, np.array(ordered))


def run_sizes(codes: IntArray | None, n: int) -> IntArray:
    """How many rows each code has, in the order of the codes."""
    return np.array([n]) if codes is None else np.unique(codes, return_counts=True)[1]
