"""Estimators that weigh pairs of rows by a Gaussian kernel: Muller's, and Hall and Marron's.

The weights are formed a tile at a time: a small box of sites against all those within its reach.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, sqrt
from typing import TypeVar

import numpy as np

from covaria.basics import BoolArray, FloatArray, InputError, IntArray, slices
from covaria.executors.threads import parallel_map
from covaria.kernels.cpu.neighbours import TIE
from covaria.noise.design import LEVEL_DISTANCE, Design, Outputs
from covaria.noise.neighbours import query_pieces

Value = TypeVar("Value")

MOST_NEIGHBOURS = 25
"""The automatic bandwidth stops growing here: more would cost time and gain almost nothing."""
ISOLATED = 9.0
"""A row this many times the usual squared distance from its neighbours says nothing of the bias."""
MOST_LEVERAGE = 8.0
_BOX_SITES = 64
_BOXES_PER_CALL = 8
_SCANNED_SITES, _SMALL_BALL = 4096, 1.5
"""A tree beats a scan of more sites than this, if the ball holds few of them."""
_NEGLIGIBLE = 28.0
"""A weight below exp(-28) of a row's largest one is left out."""


def survey(design: Design, bandwidth: float | None = None) -> tuple[FloatArray, float]:
    """The distance from each site's rows to the nearest other row, and the bandwidth.

    The automatic one is the median distance to neighbour n^(1/3), over twice the dimension's root.
    """
    rank = min(ceil(np.cbrt(design.n) - 1e-9), MOST_NEIGHBOURS, design.n - 1)
    ranks = [1, rank if bandwidth is None else 1]
    length = min(ranks[1] + 1, len(design.sites))

    def measure(piece: slice) -> FloatArray:
        distances, sites = design.nearest(design.sites[piece], length)
        if len(design.sites) == design.n:
            return distances[:, ranks]
        passed = design.counts[sites].cumsum(axis=1)[..., None] > ranks
        return np.take_along_axis(distances, passed.argmax(axis=1), axis=1)

    nearest, reach = np.vstack(parallel_map(measure, query_pieces(design), "Finding neighbours")).T
    if bandwidth is None:
        bandwidth = float(np.median(reach[design.site_of_place])) / (2 * sqrt(design.dimension))
    return nearest, bandwidth


@dataclass(frozen=True)
class Tile:
    """Weights of pairs of sites, with a leading axis for the bandwidth h and perhaps 2h."""

    sites: IntArray
    partners: IntArray
    weights: FloatArray
    """(bandwidths, sites, partners): the sum of w_ij over rows i and j of two different sites."""
    own: FloatArray
    """(bandwidths, sites): the same sum over pairs of rows within a site."""
    spreads: FloatArray
    """(bandwidths, sites): a row's weighted mean squared distance."""


