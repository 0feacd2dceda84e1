"""The pass over the cells of a block that every task needs."""

import math

from covaria.basics import FloatArray
from covaria.kernels.cuda.arrays import GpuArray, gpu
from covaria.kernels.cuda.compiler import Floats2, Floats3, cuda, kernel
from covaria.kernels.cuda.runs import lanes_for


def survey(columns: GpuArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Find the missing cells of each row of a (k, n) array, and its least and greatest other."""
    (k, n), download = columns.shape, gpu().download
    found = gpu().xp.empty((3, k, lanes_for(n)))
    survey_lanes.launch(k * lanes_for(n), columns, found)
    return (
        download(found[0].sum(axis=1)),
        download(found[1].min(axis=1)),
        download(found[2].max(axis=1)),
    )


@kernel
def survey_lanes(columns: Floats2, found: Floats3) -> None:
    (k, n), lanes = columns.shape, found.shape[2]
    for unit in range(cuda.grid(1), k * lanes, cuda.gridsize(1)):
        column, lane = unit // lanes, unit % lanes
        missing, least, greatest = 0.0, math.inf, -math.inf
        for row in range(lane, n, lanes):
            value = columns[column, row]
            if math.isnan(value):
                missing += 1.0
            else:
                least, greatest = min(least, value), max(greatest, value)
        found[0, column, lane] = missing
        found[1, column, lane] = least
        found[2, column, lane] = greatest
