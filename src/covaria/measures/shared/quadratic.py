"""Statistics sum A_ij B_ij whose matrices are products of features, and their analytic p-values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy, slices
from covaria.data.variables import Variables
from covaria.executors.threads import parallel_imap
from covaria.inference.moments import Invariants
from covaria.inference.tail import quadratic_log_pvalues
from covaria.kernels import scratch
from covaria.kernels.centring import centred_product
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.shared.features import Features, cross_features, sum_of_squares

_LEADING = 16
"""The sum of cubes costs n r^3, and is a small part of the skewness: these many axes settle it."""
_PIECE = 1 << 11
_CELLS_AT_ONCE = 1 << 17
ROUNDING = 1e-11


class Grams:
    """A batch of matrices A = F.T @ F, for centred features F; U-centred if `diagonal` is 0.

    A variable that has no features gets NaN.
    """

    def __init__(self, features: Features, count: int, n: int, diagonal: float) -> None:
        self.features, self.count, self.n, self.diagonal = features, count, n, diagonal

    def permuted(self, permutations: IntArray) -> "Grams":
        copies = Grams(
            self.features.permuted(permutations), len(permutations), self.n, self.diagonal
        )
        copies.__dict__["variance"] = self.variance.repeat(len(permutations))
        return copies

    @lazy
    def own(self) -> FloatArray:
        """(k, n): the diagonal of F.T @ F."""
        own = np.full((self.count, self.n), np.nan)
        for members, stack in self.features.groups:
            own[members] = np.einsum("kri,kri->ki", stack, stack)
        return own

    @lazy
    def variance(self) -> FloatArray:
        """sum A_ij ** 2, which is exactly 0 if only rounding is left of it."""
        return self.feature_variance()

    def feature_variance(self) -> FloatArray:
        pairs = Pairs(self.count)
        whole = cross_features(self.features, self.features, pairs, sum_of_squares)
        variance = self._centred(whole, self, pairs)
        return variance * (variance > ROUNDING * whole)

    def products(self, others: "Grams", pairs: Pairs) -> FloatArray:
        """sum A_ij B_ij"""
        whole = cross_features(self.features, others.features, pairs, sum_of_squares)
        return self._centred(whole, others, pairs)

    def _centred(self, whole: FloatArray, others: "Grams", pairs: Pairs) -> FloatArray:
        if self.diagonal:
            return whole
        # Without its diagonal, each row of a centred matrix sums to minus that diagonal.
        own = pairs.inner_products(self.own, others.own)
        totals = self.own.sum(axis=1)[pairs.left] * others.own.sum(axis=1)[pairs.right]
        return centred_product(whole - own, own, totals, self.n, 0.0)

    @lazy
    def invariants(self) -> Invariants:
        return self.feature_invariants()

    def feature_invariants(self) -> Invariants:
        sums = np.full((len(Invariants._fields), self.count), np.nan)
        for members, stack in self.features.groups:
            for some in slices(len(stack), _CELLS_AT_ONCE // (stack.shape[1] * max(self.n, 256))):
                sums[:, members[some]] = _invariants(stack[some], self.diagonal)
        return Invariants(*(sums * (self.variance > 0)))

    def log_pvalues(self, others: "Grams", pairs: Pairs, products: FloatArray) -> FloatArray:
        a, b = self.invariants.at(pairs.left), others.invariants.at(pairs.right)
        known = ~np.isnan(a.squares * b.squares)
        a, b = (Invariants(*np.nan_to_num(sums)) for sums in (a, b))
        log_p = quadratic_log_pvalues(np.where(known, products, 0.0), a, b, self.n)
        return np.where(known, log_p, np.nan)


def line_invariants(rows: FloatArray) -> Invariants:
    """Those of the outer product of each centred row with itself, given rows of length 1."""
    powers, one = np.square(rows, out=scratch.empty(rows.shape)), np.ones(len(rows))
    fourth = np.einsum("ki,ki->k", powers, powers)
    powers *= rows
    third, sixth = powers.sum(axis=1), np.einsum("ki,ki->k", powers, powers)
    return Invariants(one, fourth, sixth, one, third**2, fourth, third**2, one)


def _invariants(stack: FloatArray, diagonal: float) -> Invariants:
    """With A = W.T @ S @ W for signs S, each is a sum over rows or over r x r matrices."""
    own = np.einsum("kri,kri->ki", stack, stack)
    extra, extra_signs = (stack[:, :0], []) if diagonal else (_u_centring(own), [1.0, -1.0])
    signs, pieces = np.array(extra_signs + [1.0] * stack.shape[1]), slices(own.shape[1], _PIECE)
    own += np.einsum("kri,kri,r->ki", extra, extra, signs[: len(extra_signs)])

    def second_moments(rows: slice) -> FloatArray:
        w = np.concatenate([extra[..., rows], stack[..., rows]], axis=1)
        weighted = w * own[:, None, rows]
        padded = np.concatenate([w, weighted, own[:, None, rows]], axis=1)
        return signs[:, None] * (w @ padded.swapaxes(1, 2))

    moments = np.asarray(sum(parallel_imap(second_moments, pieces)))
    inner, weighted, form = np.split(moments, [len(signs), 2 * len(signs)], axis=2)
    axes = np.linalg.eigh(inner[:, len(extra_signs) :, len(extra_signs) :])[1][..., -_LEADING:]
    leading_signs = signs[: len(extra_signs) + axes.shape[2]]

    def third_moments(rows: slice) -> FloatArray:
        """Flat, and then the sum of cubes on the diagonal that they imply."""
        w = np.concatenate([extra[..., rows], axes.swapaxes(1, 2) @ stack[..., rows]], axis=1)
        slabs = [(w * w[:, a, None]) @ w.swapaxes(1, 2) for a in range(len(leading_signs))]
        on_diagonal = leading_signs @ (w * w)
        cubes = np.einsum("ki,ki,ki->k", on_diagonal, on_diagonal, on_diagonal)
        return np.column_stack([np.stack(slabs, axis=1).reshape(len(w), -1), cubes])

    third = np.asarray(sum(parallel_imap(third_moments, pieces)))
    triple_signs = np.einsum("a,b,c->abc", *[leading_signs] * 3).ravel()
    powers = [terms.sum(axis=1) for terms in (own, own * own, own * own * own)]
    return Invariants.of_blocks(
        own=powers,
        variance=np.einsum("kab,kba->k", inner, inner) - (1 - diagonal) * powers[1],
        cubes=third[:, :-1] ** 2 @ triple_signs - third[:, -1] + powers[2],
        weighted=np.einsum("kab,kba->k", inner, weighted),
        form=form[..., 0] ** 2 @ signs,
        triangles=np.einsum("kab,kba->k", inner @ inner, inner),
        diagonal=diagonal,
    )


def _u_centring(own: FloatArray) -> FloatArray:
    """U-centring adds u_i + u_j: the product of the first of these features less the second's."""
    n = own.shape[1]
    u = own / (n - 2) - own.sum(axis=1, keepdims=True) / (2 * (n - 1) * (n - 2))
    size = np.sqrt(np.abs(u).max(axis=1, keepdims=True)) + 1e-150
    return np.stack([u / size + size, u / size - size], axis=1) / np.sqrt(2)


@dataclass(frozen=True)
class CanonicalMeasure(Measure[Grams], ABC):
    """A function of the canonical correlations between two variables' features."""

    takes_vectors = True

    @abstractmethod
    def features(self, variables: Variables) -> Features:
        """Centred features whose inner products have those correlations as singular values."""

    @abstractmethod
    def finish(self, products: FloatArray) -> FloatArray:
        """A score from each (rx, ry) matrix along the last two axes."""

    def prepare(self, variables: Variables) -> Grams:
        return Grams(self.features(variables), len(variables), variables.n, diagonal=1.0)

    def score(self, xs: Grams, ys: Grams, pairs: Pairs) -> FloatArray:
        return cross_features(xs.features, ys.features, pairs, self.finish)

    def permute(self, variable: Variables, prepared: Grams, permutations: IntArray) -> Grams:
        return prepared.permuted(permutations)
