"""Gaussian kernel matrices of scalars that spread over many bandwidths, and so have a high rank.

Their features are many, but each point has few: see `kernels.cpu.gauss_transform`.
"""

from copy import copy
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray, lazy
from covaria.executors.threads import heed_stop, parallel_map
from covaria.inference.moments import Invariants
from covaria.kernels.centring import centred_product
from covaria.kernels.cpu import gauss_transform as kernels
from covaria.measures.protocol import Pairs
from covaria.measures.shared.features import Features
from covaria.measures.shared.quadratic import ROUNDING, Grams

_REACH = 9.0
"""Across a gap of so many bandwidths the kernel is 3e-18."""
_PARTS, _THREADED_ROWS = 8, 20_000
_LOST = 1e-9
"""Beside the sums that it came from, a third moment this small has too few digits left."""


class Band:
    """The matrix exp(-(x_i - x_j)^2 / 2), given x in rising order and the rows in that order."""

    def __init__(self, rising: FloatArray, order: RowArray, diagonal: float) -> None:
        self.n, self.diagonal = len(rising), diagonal
        self.order: Any = order
        # Each cluster is measured from its own start, so that empty space takes no nodes.
        self.starts = np.flatnonzero(np.diff(rising, prepend=-np.inf) > _REACH)
        self.sizes = np.diff(self.starts, append=self.n)
        self.within = rising - rising[self.starts].repeat(self.sizes)
        self.windows = self._windows(1)
        self.row_sums = self._multiply(np.ones(self.n))
        self.row_squares = self._multiply(np.ones(self.n), 2)
        squares = self.row_squares.sum()
        variance = self._centred(squares, np.ones(self.n), self.row_sums)
        self.variance = variance * (variance > ROUNDING * squares)

    def permuted(self, move: IntArray) -> "Band":
        moved = copy(self)
        moved.order = move[self.order]
        return moved

    def cross(self, other: "Band") -> float:
        """sum A_ij B_ij"""
        places = np.empty(self.n, np.int64)
        places[other.order] = np.arange(self.n)
        places = places[self.order]
        (firsts, offsets), windows = other.windows, np.empty((self.n, kernels.WINDOW))
        kernels.fill_windows(offsets[places], windows)
        whole = self._products(firsts[places], windows)
        return self._centred(whole, np.ones(self.n), other.row_sums[places])

    def cross_features(self, features: FloatArray) -> float:
        """sum A_ij B_ij, where B is the product of these centred (r, n) features."""
        windows = np.ascontiguousarray(features.T[self.order])
        whole = self._products(np.zeros(self.n, np.int64), windows)
        return self._centred(whole, np.einsum("ir,ir->i", windows, windows), np.zeros(self.n))

    def invariants(self) -> Invariants:
        """With A_ij = K_ij + c_i + c_j, each expands into sums over K and its powers."""
        n, r, q = float(self.n), self.row_sums, self.row_squares
        left_out = 1 - self.diagonal
        inner, outer, total = n - 2 * left_out, n - left_out, r.sum()
        c = (total - n * left_out) / (2 * inner * outer) - (r - left_out) / inner
        d, kc, cc = 1 + 2 * c, self._multiply(c), c * c
        s1, s2, s3, ckc = c.sum(), cc.sum(), (cc * c).sum(), (c * kc).sum()
        squares = q + 2 * (c * r + kc + c * s1) + n * cc + s2
        cubes = self._multiply(np.ones(self.n), 3).sum() + 6 * ((c * q + cc * r).sum() + ckc)
        of_kernel = kernels.trace_of_cube(*self.windows)
        triangles = of_kernel + 6 * (r * (kc + s1 * c)).sum() + 3 * (n * ckc + s2 * total)
        sums = Invariants.of_blocks(
            own=[d.sum(), (d * d).sum(), (d * d * d).sum()],
            variance=np.float64(self.variance),  # type: ignore[arg-type]
            cubes=cubes + 2 * n * s3 + 6 * s1 * s2,
            weighted=(d * squares).sum(),
            form=(d * (r + 2 * kc)).sum() + 2 * (d * c).sum() * d.sum(),
            triangles=triangles + 2 * s1**3 + 6 * n * s1 * s2,
            diagonal=self.diagonal,
        )
        is_lost = 0 < self.variance**1.5 < _LOST * of_kernel  # nearly all the rows are tied
        return Invariants(*np.array(sums) * (np.nan if is_lost else self.variance > 0))

    def _windows(self, power: int) -> tuple[IntArray, FloatArray]:
        """For the kernel to this power, which is a narrower Gaussian."""
        within = self.within * power**0.5
        nodes = (within * (1 / kernels.STEP)).astype(np.int64)
        spans = nodes[self.starts + self.sizes - 1] + kernels.WINDOW
        return nodes + (spans.cumsum() - spans).repeat(self.sizes), within - kernels.STEP * nodes

    def _multiply(self, weights: FloatArray, power: int = 1) -> FloatArray:
        heed_stop()
        return kernels.multiply(*(self.windows if power == 1 else self._windows(power)), weights)

    def _products(self, firsts: IntArray, windows: FloatArray) -> float:
        parts = _PARTS if self.n >= _THREADED_ROWS else 1
        arguments = *self.windows, firsts, windows
        return sum(
            parallel_map(
                lambda part: kernels.squared_product(*arguments, part, parts), range(parts)
            )
        )

    def _centred(self, whole: float, own: FloatArray, row_sums: FloatArray) -> float:
        """From sum K_ij L_ij, and L's diagonal and row sums in this order."""
        left_out = 1 - self.diagonal
        r, s = self.row_sums - left_out, row_sums - left_out * own
        products, totals = whole - left_out * own.sum(), r.sum() * s.sum()
        return float(centred_product(products, (r * s).sum(), totals, self.n, self.diagonal))


