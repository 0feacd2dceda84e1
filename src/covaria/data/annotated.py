"""AnnData, in memory or backed by its file: `var` names the columns, `obs` describes the rows."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from covaria.basics import InputError, IntArray, slices
from covaria.data.in_memory import ArraySource, as_slice
from covaria.data.memory import available_bytes
from covaria.data.sources import Reader, Source, Subset, View
from covaria.data.sparse import SparseSource
from covaria.data.stored import Recipe, Stored
from covaria.data.variables import Block
from covaria.messages import Option
from covaria.text import unknown

Guard = Callable[[], AbstractContextManager[None]]
"""It surrounds each read of a file."""

_BAND_ENTRIES = 1 << 22


class Annotated(View):
    def __init__(self, matrix: Source, names: Any, annotations: Source | None) -> None:
        super().__init__(matrix)
        self.names, self.annotations = list(names), annotations

    def read_through(self, read: Reader, positions: IntArray) -> Block:
        return read(positions)


def is_anndata(data: Any) -> bool:
    anndata = sys.modules.get("anndata")
    return anndata is not None and isinstance(data, anndata.AnnData)


def layer_of(data: Any, layer: str | None) -> tuple[Any, Any]:
    """Return the matrix and the names of its columns. A backed matrix stays in its file."""
    layers = [name for name in data.layers if name is not None]
    # Asking a backed view for its X would read it, and only private names say what it is a view of.
    whole = data._adata_ref if data.isbacked and data.is_view else data
    check_layer(layer, layers + ["raw"] * (data.raw is not None), whole.X is not None)
    if layer in layers:
        return data.layers[layer], data.var_names
    matrix, names = (
        (whole.X, data.var_names) if layer is None else (whole.raw.X, whole.raw.var_names)
    )
    if whole is data or (source := open_backed(matrix)) is None:
        return matrix, names
    rows, columns = (np.arange(size) for size in matrix.shape)
    source = source.on_rows(rows[data._oidx])
    return Subset(source, columns[data._vidx]) if layer is None else source, names


def check_layer(layer: str | None, layers: list[str], has_x: bool) -> None:
    if layer is None and not has_x:
        raise InputError("it has no X; name a matrix with ", Option("layer", ...))
    if layer is not None and layer not in layers:
        raise InputError(unknown("layer", layer, layers) if layers else "it has X, and no layers")


def open_backed(matrix: Any, guard: Guard = nullcontext) -> Source | None:
    """Return None for a matrix that is in memory."""
    if type(matrix).__module__.startswith(("h5py", "zarr")):
        return _BackedColumns(matrix, guard)
    if not hasattr(matrix, "to_memory"):
        return None
    with guard():
        stored = _Compressed(matrix)
    return _BackedRows(stored, guard) if matrix.format == "csr" else _BackedColumns(stored, guard)


class _Compressed:
    """The three arrays of a backed sparse matrix. A line is a row of CSR, or a column of CSC.

    AnnData's own slicing leans on SciPy's private methods, and some pairs of releases fail at it.
    """

    def __init__(self, matrix: Any) -> None:
        self.values, self.places = matrix.group["data"], matrix.group["indices"]
        self.starts, self.shape = matrix.group["indptr"][:].astype(np.int64), matrix.shape
        self.length = matrix.shape[matrix.format == "csr"]

    def lines(self, first: int, stop: int) -> Any:
        """Return these lines as the rows of a CSR matrix."""
        from scipy.sparse import csr_matrix

        run, starts = slice(self.starts[first], self.starts[stop]), self.starts[first : stop + 1]
        arrays = self.values[run], self.places[run], starts - starts[0]
        try:
            lines = csr_matrix(arrays, (stop - first, self.length))
            lines.check_format()
        except ValueError as error:
            raise InputError(f"the sparse matrix in the file is damaged ({error})") from None
        return lines


class _BackedColumns(Stored):
    """A dense matrix, or a sparse one stored by column, which is read a piece at a time."""

    def __init__(self, stored: Any, guard: Guard) -> None:
        self.stored, self.guard = stored, guard
        self.n_rows, self.names = stored.shape[0], range(stored.shape[1])

    def compact_cells(self, positions: IntArray) -> IntArray:
        if not isinstance(self.stored, _Compressed):
            return super().compact_cells(positions)
        entries = self.stored.starts[positions + 1] - self.stored.starts[positions]
        return np.minimum(2 * entries + 4, self.n_rows)

    def recipe(self, positions: IntArray) -> Recipe:
        from scipy.sparse import vstack

        with self.guard():  # It is read now, as an open file cannot be sent to a worker.
            if not isinstance(self.stored, _Compressed):
                return partial(ArraySource, self.stored[:, as_slice(positions)])
            runs = np.split(positions, np.flatnonzero(np.diff(positions) > 1) + 1)
            lines = [self.stored.lines(run[0], run[-1] + 1) for run in runs]
        return partial(SparseSource, vstack(lines).T)


class _BackedRows(SparseSource):
    """A sparse matrix stored by row, of which any column takes the whole file to read.

    So it is turned over once, a band at a time, and only its sparse form by column is held. That
    waits until it is known which rows are wanted.
    """

    def __init__(self, stored: _Compressed, guard: Guard, rows: IntArray | None = None) -> None:
        self.stored, self.guard, self.rows, self.lock = stored, guard, rows, Lock()
        self.n_rows = stored.shape[0] if rows is None else len(rows)
        self.names, self.by_column = range(stored.shape[1]), None

    def on_rows(self, rows: IntArray) -> Source:
        if self.by_column is not None or (np.diff(rows) <= 0).any():
            return super().on_rows(rows)
        return _BackedRows(self.stored, self.guard, rows if self.rows is None else self.rows[rows])

    @property
    def matrix(self) -> Any:
        with self.lock:
            if self.by_column is None:
                with self.guard():
                    self.by_column = self._turned()
        return self.by_column

    def _turned(self) -> Any:
        from scipy.sparse import csc_array

        (height, width), entries = self.stored.shape, int(self.stored.starts[-1])
        dtype, index = self.stored.values.dtype, np.dtype("i4" if entries < 2**31 else "i8")
        wanted = entries if self.rows is None else np.diff(self.stored.starts)[self.rows].sum()
        if (needed := wanted * (index.itemsize + dtype.itemsize)) > available_bytes():
            raise InputError(
                f"the sparse matrix is stored by row, and its {wanted:,} entries need "
                f"{needed / 1e9:,.1f} GB of memory; one stored by column (CSC) is read in pieces"
            )
        bands = slices(height, height * _BAND_ENTRIES // max(entries, 1))
        counts = sum(np.diff(self._band(band).indptr).astype(np.int64) for band in bands)
        starts = np.r_[0, np.cumsum(counts)].astype(index)
        values, rows = np.empty(starts[-1], dtype), np.empty(starts[-1], index)
        ends, above = starts[:-1].astype(np.int64), 0
        for part in map(self._band, bands):
            lengths = np.diff(part.indptr)
            places = np.repeat(ends - part.indptr[:-1], lengths) + np.arange(part.nnz)
            values[places], rows[places] = part.data, part.indices + above
            ends, above = ends + lengths, above + part.shape[0]
        return csc_array((values, rows, starts), (self.n_rows, width))

    def _band(self, band: slice) -> Any:
        part = self.stored.lines(band.start, band.stop)
        if self.rows is not None:
            first, last = np.searchsorted(self.rows, [band.start, band.stop])
            part = part[self.rows[first:last] - band.start]
        part = part.tocsc()
        part.sum_duplicates()
        return part
