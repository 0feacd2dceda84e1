"""Sorted order and runs of ties, shared by the measures that work on ranks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import IntArray, RowArray
from covaria.data.variables import Variables
from covaria.kernels.cpu.sorting import sort_columns


@dataclass(frozen=True)
class Ranks:
    """A batch of sorted variables. Every array is (k, n), in sorted order."""

    order: RowArray
    below: RowArray
    """How many values are smaller: where this value's run of ties begins."""
    at_most: RowArray
    """How many values are smaller or equal: where the run ends."""

    @classmethod
    def of(cls, variables: Variables) -> "Ranks":
        values, order = sort_columns(variables.values)
        n = np.uint32(variables.n)
        places = np.arange(1, n, dtype=np.uint32)
        rises = values[:, 1:] != values[:, :-1]
        below, at_most = np.zeros_like(order), np.full_like(order, n)
        below[:, 1:] = np.maximum.accumulate(np.where(rises, places, 0), axis=1)
        ends = np.where(rises, places, n)[:, ::-1]
        at_most[:, :-1] = np.minimum.accumulate(ends, axis=1)[:, ::-1]
        return cls(order, below, at_most)

    def moved(self, moves: IntArray) -> "Ranks":
        """The ranks of `Variables.moved`, with no new sort."""
        order = moves.take(self.order[0], axis=1).astype(np.uint32)
        return Ranks(order, *(part.repeat(len(moves), 0) for part in (self.below, self.at_most)))

    def by_row(self, in_sorted_order: NDArray[Any]) -> NDArray[Any]:
        result = np.empty_like(in_sorted_order)
        np.put_along_axis(result, self.order, in_sorted_order, axis=1)
        return result