class MullerWeights:
    """w_ij = K_ij / sum_k K_ik over j, k != i, reducing Reyhani and Lendasse's equation 6 to

    U = (1 / n) sum_ij w_ij (y_i - y_j)^2 / 2.

    From the second use on, tiles are kept if they hold at most `kept_cells` weights in all.
    """

    def __init__(
        self, design: Design, bandwidth: float | None, debias: bool, kept_cells: int = 0
    ) -> None:
        self.design, self.kept_cells = design, kept_cells
        self.nearest, self.bandwidth = survey(design, bandwidth)
        self.widths = 2 if debias and self.bandwidth else 1
        self.widest = _in_range(self.bandwidth * self.widths)
        self.reach = np.hypot(self.nearest, sqrt(2 * _NEGLIGIBLE) * self.widest)
        self.boxes = _boxes(design, self.reach >= LEVEL_DISTANCE)
        self.kept: dict[int, Tile] = {}
        self.allowance = 0

    def half_squares(self, outputs: Outputs) -> FloatArray:
        """U for each output."""
        replicates = self.design.replicate_variances(outputs)

        def add_up(tile: Tile) -> FloatArray:
            # A local origin keeps the digits of noise that is small beside the range of y.
            origin = outputs.means[tile.sites[0]]
            near, far = outputs.means[tile.sites] - origin, outputs.means[tile.partners] - origin
            squares = tile.weights.sum(axis=2) @ (near**2 + outputs.variances[tile.sites])
            squares += tile.weights.sum(axis=1) @ (far**2 + outputs.variances[tile.partners])
            products = np.einsum("hso,so->ho", tile.weights @ far, near)
            return squares / 2 - products + tile.own @ replicates[tile.sites]

        return self.average(add_up)

    def average(self, add_up: Callable[[Tile], FloatArray]) -> FloatArray:
        """The mean over rows of what `add_up` sums by bandwidth, less any bias."""
        design = self.design
        spreads = np.empty((self.widths, len(design.sites)))

        def visit(boxes: slice) -> FloatArray:
            sums = []
            for box in range(boxes.start, boxes.stop):
                tile = self.kept.get(box) or self._tile(self.boxes[box])
                if tile.weights.size * len(self.boxes) <= self.allowance:
                    self.kept[box] = tile
                spreads[:, tile.sites] = tile.spreads
                sums.append(add_up(tile))
            return np.sum(sums, axis=0)

        sums = parallel_map(visit, slices(len(self.boxes), _BOXES_PER_CALL), "Weighing pairs")
        self.allowance = self.kept_cells
        means = np.sum(sums, axis=0) / design.n
        return means[0] - _leverage(spreads[:, design.site_of_place]) * (means[-1] - means[0])

    def _tile(self, sites: IntArray) -> Tile:
        design, nearest, widest = self.design, self.nearest[sites, None], self.widest
        partners, squares, selves = _within_reach(design, sites, self.reach[sites].max())
        weights = np.empty((self.widths, *squares.shape))
        # Measuring from the nearest row changes no ratio, and saves isolated rows from 0 / 0.
        # A kernel so narrow that it would see rounding measures from the end of the tie instead.
        tied = (nearest * (1 + TIE) + design.slack) ** 2
        floor = np.where(tied - nearest**2 > 1e-4 * widest**2, tied, nearest**2)
        _gaussian(np.subtract(squares, floor, out=weights[-1]), widest, weights[-1])
        if self.widths == 2:
            np.square(np.square(weights[1], out=weights[0]), out=weights[0])
        weights[:, *selves] = 0.0
        counts = design.counts[sites]
        if len(design.sites) < design.n:
            weights *= design.counts[partners]
        totals = weights.sum(axis=2) + (counts - 1)
        spreads = np.einsum("hsp,sp->hs", weights, squares) / totals
        weights *= (counts / totals)[..., None]
        return Tile(sites, partners, weights, counts * (counts - 1) / totals, spreads)


def _leverage(spreads: FloatArray) -> float:
    """How far beyond U(h), in steps of U(2h) - U(h), the mean squared distance would reach zero."""
    usual = spreads[0] <= ISOLATED * np.median(spreads[-1])
    narrow, wide = spreads[0, usual].mean(), spreads[-1, usual].mean()
    return min(narrow / (wide - narrow), MOST_LEVERAGE) if wide > narrow * (1 + 1e-9) else 0.0


def muller(
    design: Design, outputs: Outputs, bandwidth: float | None = None, debias: bool = True
) -> FloatArray:
    return MullerWeights(design, bandwidth, debias).half_squares(outputs)


