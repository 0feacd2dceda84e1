"""Statistics sum A_ij B_ij whose matrices are products of features, and their analytic p-values."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.data.variables import Variables
from covaria.executors.threads import slices, stream
from covaria.inference.moments import Invariants
from covaria.inference.tail import quadratic_log_pvalues
from covaria.measures.centring import centred_product
from covaria.measures.features import Features, cross_features, sum_of_squares
from covaria.measures.protocol import Measure, Pairs

_LEADING = 16
"""The sum of cubes costs n r^3, and is a small part of the skewness: these many axes settle it."""
_ROWS_AT_ONCE = 1 << 12
_ROUNDING = 1e-11


class Grams:
    """A batch of matrices A = F.T @ F, for centred features F; U-centred if `diagonal` is 0.

    A variable that has no features gets NaN.
    """

    def __init__(self, features: Features, count: int, n: int, diagonal: float) -> None:
        self.features, self.count, self.n, self.diagonal = features, count, n, diagonal

    def moved(self, moves: IntArray) -> "Grams":
        copies = Grams(self.features.moved(moves), len(moves), self.n, self.diagonal)
        copies.__dict__["variance"] = self.variance.repeat(len(moves))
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
        pairs = Pairs(self.count)
        whole = cross_features(self.features, self.features, pairs, sum_of_squares)
        variance = self._centred(whole, self, pairs)
        return variance * (variance > _ROUNDING * whole)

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
        sums = np.full((len(Invariants._fields), self.count), np.nan)
        for members, stack in self.features.groups:
            sums[:, members] = _invariants(stack, self.diagonal)
        return Invariants(*(sums * (self.variance > 0)))

    def log_pvalues(self, others: "Grams", pairs: Pairs, products: FloatArray) -> FloatArray:
        a, b = self.invariants.at(pairs.left), others.invariants.at(pairs.right)
        known = ~np.isnan(a.squares * b.squares)
        a, b = (Invariants(*np.nan_to_num(sums)) for sums in (a, b))
        log_p = quadratic_log_pvalues(np.where(known, products, 0.0), a, b, self.n)
        return np.where(known, log_p, np.nan)


def line_invariants(rows: FloatArray) -> Invariants:
    """Those of the outer product of each centred row with itself, given rows of length 1."""
    return _invariants(rows[:, None], 1.0)


def _invariants(stack: FloatArray, diagonal: float) -> Invariants:
    """With M = W.T @ S @ W for signs S, each sum is one over r x r matrices or over rows."""
    _, axes = np.linalg.eigh(stack @ stack.transpose(0, 2, 1))
    w = axes[..., ::-1].transpose(0, 2, 1) @ stack  # the largest axes first
    signs, leading, n = np.ones(w.shape[1]), _LEADING, w.shape[2]
    if not diagonal:  # U-centring adds u_i + u_j, which is a difference of two more products
        own = np.einsum("kri,kri->ki", w, w)[:, None]
        u = own / (n - 2) - own.sum(axis=2, keepdims=True) / (2 * (n - 1) * (n - 2))
        size = np.sqrt(np.abs(u).max(axis=2, keepdims=True)) + 1e-150
        w = np.concatenate([(u / size + size) / 2**0.5, (u / size - size) / 2**0.5, w], axis=1)
        signs, leading = np.concatenate([[1.0, -1.0], signs]), leading + 2

    signed = w * signs[:, None]
    own, inner = np.einsum("kri,kri->ki", signed, w), signed @ w.transpose(0, 2, 1)
    row_squares = np.einsum("kri,kri->ki", inner @ signed, w)
    powers = [terms.sum(axis=1) for terms in (own, own * own, own * own * own)]
    return Invariants.of_blocks(
        own=powers,
        variance=row_squares.sum(axis=1) - (1 - diagonal) * powers[1],
        cubes=_cubes(w[:, :leading], signs[:leading]) + powers[2],
        weighted=(own * row_squares).sum(axis=1),
        form=np.einsum("kri,ki->kr", w, own) ** 2 @ signs,
        triangles=np.einsum("kab,kba->k", inner @ inner, inner),
        diagonal=diagonal,
    )


def _cubes(w: FloatArray, signs: FloatArray) -> FloatArray:
    """The sum of M_ij ** 3 off the diagonal."""

    def third_moments(rows: slice) -> FloatArray:
        part = w[..., rows]
        return np.stack([(part * part[:, [a]]) @ part.swapaxes(1, 2) for a in range(len(signs))], 1)

    moments = sum(stream(third_moments, slices(w.shape[2], _ROWS_AT_ONCE)))
    own = np.einsum("kri,kri,r->ki", w, w, signs)
    return moments**2 @ signs @ signs @ signs - (own * own * own).sum(axis=1)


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

    def permute(self, variable: Variables, prepared: Grams, moves: IntArray) -> Grams:
        return prepared.moved(moves)
