"""Sorted order and runs of ties, shared by the measures that work on ranks."""

from abc import ABC
from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, lazy
from covaria.data.variables import Kind, Variables
from covaria.kernels import scratch
from covaria.kernels.cpu.ranks import find_runs, scatter
from covaria.kernels.cpu.sorting import sort_columns
from covaria.measures.protocol import Measure


@dataclass(frozen=True)
class Ranks:
    """A batch of sorted variables. Arrays are (k, n) and in sorted order, unless they say."""

    order: RowArray
    below: RowArray
    """How many values are smaller: where this value's run of ties begins."""
    at_most: RowArray
    """How many values are smaller or equal: where the run ends."""
    tied_pairs: IntArray
    """(k,): how many pairs of rows hold equal values."""

    @classmethod
    def of(cls, variables: Variables) -> "Ranks":
        values, order = sort_columns(variables.values)
        tied_pairs = np.empty(len(order), np.int64)
        below, at_most = (scratch.empty(order.shape, np.uint32) for _ in range(2))
        ranks = cls(order, below, at_most, tied_pairs)
        find_runs(values, ranks.below, ranks.at_most, ranks.tied_pairs)
        return ranks

    @property
    def n(self) -> int:
        return self.order.shape[1]

    @lazy
    def places(self) -> RowArray:
        """Say where each row stands in sorted order."""
        return self.by_row(np.tile(np.arange(self.n, dtype=np.uint32), (len(self.order), 1)))

    def midranks(self) -> FloatArray:
        """Rank each row from 1. Tied values share their mean rank."""
        doubled = np.add(self.below, self.at_most, out=scratch.empty(self.order.shape, np.uint32))
        doubled += 1
        return np.multiply(self.by_row(doubled), 0.5, out=scratch.empty(doubled.shape))

    def permuted(self, permutations: IntArray) -> "Ranks":
        """The ranks of `Variables.permuted`, with no new sort."""
        order = permutations.take(self.order[0], axis=1).astype(np.uint32)
        copies = len(permutations)
        below, at_most = self.below.repeat(copies, 0), self.at_most.repeat(copies, 0)
        return Ranks(order, below, at_most, self.tied_pairs.repeat(copies))

    def by_row(self, in_sorted_order: RowArray) -> RowArray:
        result = scratch.empty(in_sorted_order.shape, np.uint32)
        scatter(self.order, in_sorted_order, result)
        return result


@dataclass(frozen=True)
class RankMeasure(Measure[Ranks], ABC):
    """A measure that sees only the order of each variable's values."""

    uses_ranks = True

    def prepare(self, variables: Variables) -> Ranks:
        return Ranks.of(variables)

    def permute(self, variable: Variables, prepared: Ranks, permutations: IntArray) -> Ranks:
        return prepared.permuted(permutations)


def coordinate_rows(variables: Variables) -> FloatArray:
    """(k, d, n): each variable's coordinates. A number or a category's code is one."""
    if variables.kind is Kind.VECTOR:
        return np.ascontiguousarray(variables.values.transpose(0, 2, 1))
    return variables.values[:, None]


def rank_rows(values: FloatArray) -> Ranks:
    """The ranks along the last axis of any array, as one flat batch."""
    return Ranks.of(Variables(Kind.NUMBER, values.reshape(-1, values.shape[-1])))


def rank_jointly(first: RowArray, second: RowArray) -> Ranks:
    """Order rows by one batch of ranks, and break its ties by another."""
    # Positive floats sort as their bits do, so both ranks fit one key at any n.
    keys = first.astype(np.int64) << 30 | second | 1 << 62
    return rank_rows(keys.view(np.float64))


def rank_points(coordinates: FloatArray) -> Ranks:
    """Order each (d, n) variable of a batch by its first coordinate, then its second, and so on.

    Whatever is done to rows in this order does not depend on the order in which they came.
    """
    ranks = rank_rows(coordinates[:, 0])
    for axis in range(1, coordinates.shape[1]):
        if not ranks.tied_pairs.any():
            break
        following = rank_rows(coordinates[:, axis])
        ranks = rank_jointly(ranks.by_row(ranks.below), following.by_row(following.below))
    return ranks