def hall_marron(design: Design, outputs: Outputs, bandwidth: float | None = None) -> FloatArray:
    """|y - Wy|^2 / tr (I - W)'(I - W), for the Nadaraya-Watson smoother W."""
    width = _in_range(2 * survey(design)[1] if bandwidth is None else bandwidth)
    reach = sqrt(4 * _NEGLIGIBLE) * width
    boxes = _boxes(design, np.full(len(design.sites), reach >= LEVEL_DISTANCE))

    def add_up(sites: IntArray) -> FloatArray:
        partners, squares, selves = _within_reach(design, sites, reach)
        kernel = _gaussian(squares, width, squares)
        kernel[selves] = 0.0
        counts, theirs, origin = (
            design.counts[sites],
            design.counts[partners],
            outputs.means[sites[0]],
        )
        away = kernel @ theirs
        residuals = away[:, None] * (outputs.means[sites] - origin)
        residuals -= kernel @ (theirs[:, None] * (outputs.means[partners] - origin))
        freedom = (away + counts - 1) ** 2 + (counts - 1) + kernel**2 @ theirs
        return counts / (away + counts) ** 2 @ np.column_stack([residuals**2, freedom])

    sums = np.sum(parallel_map(add_up, boxes, "Weighing pairs"), axis=0)
    if sums[-1] < 1e-6:
        raise InputError(
            f'at a bandwidth of {width:.3g}, "hall_marron" fits each row by itself and leaves no '
            'residual; widen the bandwidth, or use "muller"'
        )
    return (sums[:-1] + design.pure_error(outputs)) / sums[-1]


def _in_range(width: float) -> float:
    """As good as any narrower or wider one, and safe to square."""
    return min(max(width, 1e-150), 1e150)


def _gaussian(squares: FloatArray, width: float, out: FloatArray) -> FloatArray:
    # The limit keeps even a fourth power clear of subnormal numbers, which are slow.
    variance = 2 * width**2
    np.clip(squares, 0.0, 150 * variance, out=out)
    out *= -1 / variance
    return np.exp(out, out=out)


def _boxes(design: Design, crosses_levels: BoolArray) -> list[IntArray]:
    """The sites in compact groups, each cut in two across its longest side until it is small.

    Sites whose weights reach into other levels stay apart, lest they widen the tiles of the rest.
    """
    everything = np.arange(len(design.sites))
    if design.dimension == 1:
        return [everything[piece] for piece in slices(len(everything), 2 * _BOX_SITES)]
    boxes, waiting, places = [], [everything], design.sites
    if design.coded:
        groups = everything[crosses_levels], everything[~crosses_levels]
        waiting, places = [group for group in groups if len(group)], places.copy()
        places[crosses_levels, : design.coded] = 0.0
    while waiting:
        sites = waiting.pop()
        if len(sites) <= _BOX_SITES:
            boxes.append(sites)
            continue
        points, half = places[sites], len(sites) // 2
        sites = sites[np.argpartition(points[:, np.ptp(points, axis=0).argmax()], half)]
        waiting += [sites[half:], sites[:half]]
    return boxes


def _within_reach(
    design: Design, sites: IntArray, reach: float
) -> tuple[IntArray, FloatArray, tuple[IntArray, IntArray]]:
    """The sites near a box, their squared distances from its own, and where each meets itself."""
    points = design.sites[sites]
    low, high = points.min(axis=0), points.max(axis=0)
    reach = reach * (1 + 2 * TIE) + design.slack
    # Sites are sorted by their first coordinate, so those near enough in it form a slab.
    first = design.sites[:, 0]
    start, stop = first.searchsorted(low[0] - reach), first.searchsorted(high[0] + reach, "right")
    partners = np.arange(start, stop)
    if design.coded and reach >= LEVEL_DISTANCE:
        outside = np.maximum(np.maximum(low - design.sites, design.sites - high), 0.0)
        for column in range(design.coded):
            is_new = np.isin(design.sites[:, column], points[:, column], invert=True)
            outside[:, column] = LEVEL_DISTANCE * is_new
        partners = np.flatnonzero(np.einsum("ij,ij->i", outside, outside) <= reach**2)
    elif design.dimension > 1:
        radius = reach + np.linalg.norm(high - low) * (0.5 + TIE)
        if stop - start > _SCANNED_SITES and radius < _SMALL_BALL:
            found = design.tree.query_ball_point((low + high) / 2, radius)
            partners = np.sort(np.array(found, np.int64))
        others = design.sites.take(partners, axis=0)
        outside = np.maximum(np.maximum(low - others, others - high), 0.0)
        partners = partners[np.einsum("ij,ij->i", outside, outside) <= reach**2]
    squares = design.squared_distances(sites, partners)
    return partners, squares, (np.arange(len(sites)), partners.searchsorted(sites))