class BandedGrams(Grams):
    """A variable has features, or a band, or neither."""

    def __init__(
        self, features: Features, bands: dict[int, Band], count: int, n: int, diagonal: float
    ) -> None:
        super().__init__(features, count, n, diagonal)
        self.bands = bands

    def permuted(self, permutations: IntArray) -> "BandedGrams":
        plain = super().permuted(permutations)
        moved = dict(enumerate(map(self.bands[0].permuted, permutations))) if self.bands else {}
        copies = BandedGrams(plain.features, moved, plain.count, self.n, self.diagonal)
        copies.__dict__["variance"] = plain.variance
        return copies

    @lazy
    def variance(self) -> FloatArray:
        variance = self.feature_variance()
        variance[list(self.bands)] = [band.variance for band in self.bands.values()]
        return variance

    @lazy
    def invariants(self) -> Invariants:
        sums = np.array(self.feature_invariants())
        found = parallel_map(Band.invariants, list(self.bands.values()))
        for index, of_band in zip(self.bands, found, strict=True):
            sums[:, index] = of_band
        return Invariants(*sums)

    def products(self, others: Grams, pairs: Pairs) -> FloatArray:
        assert isinstance(others, BandedGrams)
        products = super().products(others, pairs)
        if not (self.bands or others.bands):
            return products
        xs, ys, (left, right) = self._forms(), others._forms(), pairs.indices()
        for pair in np.flatnonzero(np.isnan(products)):
            x, y = xs.get(left[pair]), ys.get(right[pair])
            band, other = (x, y) if isinstance(x, Band) else (y, x)
            if isinstance(band, Band) and other is not None:
                heed_stop()
                products.flat[pair] = (
                    band.cross(other) if isinstance(other, Band) else band.cross_features(other)
                )
        return products

    def _forms(self) -> dict[int, Band | FloatArray]:
        groups = self.features.groups
        return {at: one for group in groups for at, one in zip(*group, strict=True)} | self.bands
