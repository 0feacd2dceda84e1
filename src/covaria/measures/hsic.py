"""The Hilbert-Schmidt independence criterion (Gretton et al., 2005; Song et al., 2012)."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.checks import check_choice, check_positive
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.kernels.cpu.gaps import gaps_at
from covaria.kernels.cpu.pairwise import GAUSSIAN
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.shared.banded import Band, BandedGrams
from covaria.measures.shared.features import Features
from covaria.measures.shared.gaussian import EXACT, gaussian_factor
from covaria.measures.shared.ranks import coordinate_rows, rank_points
from covaria.measures.shared.streaming import centred_sums, make_cloud

MEDIAN_ROWS = 1000
"""A longer vector's median distance is that of a sample of this many rows."""
_USUAL_RANK, _MOST_RANK = 64, 160
"""Beyond the first in a long variable, and the second in any, a band is quicker."""
_RANK_PER_BANDWIDTH = 2.6
_FEATURE_CELLS = 1 << 22
_APART = 100.0
"""Bandwidths between two levels of a category, whose kernel is then 0."""
_FARTHEST = 1e150


@dataclass(frozen=True)
class Kernels:
    points: FloatArray
    """(k, d, n), in bandwidths."""
    grams: BandedGrams
    """These serve scalars, categories, and vectors with few different rows."""


