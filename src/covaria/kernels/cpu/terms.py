"""The passes over the rows that set up the penalised terms of a fit."""

from numba import uint64

from covaria.basics import FloatArray, RowArray
from covaria.kernels.cpu.compiler import fused, kernel
from covaria.kernels.cpu.pairwise import exp_negative


@kernel
def decay(values: FloatArray, first: int) -> None:
    """Replace each value by exp(-value), from this column on."""
    for row in range(len(values)):
        line = values[row, first:]
        for at in range(len(line)):
            line[at] = exp_negative(line[at])


@fused
def _add_multiple(total: FloatArray, factor: float, line: FloatArray) -> None:
    for at in range(len(line)):
        total[at] += factor * line[at]


@kernel
def add_sparse_products(
    starts: RowArray,
    places: RowArray,
    entries: FloatArray,
    dense: FloatArray,
    own: FloatArray,
    crossed: FloatArray,
) -> None:
    """With S some rows of a CSR matrix, add a triangle of S'S to `own`, and S'`dense` to `crossed`.

    The triangle and its transpose add up to S'S. SciPy takes three times as long over the two.
    """
    for row in range(len(dense)):
        first, stop = uint64(starts[row]), uint64(starts[row + 1])
        for at in range(first, stop):
            entry, line = entries[at], own[places[at]]
            for other in range(first, at):
                line[places[other]] += entry * entries[other]
            line[places[at]] += entry * entry / 2
            _add_multiple(crossed[places[at]], entry, dense[row])
