"""Scalar variables on the GPU: sorted once, then crossed in O(n log n)."""

from functools import partial
from typing import Self

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.data.on_gpu import cells_on_gpu
from covaria.data.variables import Variables
from covaria.inference.moments import Invariants
from covaria.kernels.centring import centred_variance
from covaria.kernels.cuda import distance, folding
from covaria.kernels.cuda.arrays import GpuArray, gpu
from covaria.kernels.cuda.compiler import TILE, TILE_BITS
from covaria.kernels.cuda.runs import lanes_for, sums_before, sweep
from covaria.measures.cuda.batches import in_batches
from covaria.measures.distance.forms import Summable

_MOST_CHUNKS = 4096
"""In one segment. A single thread adds up a bucket's cells."""


class GpuScalars(Summable):
    """Sorted variables about their medians: see `kernels.cuda.folding`."""

    def __init__(self, variables: Variables, diagonal: float) -> None:
        xp, cells = gpu().xp, cells_on_gpu(variables)
        (k, n), lanes = cells.shape, lanes_for(variables.n)
        self.n, self.diagonal = n, diagonal
        # Along an axis, CuPy sorts a row number with each cell, which one long variable can spare.
        order = xp.argsort(cells, axis=1) if k > 1 else xp.argsort(cells[0])[None]
        self.order = xp.ascontiguousarray(order, np.int32)
        self.values, self.row_sums, powers = xp.empty((k, n)), xp.zeros((k, n)), xp.empty(k)
        folding.fold.launch(k * lanes, cells, self.order, diagonal, lanes, self.values, powers)

        def launch(run: int, table: GpuArray) -> None:
            arguments = self.values, diagonal, run, table, self.row_sums
            folding.row_sums_in_runs.launch(k * table.shape[1], *arguments)

        sums = sweep(launch, k, n, folding.OWN_SUMS, depth=2)
        self.power, self.total = gpu().download(powers), sums[folding.TOTAL].copy()
        squares, row_squares = sums[folding.SQUARES], sums[folding.ROW_SQUARES]
        self.variance = centred_variance(squares, row_squares, self.total, n, diagonal)

    def permuted(self, permutations: IntArray) -> Self:
        copies = self._copies(len(permutations))
        copies.values, copies.row_sums = self.values, self.row_sums
        copies.order = gpu().upload(permutations, np.int32).take(self.order[0], axis=1)
        return copies

    @lazy
    def ranks(self) -> GpuArray:
        ranks = gpu().xp.empty(self.order.shape, np.int32)
        folding.invert.launch(ranks.size, self.order, ranks)
        return ranks

    @lazy
    def invariants(self) -> Invariants:
        k, totals = len(self.values), gpu().upload(self.total)

        def launch(run: int, table: GpuArray) -> None:
            arguments = self.values, self.row_sums, totals, self.diagonal, run, table
            folding.invariants_in_runs.launch(k * table.shape[1], *arguments)

        sums = sweep(launch, k, self.n, folding.INVARIANT_SUMS, depth=3)
        d1, d2, d3 = sums[[folding.D1, folding.D2, folding.D3]]
        return Invariants(
            trace=d1,
            diagonal_squares=d2,
            diagonal_cubes=d3,
            squares=2 * sums[folding.OFF_SQUARES] + d2,
            cubes=2 * sums[folding.OFF_CUBES] + d3,
            weighted_squares=sums[folding.WEIGHTED] + d3,
            diagonal_form=2 * sums[folding.FORM] + d3,
            triangles=6 * sums[folding.TRIANGLES] + 3 * sums[folding.WEIGHTED] + d3,
        )

    def by_row(self) -> FloatArray:
        """(k, n), on the host: the values in the order of their rows."""
        return np.take_along_axis(gpu().download(self.values), gpu().download(self.ranks), axis=1)


def cross_scalars(xs: GpuScalars, ys: GpuScalars, left: IntArray, right: IntArray) -> FloatArray:
    """(2, pairs): sum K_ij L_ij, and the sum of the products of row sums."""
    return in_batches(partial(_cross, xs, ys), left, right, xs.n)


def _cross(xs: GpuScalars, ys: GpuScalars, left: GpuArray, right: GpuArray) -> FloatArray:
    xp, pairs, n, lanes = gpu().xp, len(left), xs.n, lanes_for(xs.n)
    laid, scattered = ((xp.empty((2, pairs, n)), xp.empty((pairs, n), np.int32)) for _ in range(2))
    by_lane = xp.empty((2, pairs, lanes))
    distance.gather.launch(
        pairs * lanes,
        *(xs.values, xs.row_sums, xs.order, ys.values, ys.row_sums, ys.ranks),
        *(left, right, xs.diagonal, *laid, by_lane),
    )
    earlier = xp.zeros(pairs)
    for shift in reversed(range(0, (n - 1).bit_length(), TILE_BITS)):
        span = TILE << shift
        segments, longest = pairs * -(-n // span), min(span, n)
        chunk = TILE * max(TILE, longest // (TILE * _MOST_CHUNKS))
        chunks = -(-longest // chunk)
        threads = segments * chunks * TILE
        cells = xp.empty((segments, chunks + 1, 3 * TILE) if chunks > 1 else (1, 1, 1))
        if chunks > 1:
            distance.count_cells.launch(threads, *laid, shift, chunk, cells)
            sums_before.launch(segments * 3 * TILE, cells)
        by_chunk = xp.empty(segments * chunks)
        distance.scatter.launch(threads, *laid, shift, chunk, chunks, cells, *scattered, by_chunk)
        earlier += by_chunk.reshape(pairs, -1).sum(axis=1)
        laid, scattered = scattered, laid
    sums = gpu().download(by_lane.sum(axis=2))
    sums[0] -= 2 * gpu().download(earlier)
    return sums
