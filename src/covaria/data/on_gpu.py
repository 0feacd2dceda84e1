"""Arrays in a GPU's memory, as sources whose blocks stay there."""

from typing import Any

import numpy as np

from covaria.basics import CONSTANT, INFINITE, MISSING, BoolArray, FloatArray, IntArray, lazy
from covaria.data.columns import EXACT_INTEGERS
from covaria.data.in_memory import ArraySource, as_slice
from covaria.data.sources import Source
from covaria.data.variables import Block, Kind, Variables
from covaria.kernels.cpu.outliers import GAP, MOST_OUTLYING
from covaria.kernels.cuda.arrays import GpuArray, gpu, in_session


class GpuNumbers(Variables):
    """Numbers whose (k, n) `cells` are on the GPU. Asking for `values` copies them to the host."""

    def __init__(self, cells: GpuArray) -> None:
        self.kind, self.cells = Kind.NUMBER, gpu().xp.ascontiguousarray(cells, np.float64)

    @lazy
    def values(self) -> FloatArray:
        return Variables(self.kind, gpu().download(self.cells)).values

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def n(self) -> int:
        return self.cells.shape[1]

    def select(self, which: Any) -> Variables:
        if isinstance(which, slice):
            return GpuNumbers(self.cells[which])
        chosen = np.arange(len(self))[which]
        if not len(chosen):
            return Variables(self.kind, np.empty((0, self.n)))
        return GpuNumbers(_take(self.cells, chosen, axis=0))

    def take_rows(self, rows: IntArray) -> Variables:
        return GpuNumbers(_take(self.cells, rows, axis=1))

    def cut(self, which: IntArray, rows: BoolArray) -> Variables:
        kept = _take(self.cells, which, axis=0)[gpu().upload(rows, np.bool_)]
        return GpuNumbers(kept.reshape(len(which), -1))

    def present(self) -> BoolArray:
        return ~gpu().download(gpu().xp.isnan(self.cells))

    def usable_rows(self) -> IntArray:
        return self.n - self._survey()[0].astype(np.int64)

    def validity_flags(self) -> IntArray:
        missing, least, greatest = self._survey()
        infinite = (least == -np.inf) | (greatest == np.inf)
        return MISSING * (missing > 0) + INFINITE * infinite + CONSTANT * (least >= greatest)

    def changes(self) -> IntArray:
        cells = self.cells
        within = (cells[:, 1:] != cells[:, :-1]).sum(axis=1)
        return gpu().download(within + (cells[:, 0] != cells[:, -1]))

    def may_have_outliers(self) -> BoolArray:
        """Look at five order statistics only, so that a clean variable never leaves the GPU."""
        outer = int(self.n * MOST_OUTLYING / 2)
        ranks = np.array([0, outer, self.n // 2, self.n - 1 - outer, self.n - 1])
        found = gpu().download(_take(gpu().xp.sort(self.cells, axis=1), ranks, axis=1)) / 2
        with np.errstate(invalid="ignore"):
            distances = np.abs(found - found[:, 2:3])
            inner, reach = distances[:, [1, 3]].min(axis=1), distances[:, [0, 4]].max(axis=1)
            return ~(reach / GAP < inner)  # NaN sorts last, and makes a suspect too

    def _survey(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        from covaria.kernels.cuda.cells import survey

        if not self.n:
            return np.zeros(len(self)), np.zeros(len(self)), np.zeros(len(self))
        return survey(self.cells)


class GpuSource(Source):
    """A two-dimensional array of any real dtype and layout."""

    def __init__(self, array: GpuArray) -> None:
        self.array, self.n_rows, self.names = array, len(array), range(array.shape[1])

    def read(self, positions: IntArray) -> Block:
        if not in_session.get():
            return self._read_on_host(positions)
        wanted = as_slice(positions)
        tile = self.array[:, wanted] if isinstance(wanted, slice) else _take(self.array, wanted, 1)
        is_long = tile.dtype.kind in "iu" and tile.dtype.itemsize == 8
        if is_long and max(-int(tile.min()), int(tile.max())) >= EXACT_INTEGERS:
            # These must be shifted before they become floats, which the host knows how to do.
            return self._read_on_host(positions)
        return Block.of(GpuNumbers(tile.T))

    def _read_on_host(self, positions: IntArray) -> Block:
        """Read by views alone, which any thread may copy, whatever its current device."""
        runs = np.split(positions, np.flatnonzero(np.diff(positions) != 1) + 1)
        tile = np.hstack([gpu().download(self.array[:, as_slice(run)]) for run in runs])
        return ArraySource(tile).read(np.arange(len(positions)))


def cells_on_gpu(variables: Variables) -> GpuArray:
    return variables.cells if isinstance(variables, GpuNumbers) else gpu().upload(variables.values)


def _take(array: GpuArray, indices: IntArray, axis: int) -> GpuArray:
    return array.take(gpu().upload(indices, np.int64), axis=axis)
