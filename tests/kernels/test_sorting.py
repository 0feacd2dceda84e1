import numpy as np
import pytest

from covaria.data.variables import Kind, Variables
from covaria.kernels.cpu.cells import transpose
from covaria.kernels.cpu.sorting import sort_columns

LARGEST, SMALLEST = np.finfo(float).max, 5e-324
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "falling": lambda rng, n: -np.arange(n, dtype=float),
    "constant": lambda rng, n: np.full(n, 0.1),
    "extremes": lambda rng, n: rng.choice([LARGEST, -LARGEST, SMALLEST, -SMALLEST, 0.0, -0.0], n),
    "every magnitude": lambda rng, n: rng.choice([-1, 1], n) * 10 ** rng.uniform(-320, 308, n),
    "tight clusters": lambda rng, n: 1e9 * rng.integers(-2, 3, n) + 1e-4 * rng.normal(size=n),
    "nested clusters": lambda rng, n: sum(rng.integers(0, 3, n) * 1e-3**k for k in range(6)),
    "mostly zero": lambda rng, n: np.where(rng.random(n) < 0.95, 0, rng.normal(size=n)),
    "zeros of both signs": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.05),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [1, 2, 3, 7, 25, 26, 200, 512, 513, 5000, 131_072, 131_073, 400_000])
def test_sorting_matches_numpy(shape, n):
    rng = np.random.default_rng(n)
    columns = Variables(
        Kind.NUMBER, [SHAPES[shape](rng, n) for _ in range(2 if n > 5000 else 40)]
    ).values
    values, order = sort_columns(columns)
    np.testing.assert_array_equal(values, np.sort(columns))
    np.testing.assert_array_equal(np.take_along_axis(columns, order, 1), values)
    assert (np.sort(order) == np.arange(n)).all()
    if n <= 5000:  # one column alone takes the radix sort, and its ties must fall the same way
        np.testing.assert_array_equal(sort_columns(columns[:1])[1], order[:1])


@pytest.mark.parametrize("shape", [(1, 1), (7, 30), (30, 7), (8, 8), (33, 9), (71, 70)])
def test_transposition(shape):
    table = np.random.default_rng(0).normal(size=(shape[0], shape[1] + 3))
    np.testing.assert_array_equal(transpose(table[:, 1:-2]), table[:, 1:-2].T)
