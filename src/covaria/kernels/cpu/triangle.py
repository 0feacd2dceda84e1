"""The Brownian kernel matrices of short scalars, written out so that BLAS can multiply them."""

from covaria.basics import FloatArray
from covaria.kernels.cpu import lanes
from covaria.kernels.cpu.compiler import kernel
from covaria.kernels.cpu.lanes import WIDTH


@kernel
def write_triangles(heights: FloatArray, first: int, last: int, out: FloatArray) -> None:
    """Row after row, K_ij for first <= i < last and j < i, for each variable.

    `heights[variable, side]` holds the folded values by row, and 0 for rows on the other side.
    Rows of both arrays have WIDTH spare places.
    """
    for variable in range(len(heights)):
        lower, upper, triangle = heights[variable, 0], heights[variable, 1], out[variable]
        stride, place = len(lower), 0
        for row in range(first, last):
            own = lanes.splat(lower[row] + upper[row])
            side = stride * (upper[row] > 0)
            for block in range(0, row, WIDTH):
                smaller = lanes.minimum(own, lanes.load(lower, side + block))
                lanes.store(triangle, place + block, smaller)
            place += row
