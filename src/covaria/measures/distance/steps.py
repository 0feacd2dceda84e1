"""Scalars with at most three values: genotypes, flags and two-class targets."""

from typing import Self

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, lazy
from covaria.data.variables import Kind, Variables
from covaria.inference.moments import Invariants
from covaria.kernels import scratch
from covaria.kernels.centring import centred_variance
from covaria.kernels.cpu import steps as kernels
from covaria.measures.distance.forms import Summable
from covaria.measures.distance.scalars import Scalars

LEAST_ROWS = 1024
"""Shorter variables sort in less time than this form takes to set up."""
_CODE_OF_LEVEL = np.array([0, 1, 3])
_LEVEL_OF_CODE = np.array([0, 1, 1, 2])


def find_levels(variables: Variables) -> tuple[FloatArray, IntArray, kernels.Codes] | None:
    """Levels, their counts and the codes, if that suits all of these variables."""
    k, n = variables.values.shape
    if n < LEAST_ROWS or n < variables.n:
        return None
    found = np.empty((k, 3)), np.empty((k, 3), np.int64), np.empty((k, n), np.uint8)
    return found if kernels.find_levels(variables.values, *found) else None


class Steps(Summable):
    """Three levels a variable, of which one may be empty: see `kernels.cpu.steps`."""

    def __init__(
        self, levels: FloatArray, counts: IntArray, codes: kernels.Codes, diagonal: float
    ) -> None:
        self.n, self.diagonal, self.codes = codes.shape[1], diagonal, codes
        self.counts, ends = counts.astype(np.float64), counts.cumsum(axis=1)
        rows, self.rows = ends[:, 2:], ends[:, 2].astype(np.float64)

        def level_at(place: int | IntArray) -> IntArray:
            return (ends <= place).sum(axis=1, keepdims=True)

        # The same clipping and scale as `fold` has, so that `sorted` can stand in for this form.
        trim, middle = int(not diagonal), level_at(rows // 2)
        least, median, greatest = (
            np.take_along_axis(levels, at, axis=1)
            for at in (level_at(trim), middle, level_at(rows - 1 - trim))
        )
        self.levels = np.clip(levels, least, greatest)
        power = np.frexp(np.abs(self.levels).max(axis=1, keepdims=True))[1].clip(-1000, 1000)
        signed = np.ldexp(self.levels, -power) - np.ldexp(median, -power)
        self.power, self.heights = power[:, 0].astype(np.float64), np.diff(signed, axis=1)
        self.median_codes = _CODE_OF_LEVEL[middle[:, 0]]

        a, b = signed[:, :, None], signed[:, None, :]
        self.kernel = np.where((a > 0) == (b > 0), np.minimum(np.abs(a), np.abs(b)), 0.0)
        partners = self.counts[:, None, :] - (1 - diagonal) * np.eye(3)
        row_sums = (self.kernel * partners).sum(axis=2)
        self.row_sums = np.ascontiguousarray(row_sums[:, _LEVEL_OF_CODE])
        self.total = self._sum(row_sums)
        squares = self._sum((self.kernel**2 * partners).sum(axis=2))
        self.variance = centred_variance(
            squares, self._sum(row_sums**2), self.total, self.rows, diagonal
        )

    @classmethod
    def find(cls, variables: Variables, diagonal: float) -> Self | None:
        """This form of the variables, if all of them have it."""
        found = find_levels(variables)
        return None if found is None else cls(*found, diagonal)

    def _sum(self, by_level: FloatArray) -> FloatArray:
        return (self.counts * by_level).sum(axis=1)

    def permuted(self, permutations: IntArray) -> Self:
        copies = self._copies(
            len(permutations), "levels", "heights", "median_codes", "row_sums", "codes"
        )
        np.put_along_axis(copies.codes, permutations, self.codes, axis=1)
        return copies

    @lazy
    def order(self) -> RowArray:
        order = scratch.empty(self.codes.shape, np.uint32)
        kernels.order_by_code(self.codes, self.counts.astype(np.int64), order)
        return order

    @lazy
    def sorted(self) -> Scalars:
        """The general form, for a partner that is not itself sorted."""
        values = np.take_along_axis(self.levels[:, _LEVEL_OF_CODE], self.codes, axis=1)
        return Scalars(Variables(Kind.NUMBER, values), self.diagonal)

    @lazy
    def invariants(self) -> Invariants:
        m, inner = self.counts, self.rows[:, None] - 2 + 2 * self.diagonal
        grand = self.total[:, None] / (2 * inner * (self.rows[:, None] - 1 + self.diagonal))
        centre = self.row_sums[:, _CODE_OF_LEVEL] / inner - grand
        centred = self.kernel - centre[:, :, None] - centre[:, None, :]
        own, weighted = np.einsum("kaa->ka", centred), centred * m[:, None, :]
        return Invariants.of_blocks(
            own=[self._sum(own**power) for power in (1, 2, 3)],
            variance=self.variance,
            cubes=self._sum((weighted * centred**2).sum(axis=2)),
            weighted=self._sum(own * (weighted * centred).sum(axis=2)),
            form=self._sum(own * np.einsum("kab,kb->ka", weighted, own)),
            triangles=np.einsum("kab,kbc,kca->k", weighted, weighted, weighted),
            diagonal=self.diagonal,
        )


def cross_steps(xs: Steps, ys: Scalars, left: IntArray, right: IntArray) -> FloatArray:
    """(2, pairs): sum K_ij L_ij, and the sum of the products of row sums."""
    sums = np.empty((2, len(left)))
    steps = xs.codes, xs.median_codes, xs.heights, xs.row_sums
    kernels.cross_steps(*steps, ys.values, ys.order, left, right, xs.diagonal, sums)
    return sums
