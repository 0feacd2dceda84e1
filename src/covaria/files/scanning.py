"""`scan`: Parquet and .npy files as tables whose columns are read on demand."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.data.names import Names, find_columns
from covaria.data.sources import ArraySource, FrameSource, Source, as_slice
from covaria.data.stored import Recipe, Stored
from covaria.files.formats.signatures import PANDAS_INDEX, damaged, format_of
from covaria.files.wanted import NO_COLUMNS

_MAPPED_BYTES = 1 << 24
"""Mapped pages count as a process's memory, so only this much of a file is mapped at a time."""


class Scan(Stored):
    """The columns of a file. It holds their names and nothing else: see `scan`."""

    def __init__(self, file: "_Npy | _Parquet", names: Names, in_file: IntArray) -> None:
        self.file, self.names, self.in_file, self.n_rows = file, names, in_file, file.n_rows

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.names)

    def recipe(self, positions: IntArray) -> Recipe:
        return partial(self.file.load, self.in_file[positions])

    def narrowed(self, positions: IntArray) -> "Scan":
        names = [self.names[at] for at in positions.tolist()]
        return Scan(self.file, names, self.in_file[positions])

    def __repr__(self) -> str:
        return "<scan of {}: {:,} rows, {:,} columns>".format(self.file.path, *self.shape)


def scan(
    path: str | PathLike[str],
    *,
    columns: Iterable[Hashable] | Hashable | None = None,
    exclude: Iterable[Hashable] | Hashable = (),
    transpose: bool = False,
) -> Scan:
    """Open a Parquet or .npy file as X, without reading it.

    Tasks then read it by blocks of columns, so it may be larger than memory. With `client=`, each
    worker reads its own columns, and so must find the file at the same path. Columns have the
    types stored in the file: text is a category, even if it looks like numbers.

    Parameters
    ----------
    path : path
        An uncompressed .npy file, whose columns are named 0, 1, ..., or a Parquet file.
    columns, exclude : names, optional
        The columns to keep and to leave out.
    transpose : bool
        The .npy file has a variable in each row, which is also the quickest layout to read.

    Examples
    --------
    >>> import tempfile, covaria
    >>> x = np.random.default_rng(0).uniform(-1, 1, (300, 50))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/x.npy", x)
    ...     covaria.screen(scan(f"{folder}/x.npy"), x[:, 7] ** 2).top(1)
    [7]
    """
    if not isinstance(path, str | PathLike):
        raise TypeError(f"scan takes the path of a file, not {type(path).__name__}")
    path = Path(path).expanduser().absolute()
    with _reading(path):
        with path.open("rb") as file:
            name = format_of(file.read(8))
        if name not in ("Parquet", ".npy"):
            raise InputError("it is neither Parquet nor .npy; read_table reads other formats")
        table = (_Parquet if name == "Parquet" else _Npy).open(path, transpose)
    if columns is None and isinstance(exclude, tuple) and not exclude:
        return table
    kept = np.arange(len(table.names)) if columns is None else find_columns(table.names, columns)
    kept = np.setdiff1d(kept, find_columns(table.names, exclude))
    if not len(kept):
        raise InputError(NO_COLUMNS)
    return table.narrowed(kept)


@contextmanager
def _reading(path: Path, size: int | None = None) -> Iterator[None]:
    """Given the size that the file had when it was scanned, also make sure that it still has it."""
    try:
        if size is not None and path.stat().st_size != size:
            raise InputError("it has changed since it was scanned")
        yield
    except InputError as error:
        raise InputError(f"cannot scan {path}: ", error.message) from None
    except OSError as error:
        hint = "" if size is None else "; it must stay at this path, for every worker too"
        raise InputError(f"cannot scan {path}: {error.strerror or error}{hint}") from None


@dataclass(frozen=True)
class _Npy:
    path: Path
    size: int
    offset: int
    dtype: np.dtype[Any]
    n_rows: int
    n_columns: int
    by_column: bool
    """Whether the cells of a column lie together."""

    @classmethod
    def open(cls, path: Path, transpose: bool) -> Scan:
        try:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise damaged(".npy", error) from None
        if array.dtype.names:
            raise InputError("it holds records; save it as Parquet, or use read_table")
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufmMSU":
            raise InputError(
                f"it holds {array.dtype} of shape {array.shape}; a table has rows and columns "
                "of real numbers, times or text"
            )
        table = array[:, None] if array.ndim == 1 else array
        table = table.T if transpose else table
        layout = *table.shape, table.flags.f_contiguous
        file = cls(path, path.stat().st_size, array.offset, array.dtype, *layout)
        return Scan(file, range(file.n_columns), np.arange(file.n_columns))

    def load(self, positions: IntArray) -> Source:
        tile = np.empty((self.n_rows, len(positions)), self.dtype, "F" if self.by_column else "C")
        with _reading(self.path, self.size), self.path.open("rb") as file:
            if self.by_column:
                for column, position in zip(tile.T, positions.tolist(), strict=True):
                    file.seek(self.offset + position * column.nbytes)
                    file.readinto(column.view(np.uint8).data)
                return ArraySource(tile)
            row_bytes, wanted = self.n_columns * self.dtype.itemsize, as_slice(positions)
            step = max(1, _MAPPED_BYTES // row_bytes)
            for start in range(0, self.n_rows, step):
                band, offset = tile[start : start + step], self.offset + start * row_bytes
                shape = len(band), self.n_columns
                band[:] = np.memmap(file, self.dtype, "r", offset, shape)[:, wanted]
        return ArraySource(tile)


@dataclass(frozen=True)
class _Parquet:
    path: Path
    size: int
    n_rows: int

    @classmethod
    def open(cls, path: Path, transpose: bool) -> Scan:
        if transpose:
            raise InputError("Parquet is stored by column, so only read_table can transpose it")
        with _parquet(path) as (pl, table):
            names = table.collect_schema().names()
            n_rows = table.select(pl.len()).collect().item()
        whole = Scan(cls(path, path.stat().st_size, n_rows), names, np.arange(len(names)))
        is_data = [not PANDAS_INDEX.fullmatch(name) for name in names]
        return whole.narrowed(np.flatnonzero(is_data))

    def load(self, positions: IntArray) -> Source:
        import narwhals as nw

        with _reading(self.path, self.size), _parquet(self.path) as (pl, table):
            frame = table.select(pl.nth(positions.tolist())).collect()
        return FrameSource(nw.from_native(frame), frame.columns)


@contextmanager
def _parquet(path: Path) -> Iterator[tuple[Any, Any]]:
    import polars as pl

    try:
        yield pl, pl.scan_parquet(path, glob=False, hive_partitioning=False)
    except pl.exceptions.DuplicateError:
        raise InputError("it repeats a column name; rename one") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise damaged("Parquet", error) from None
