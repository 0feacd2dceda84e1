"""How a column is shared among threads, and the running sums that join their parts.

In *lanes*, thread t takes places t, t + lanes, ..., so that neighbours read neighbouring memory.
Where order matters, each takes a *run* of consecutive places instead.
"""

from collections.abc import Callable
from math import isqrt

from covaria.basics import FloatArray
from covaria.kernels.cuda.arrays import GpuArray, gpu
from covaria.kernels.cuda.compiler import Floats3, cuda, kernel

_LONGEST_LANE = 256


def lanes_for(n: int) -> int:
    return max(isqrt(n), -(-n // _LONGEST_LANE))


def sweep(
    launch: Callable[[int, GpuArray], None], k: int, n: int, sums: int, depth: int
) -> FloatArray:
    """(sums, k): the final values of running sums over k columns of n places.

    `launch(run, table)` starts each run from its row of the table, and leaves there what it added.
    A sum whose terms use other running sums is right one pass after they are, hence `depth` passes.
    """
    run = isqrt(n) + 1  # so that rounding grows as the root of n
    table = gpu().xp.zeros((k, -(-n // run) + 1, sums))
    for _ in range(depth):
        launch(run, table)
        sums_before.launch(k * sums, table)
    return gpu().download(table[:, -1]).T


@kernel
def sums_before(table: Floats3) -> None:
    """Each entry becomes the sum of those before it on the middle axis; the last is the total."""
    count, steps, width = table.shape
    for unit in range(cuda.grid(1), count * width, cuda.gridsize(1)):
        outer, inner = unit // width, unit % width
        total = 0.0
        for step in range(steps - 1):
            term = table[outer, step, inner]
            table[outer, step, inner] = total
            total += term
        table[outer, steps - 1, inner] = total
