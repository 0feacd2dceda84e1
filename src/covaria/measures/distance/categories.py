"""Categories: distance 0 within a level and 1 between levels."""

from typing import Self

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, lazy
from covaria.data.variables import Kind, Variables
from covaria.inference.moments import Invariants
from covaria.kernels.centring import centred_variance
from covaria.kernels.cpu import categories as kernels
from covaria.kernels.cpu.sorting import sort_columns
from covaria.measures.distance.forms import Summable
from covaria.measures.distance.scalars import Scalars


class Categories(Summable):
    """Codes and level counts, for the kernel that `kernels.cpu.categories` describes."""

    def __init__(self, variables: Variables, diagonal: float) -> None:
        self.n, self.diagonal = variables.n, diagonal
        codes = variables.values.astype(np.uint32) + np.uint32(1)
        width = int(codes.max()) + 1
        self.counts = np.array([np.bincount(one, minlength=width) for one in codes], np.float64)
        commonest, most = self.counts.argmax(axis=1), self.counts.max(axis=1)
        dominant = most > self.n / 2
        self.shared = dominant.astype(np.float64)
        self.codes: RowArray = codes * (codes != (commonest * dominant)[:, None])
        self.counts[dominant, commonest[dominant]] = 0
        self.counts[:, 0] = most * dominant
        self._sum_up()

    def with_counts(self, which: IntArray, counts: FloatArray) -> Self:
        """The chosen variables on some of their rows, for partners that are 0 on the others."""
        chosen = self._copies(1)
        chosen.codes, chosen.shared, chosen.counts = self.codes[which], self.shared[which], counts
        chosen._sum_up()
        return chosen

    def _sum_up(self) -> None:
        (k, width), diagonal, self.rows = self.counts.shape, self.diagonal, self.counts.sum(axis=1)
        counts, shared = self.counts[:, 1:], self.shared[:, None]
        partners, others = counts - (1 - diagonal), counts.sum(axis=1, keepdims=True) - counts
        within, between = (1 + shared) / 2, shared / 2
        self.row_sums = np.zeros((k, width))
        self.row_sums[:, 1:] = row_sums = within * partners + between * others
        self.power, self.total = np.zeros(k), (counts * row_sums).sum(axis=1)
        squares = (counts * (within**2 * partners + between**2 * others)).sum(axis=1)
        row_squares = (counts * row_sums**2).sum(axis=1)
        self.variance = centred_variance(squares, row_squares, self.total, self.rows, diagonal)

    def permuted(self, permutations: IntArray) -> Self:
        copies = self._copies(len(permutations), "shared", "row_sums", "codes")
        np.put_along_axis(copies.codes, permutations, self.codes, axis=1)
        return copies

    @property
    def arrays(self) -> kernels.Categories:
        return self.codes, self.row_sums, self.shared

    @lazy
    def order(self) -> RowArray:
        return sort_columns(Variables(Kind.NUMBER, self.codes.astype(np.float64)).values)[1]

    @lazy
    def invariants(self) -> Invariants:
        """Between levels a and b the centred kernel is u_a . v_b, plus w_a if they are the same."""
        m, inner = self.counts, self.rows[:, None] - 2 + 2 * self.diagonal
        grand = self.total[:, None] / (2 * inner * (self.rows[:, None] - 1 + self.diagonal))
        centre = self.row_sums / inner - grand
        w = np.broadcast_to((np.arange(m.shape[1]) > 0) / 2, m.shape)
        u = np.stack([-centre, np.ones_like(w), self.shared[:, None] * w], axis=2)
        v = np.stack([np.ones_like(w), -centre, 2 * w], axis=2)

        def total(terms: FloatArray) -> FloatArray:
            return (m * terms).sum(axis=1)

        def moment(weights: FloatArray, *factors: FloatArray) -> FloatArray:
            axes = "xyz"[: len(factors)]
            return np.einsum(f"ka,{','.join('ka' + x for x in axes)}->k{axes}", weights, *factors)

        apart = (u * v).sum(axis=2)
        own = apart + w  # the entry within a level, and on the diagonal if that is kept
        row_squares = np.einsum("kax,kxy,kay->ka", u, moment(m, v, v), u)
        row_squares += m * (own**2 - apart**2)
        cubes = (moment(m, u, u, u) * moment(m, v, v, v)).sum(axis=(1, 2, 3))
        cubes += total(m * (own**3 - apart**3))
        g0, g1, g2 = (moment(m * (m * w) ** power, v, u) for power in range(3))
        triangles = np.trace(g0 @ g0 @ g0 + 3 * (g0 @ g1 + g2), axis1=1, axis2=2)
        triangles += total(m * m * w**3)
        form = (moment(m * own, u) * moment(m * own, v)).sum(axis=1) + total(m * own**2 * w)
        powers, weighted = [total(own**power) for power in (1, 2, 3)], total(own * row_squares)
        return Invariants.of_blocks(
            powers, self.variance, cubes, weighted, form, triangles, self.diagonal
        )


def cross_category(
    xs: Categories, ys: Categories | Scalars, left: IntArray, right: IntArray
) -> FloatArray:
    """(2, pairs): sum K_ij L_ij, and the sum of the products of row sums."""
    sums = np.empty((2, len(left)))
    if isinstance(ys, Categories):
        kernels.cross_categories(xs.arrays, xs.order, ys.arrays, left, right, xs.diagonal, sums)
    else:
        kernels.cross_with_scalars(xs.arrays, ys.values, ys.order, left, right, xs.diagonal, sums)
    return sums
