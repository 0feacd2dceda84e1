"""The form in which measures receive data."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np

from covaria.basics import CONSTANT, BoolArray, FloatArray, InputError, IntArray, slices
from covaria.kernels import scratch
from covaria.kernels.cpu.cells import count_changes, find_validity_flags
from covaria.kernels.cpu.missing import count_present, fill_gaps
from covaria.kernels.cpu.outliers import find_suspects

MAX_ROWS = 500_000_000
MAX_INDICATOR_CELLS = 200_000_000


class Kind(Enum):
    NUMBER = "number"
    CATEGORY = "category"
    VECTOR = "vector"


class Variables:
    """k variables of one kind, on the same n rows.

    `values` is read-only, C-ordered float64, with NaN for a missing cell. Its shape is (k, n) for
    numbers and for the codes 0, 1, ... of categories, and (k, n, d) for vectors.
    """

    __slots__ = ("kind", "values")

    def __init__(self, kind: Kind, values: FloatArray) -> None:
        self.kind = kind
        self.values = np.ascontiguousarray(values, np.float64).view()
        self.values.setflags(write=False)

    @staticmethod
    def of_codes(codes: IntArray | BoolArray) -> "Variables":
        """Make one category of whole numbers from 0 up."""
        return Variables(Kind.CATEGORY, codes[None].astype(np.float64))

    def __reduce__(self) -> tuple[Any, ...]:
        return Variables, (self.kind, self.values)  # pickling would lose the read-only flag

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n(self) -> int:
        return self.values.shape[1]

    def select(self, which: IntArray | BoolArray | Sequence[int] | slice) -> "Variables":
        return Variables(self.kind, self.values[which])

    def dense(self) -> "Variables":
        """Give the same variables with a value in every row, which only sparse ones lack."""
        return self

    def take_rows(self, rows: IntArray) -> "Variables":
        return Variables(self.kind, self.values.take(rows, axis=1))

    def cut(self, which: IntArray, rows: BoolArray) -> "Variables":
        """The chosen variables, each on its own rows, of which all have equally many."""
        kept = self.values[which][rows]
        return Variables(self.kind, kept.reshape(len(which), -1, *kept.shape[1:]))

    def permuted(self, permutations: IntArray) -> "Variables":
        """Copies of a single variable: in copy b, row i has moved to row `permutations[b, i]`."""
        copies = np.empty((len(permutations), *self.values.shape[1:]))
        copies[np.arange(len(permutations))[:, None], permutations] = self.values[0]
        return Variables(self.kind, copies)

    def present(self) -> BoolArray:
        """(k, n): where no coordinate is missing."""
        present: Any = self.values == self.values
        return present.all(axis=2) if present.ndim == 3 else present

    def filled(self) -> "Variables":
        """Numbers or categories, with each one's first value in its gaps: a mask must hide them."""
        values = scratch.empty(self.values.shape)
        fill_gaps(self.values, values)
        return Variables(self.kind, values)

    def usable_rows(self) -> IntArray:
        if self.values.ndim == 3:
            return self.present().sum(axis=1)
        counts = np.empty(len(self), np.int64)
        count_present(self.values, counts)
        return counts

    def validity_flags(self) -> IntArray:
        """For each variable, which of MISSING, INFINITE and CONSTANT apply to it."""
        if self.values.ndim == 2:
            return find_validity_flags(self.values)
        from_coordinates = [
            Variables(Kind.NUMBER, vector.T).validity_flags() for vector in self.values
        ]
        return np.array([_vector_flags(flags) for flags in from_coordinates], np.int64)

    def changes(self) -> IntArray:
        """Count how often a number or a category changes, around a ring of the rows."""
        changes = np.empty(len(self), np.int64)
        count_changes(self.values, changes)
        return changes

    def may_have_outliers(self) -> BoolArray:
        """Take a quick look, which passes most clean numbers, and no dirty one."""
        suspects = np.empty(len(self), np.bool_)
        find_suspects(self.values, self.n, suspects)
        return suspects

    def with_values(self, values: FloatArray) -> "Variables":
        """In the same form as these."""
        return Variables(self.kind, values)

    def coordinates(self, index: int = 0) -> FloatArray:
        """One variable as (n, d) points. The levels of a category lie at distance 1 apart."""
        values = self.values[index]
        if self.kind is not Kind.CATEGORY:
            return values.reshape(self.n, -1)
        levels = np.unique(values[~np.isnan(values)])
        if len(levels) * self.n > MAX_INDICATOR_CELLS:
            raise InputError(
                f"a category with {len(levels):,} levels on {self.n:,} rows is too large to be "
                "part of a vector; merge its rare levels or use it on its own"
            )
        indicators = (values[:, None] == levels) * np.sqrt(0.5)
        return np.where(np.isnan(values)[:, None], np.nan, indicators)