@dataclass(frozen=True, kw_only=True)
class HSIC(Measure[Kernels]):
    """The covariance of two Gaussian kernel matrices. A category's kernel is 1 within a level.

    A scalar's matrix is, to rounding, a product of features of which each row has few, so it takes
    O(n log n) time. Vectors take O(n^2) time and O(n) memory.

    Parameters
    ----------
    bandwidth : float, optional
        Sigma in exp(-d^2 / (2 sigma^2)), in the units of the data. By default each variable has
        its own: the median of its distances that are not 0.
    bias_corrected : bool
        The unbiased estimator, which can be negative; otherwise trace(KHLH) / n^2.
    normalised : bool
        Divide by the root of HSIC(x, x) HSIC(y, y), so that the score is at most 1.
    """

    bandwidth: float | None = None
    bias_corrected: bool = True
    normalised: bool = True

    name = "hsic"
    title = "HSIC"
    cost = "n log n; vectors n^2"
    takes_vectors = True
    takes_categories = True
    least_rows = 4

    def __post_init__(self) -> None:
        check_positive((self, "bandwidth"), self.bandwidth)
        check_choice((self, "bias_corrected"), self.bias_corrected, (True, False))
        check_choice((self, "normalised"), self.normalised, (True, False))

    def prepare(self, variables: Variables) -> Kernels:
        coordinates = coordinate_rows(variables)
        ranks, points = rank_points(coordinates), np.empty_like(coordinates)
        diagonal = 1.0 - self.bias_corrected
        bands: dict[int, Band] = {}

        def prepare_one(index: int) -> FloatArray | None:
            order, tied = ranks.order[index], int(ranks.tied_pairs[index])
            points[index] = self._in_bandwidths(coordinates[index], variables.kind, order, tied)
            features = _features(points[index], order, ranks.below[index])
            if features is None and points.shape[1] == 1:
                bands[index] = Band(points[index, 0, order], order, diagonal)
            return features

        features = Features.of(parallel_map(prepare_one, range(len(variables))))
        return Kernels(points, BandedGrams(features, bands, len(points), ranks.n, diagonal))

    def _in_bandwidths(self, x: FloatArray, kind: Kind, order: RowArray, tied: int) -> FloatArray:
        if kind is Kind.CATEGORY:
            return _APART * x
        shrink = 0.25 if np.abs(x).max() > 1e300 else 1.0  # so that no difference overflows
        x = shrink * x
        rising = x.take(order, axis=1)
        width = shrink * self.bandwidth if self.bandwidth else _median_distance(rising, tied)
        with np.errstate(over="ignore"):
            return np.clip((x - rising[:, [len(order) // 2]]) / width, -_FARTHEST, _FARTHEST)

    def permute(self, variable: Variables, prepared: Kernels, permutations: IntArray) -> Kernels:
        points = np.empty((len(permutations), *prepared.points.shape[1:]))
        np.put_along_axis(points, permutations[:, None], prepared.points, axis=2)
        return Kernels(points, prepared.grams.permuted(permutations))

    def score(self, xs: Kernels, ys: Kernels, pairs: Pairs) -> FloatArray:
        n, (left, right) = xs.grams.n, pairs.indices()
        products = xs.grams.products(ys.grams, pairs).ravel()
        variances = xs.grams.variance[left] * ys.grams.variance[right]
        for pair in np.flatnonzero(np.isnan(products)):
            x, y = (
                make_cloud(GAUSSIAN, points.T * 0.5**0.5)
                for points in (xs.points[left[pair]], ys.points[right[pair]])
            )
            diagonals = None if self.bias_corrected else (np.ones(n), np.ones(n))
            products[pair], of_x, of_y = centred_sums(x, y, diagonals)
            variances[pair] = of_x * of_y
        scale = np.sqrt(variances) if self.normalised else self._terms(n)
        scores = products / np.where(variances > 0, scale, np.inf)
        return np.clip(scores, -1.0 * self.bias_corrected, 1.0).reshape(pairs.shape) + 0.0

    def log_pvalues(self, xs: Kernels, ys: Kernels, pairs: Pairs, scores: FloatArray) -> FloatArray:
        norms = np.sqrt(xs.grams.variance[pairs.left] * ys.grams.variance[pairs.right])
        products = scores * (norms if self.normalised else self._terms(xs.grams.n))
        return xs.grams.log_pvalues(ys.grams, pairs, products)

    def _terms(self, n: int) -> float:
        return float(n * (n - 3 * self.bias_corrected))

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 1e-4 + 2e-9 * n * n if Kind.VECTOR in kinds else 5e-7 + 4e-8 * n


def _median_distance(rising: FloatArray, tied_pairs: int) -> float:
    """Find the median of the distances above 0 between (d, n) points in sorted order."""
    d, n = rising.shape
    if d == 1:
        middle, even = divmod(n * (n - 1) // 2 - tied_pairs - 1, 2)
        low, high = gaps_at(rising[0], tied_pairs + middle, np.empty((n, 5), np.int64))
        return low + (high - low) / 2 if even else low

    from scipy.spatial.distance import pdist

    if n > MEDIAN_ROWS:  # with both ends, so that the sample is not constant
        inner = 1 + np.random.default_rng(0).choice(n - 2, MEDIAN_ROWS - 2, replace=False)
        rising = rising[:, [0, *inner, -1]]
    offsets = rising - np.median(rising, axis=1, keepdims=True)
    sizes = np.abs(offsets).max(axis=0)
    unit = np.ldexp(1.0, np.frexp(np.median(sizes[sizes > 0]))[1])
    with np.errstate(over="ignore"):
        distances = pdist(np.clip(offsets.T / unit, -_FARTHEST, _FARTHEST))
    return float(unit * np.median(distances[distances > 0]))


def _features(points: FloatArray, order: RowArray, below: RowArray) -> FloatArray | None:
    """Centred features whose product is the kernel matrix, if few enough of them will do."""
    d, n = points.shape
    is_first = below == np.arange(n)
    starts = np.flatnonzero(is_first)
    max_rank = max(_USUAL_RANK, min(_MOST_RANK, _FEATURE_CELLS // n))
    sites = points[:, order[starts]]
    if d > 1 and len(starts) > _USUAL_RANK:
        return None
    if d == 1 and np.minimum(_RANK_PER_BANDWIDTH * np.diff(sites), 1).sum() > max_rank:
        return None
    counts = np.diff(starts, append=n).astype(np.float64)
    factor, is_exact = gaussian_factor(sites, counts, EXACT, max_rank)
    if not is_exact:
        return None
    factor -= np.einsum("ri,i->r", factor, counts / n)[:, None]
    distinct = np.empty(n, np.int64)
    distinct[order] = np.cumsum(is_first) - 1
    return factor.take(distinct, axis=1)
