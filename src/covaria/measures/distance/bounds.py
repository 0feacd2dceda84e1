"""Certified bounds on the distance correlations of many pairs, from one matrix product.

A squared correlation is the cosine of the angle between two centred kernel matrices. A scalar's
matrix has eigenvalues that fall as 1 / k^2, so it lies at a small angle to FF', where F has a few
columns: its *features*. The angle between FF' and GG' follows from F'G, and angles obey the
triangle inequality. Nothing rests on the features being good, as their angle is measured.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import pi

import numpy as np

from covaria.basics import BoolArray, FloatArray, RowArray
from covaria.kernels.centring import centred_product
from covaria.kernels.cpu import features as kernels
from covaria.kernels.cpu.features import Singles
from covaria.kernels.cpu.lanes import OCTET, WIDTH
from covaria.kernels.cpu.tree import aligned_empty

MOST_FEATURES = OCTET
_LEADING_SQUARES = np.maximum(*np.indices((OCTET, OCTET))).reshape(-1, 1) <= np.arange(OCTET)
_RIDGE = 1e-7
"""A variable with few values has fewer features. This bounds the rounding in the rest."""
_SPARE_ANGLE = 1e-3
"""Covers that rounding, and the 1e-10 by which a score may differ from exact arithmetic."""


@dataclass(frozen=True)
class Features:
    """The leading features of some variables, strongest first, and sums over the first 1, 2, ..."""

    n: int
    by_row: Singles
    """(k, MOST_FEATURES, n and zeros up to a whole vector)"""
    norms: FloatArray
    """(k, MOST_FEATURES): of FF', centred as the kernel is."""
    traces: FloatArray
    """These are the traces of FF' itself."""
    angles: FloatArray
    """Between the centred FF' and the centred kernel."""

    @classmethod
    def of(
        cls,
        values: FloatArray,
        order: RowArray,
        total: FloatArray,
        variance: FloatArray,
        diagonal: float,
    ) -> "Features":
        """Approximate folded scalars by one step of subspace iteration from cosines of rank."""
        (k, n), sines = values.shape, _sines(values.shape[1])
        grams, forms = np.empty((2, k, OCTET, OCTET))
        kernels.project(values, sines, grams, forms)
        weights, padded = _ritz_weights(grams, forms), n + -n % WIDTH
        by_row = aligned_empty(k * OCTET * padded, np.float32).reshape(k, OCTET, padded)
        by_row[..., n:], sums = 0, np.empty((k, OCTET + 3, OCTET))
        kernels.write_features(values, order, sines, weights, by_row, sums)

        # The products of each ff' with the others and with the kernel.
        own = np.square(weights.mT @ grams @ weights)
        with_kernel = np.einsum("kab,kab->kb", weights, forms @ weights)
        both, (traces, on_diagonal, with_rows) = sums[:, :OCTET], sums[:, OCTET:].swapaxes(0, 1)
        if not diagonal:  # without its diagonal, ff' has row sums of -f^2
            own = centred_product(own - both, both, traces[:, :, None] * traces[:, None], n, 0.0)
            totals = -traces * total[:, None]
            with_kernel = centred_product(with_kernel - on_diagonal, -with_rows, totals, n, 0.0)
        norms = np.sqrt(np.maximum(own.reshape(k, -1) @ _LEADING_SQUARES, 0.0))
        cosines = with_kernel.cumsum(axis=1)
        scales = norms * np.sqrt(variance)[:, None]
        usable = scales > 0
        angles = np.arccos(np.clip(cosines / np.where(usable, scales, 1.0), -1.0, 1.0))
        angles = np.where(usable, angles + _SPARE_ANGLE, pi)
        return cls(n, by_row, norms, traces.cumsum(axis=1), angles)

    def __getitem__(self, which: slice) -> "Features":
        arrays = (getattr(self, name)[which] for name in ("by_row", "norms", "traces", "angles"))
        return Features(self.n, *map(np.ascontiguousarray, arrays))

    def leading(self, rank: int) -> Singles:
        """The first features of one variable after another, as the rows of one matrix."""
        return self.by_row[:, :rank].reshape(-1, self.by_row.shape[2])

    def _terms(self, rank: int, widest: float, shortfall: float) -> FloatArray:
        norms, angles = self.norms[:, rank - 1], self.angles[:, rank - 1] + widest
        sides = norms * np.cos(angles), norms * np.sin(angles)
        return np.array([angles, *sides, shortfall * self.traces[:, rank - 1]])


def may_reach(
    xs: Features, ys: Features, square: float, ranks: Sequence[int], leading: Singles | None = None
) -> BoolArray:
    """For each x and y: False only if their squared correlation is surely below `square`.

    The first rank, unless it is 0, is tried on all pairs at once; `leading` is y's matrix for it.
    Each later one, which is 4 or 8, is tried on the pairs that are left.
    """
    n, left = xs.n, np.ones((len(xs.norms), len(ys.norms)), np.bool_)
    # A sum of n products in single precision errs by at most n 2^-24 of the norms' product.
    # U-centring takes the diagonals' product from F'G, and adds only a share of the traces'.
    shortfall = 3 * (n + 100) * 2.0**-24 + 1 / max(1, (n - 1) * (n - 2))
    widest = float(np.arccos(np.clip(square, -1.0, 1.0)))
    for stage, rank in enumerate(ranks):
        if not rank:
            continue
        terms = xs._terms(rank, widest, shortfall), ys._terms(rank, 0.0, 1.0)
        if stage:
            kernels.rule_out_singly(xs.by_row, ys.by_row, rank, *terms, left)
        else:
            products = xs.leading(rank) @ (ys.leading(rank) if leading is None else leading).T
            kernels.rule_out_by_products(products, *terms, left)
    return left


def first_features(values: FloatArray, order: RowArray) -> Singles:
    """Rough leading features of folded scalars, of length 1: far cheaper, and with no bounds."""
    features = np.empty(values.shape, np.float32)
    kernels.write_first_basis(values, order, _sines(values.shape[1]), features)
    features -= features.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.einsum("kn,kn->k", features, features))
    features /= np.where(lengths > 0, lengths, 1)[:, None]
    return features


def _sines(n: int) -> FloatArray:
    return np.sin(np.outer(np.arange(1, n + 1), np.arange(1, OCTET + 1)) * (pi / n))


def _ritz_weights(grams: FloatArray, forms: FloatArray) -> FloatArray:
    """What turns a basis into the best features that it spans, by Rayleigh and Ritz's method."""
    lengths = np.sqrt(np.einsum("kaa->ka", grams))
    units = 1 / np.where(lengths > 0, lengths, np.inf)[:, None]
    ridged = grams * units * units.mT + _RIDGE * np.eye(OCTET)
    whitening = np.linalg.inv(np.linalg.cholesky(ridged)) * units
    sizes, turn = np.linalg.eigh(whitening @ forms @ whitening.mT)
    largest = np.where(sizes[:, -1:] > 0, sizes[:, -1:], np.inf)  # keeps single precision in range
    return whitening.mT @ (turn * np.sqrt(np.maximum(sizes / largest, 0.0))[:, None])[..., ::-1]