def _vector_flags(by_coordinate: IntArray) -> int:
    in_any, in_all = np.bitwise_or.reduce(by_coordinate), np.bitwise_and.reduce(by_coordinate)
    return int(in_any & ~CONSTANT | in_all & CONSTANT)


def by_gaps(present: BoolArray) -> list[list[int]]:
    """The variables of a (k, n) mask, in groups that have the same rows."""
    groups = defaultdict(list)
    for index, rows in enumerate(present):
        groups[rows.tobytes()].append(index)
    return list(groups.values())


def join(variables: Sequence[Variables]) -> Variables:
    """Several single variables as the coordinates of one."""
    if len(variables) == 1:
        return variables[0]
    return Variables(Kind.VECTOR, np.hstack([one.coordinates() for one in variables])[None])


@dataclass(frozen=True)
class Block:
    """Some columns of a table, grouped by kind. Places count from 0 within the block."""

    width: int
    parts: list[tuple[IntArray, Variables]]
    skipped: dict[int, str]
    """Columns that cannot be read as variables, with the reason."""
    pulled_in: dict[int, int] = field(default_factory=dict)
    """How many cells of a column were outliers, where a guard has moved them."""

    @classmethod
    def of(cls, variables: Variables) -> "Block":
        return cls(len(variables), [(np.arange(len(variables)), variables)], {})

    @classmethod
    def gather(
        cls, positions: IntArray, ways: Sequence[tuple[BoolArray, Callable[[IntArray], "Block"]]]
    ) -> "Block":
        """The columns at these positions, when each mask of them is read in a way of its own."""
        parts = []
        skipped: dict[int, str] = {}
        pulled_in: dict[int, int] = {}
        for mask, read in ways:
            if len(chosen := np.flatnonzero(mask)):
                block = read(positions[chosen])
                parts += [(chosen[places], variables) for places, variables in block.parts]
                skipped |= {int(chosen[place]): why for place, why in block.skipped.items()}
                pulled_in |= {int(chosen[at]): count for at, count in block.pulled_in.items()}
        return cls(len(positions), parts, skipped, pulled_in)

    def take_rows(self, rows: IntArray) -> "Block":
        parts = [(places, variables.take_rows(rows)) for places, variables in self.parts]
        return replace(self, parts=parts)

    def in_small_parts(self, cells: int) -> "Block":
        """With at most so many cells in a part of categories, since each has many features."""
        parts = []
        for places, variables in self.parts:
            width = cells // variables.n if variables.kind is Kind.CATEGORY else len(places)
            parts += [(places[at], variables.select(at)) for at in slices(len(places), width)]
        return replace(self, parts=parts)

    def split(self) -> dict[int, Variables]:
        """Each readable column on its own, by place."""
        singles = {
            int(place): variables.select(slice(index, index + 1))
            for places, variables in self.parts
            for index, place in enumerate(places)
        }
        return dict(sorted(singles.items()))
