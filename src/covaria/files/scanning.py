"""`scan`: Parquet and .npy files as tables whose columns are read on demand."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import FileIO
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.data.in_memory import ArraySource, FrameSource, as_slice
from covaria.data.names import Names, find_columns
from covaria.data.sources import ColumnType, Source
from covaria.data.stored import Recipe, Stored
from covaria.files.formats.opening import Stamp, format_in_place, parts_of, stamp_of, unchanged
from covaria.files.formats.signatures import damaged
from covaria.files.wanted import NO_COLUMNS
from covaria.forks import check_polars

if TYPE_CHECKING:
    from covaria.files.formats.typed import Typed

_BAND_BYTES = 1 << 20
_SEEK_BYTES = 1 << 13
"""Passing over more than this in each row is quicker than reading it."""


class File(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def n_rows(self) -> int: ...

    def load(self, positions: IntArray) -> Source: ...


class Scan(Stored):
    """The columns of a file. It holds their names and nothing else: see `scan`."""

    def __init__(
        self,
        file: File,
        names: Names,
        in_file: IntArray,
        special: Mapping[str, Sequence[int]] | None = None,
    ) -> None:
        """`special` has the file's columns that may be of each `ColumnType`."""
        self.special = special or {}
        self.file, self.names, self.in_file, self.n_rows = file, names, in_file, file.n_rows

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.names)

    def recipe(self, positions: IntArray) -> Recipe:
        return partial(self.file.load, self.in_file[positions])

    def positions_of(self, type_: ColumnType) -> list[int]:
        found = np.flatnonzero(np.isin(self.in_file, self.special.get(type_, ())))
        return found[self.recipe(found)().positions_of(type_)].tolist() if len(found) else []

    def narrowed(self, positions: IntArray) -> "Scan":
        names = [self.names[at] for at in positions.tolist()]
        return Scan(self.file, names, self.in_file[positions], self.special)

    def __repr__(self) -> str:
        return "<scan of {}: {:,} rows, {:,} columns>".format(self.file.path, *self.shape)


class Opened(NamedTuple):
    table: Scan
    """It has every column of the file."""
    labels: Sequence[str]
    """These columns are a pandas index."""
    text: Sequence[int]
    """The columns at these positions are stored as text."""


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
        An uncompressed .npy file, whose columns are named 0, 1, ...; a Parquet file; or a folder of
        Parquet parts. It must not change while it is in use.
    columns, exclude : names, optional
        The columns to keep and to leave out. A pandas index is kept only if it is named here.
    transpose : bool
        The .npy file has a variable in each row, which is also the quickest layout to read.

    Returns
    -------
    Scan
        A table that every task takes as X. It has `names` and `shape`, and holds no cells.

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
    table, index, _ = open_file(Path(path), transpose)
    if columns is None and isinstance(exclude, tuple) and not exclude and not index:
        return table
    if columns is None:
        kept = np.flatnonzero([name not in index for name in table.names])
    else:
        kept = find_columns(table.names, columns)
    kept = np.setdiff1d(kept, find_columns(table.names, exclude))
    if not len(kept):
        raise InputError(NO_COLUMNS)
    return table.narrowed(kept)


def open_file(path: Path, transpose: bool) -> Opened:
    path = path.expanduser().absolute()
    with _reading(path):
        name = format_in_place(path)
        if name not in ("Parquet", ".npy"):
            raise InputError("it is neither Parquet nor .npy; read_table reads other formats")
        return (_Parquet if name == "Parquet" else _Npy).open(path, transpose)


@contextmanager
def _reading(path: Path, scanned: Stamp | None = None) -> Iterator[None]:
    try:
        with unchanged(path, scanned):
            yield
    except InputError as error:
        raise InputError(f"cannot scan {path}: ", error.message) from None
    except OSError as error:
        hint = "" if scanned is None else "; it must stay at this path, for every worker too"
        raise InputError(f"cannot scan {path}: {error.strerror or error}{hint}") from None


@dataclass(frozen=True)
class _Npy:
    path: Path
    stamp: Stamp
    offset: int
    dtype: np.dtype[Any]
    n_rows: int
    n_columns: int
    by_column: bool
    """It is set if the cells of a column lie together."""

    @classmethod
    def open(cls, path: Path, transpose: bool) -> Opened:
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
        file = cls(path, stamp_of(path), array.offset, array.dtype, *layout)
        names = range(file.n_columns)
        text = names if array.dtype.kind in "SU" else ()
        return Opened(Scan(file, names, np.arange(len(names))), (), text)

    def load(self, positions: IntArray) -> Source:
        tile = np.empty((self.n_rows, len(positions)), self.dtype, "F" if self.by_column else "C")
        with _reading(self.path, self.stamp), FileIO(self.path) as file:
            if self.by_column:
                for column, position in zip(tile.T, positions.tolist(), strict=True):
                    _fill(file, self.offset + position * column.nbytes, column)
                return ArraySource(tile)
            # The file is read, not mapped: a map kills the process if the file shrinks.
            size, first, last = self.dtype.itemsize, int(positions.min()), int(positions.max())
            row_bytes = self.n_columns * size
            is_sparing = row_bytes - (last - first) * size > _SEEK_BYTES
            first, width = (first, last + 1 - first) if is_sparing else (0, self.n_columns)
            band = np.empty(
                (min(self.n_rows, max(1, _BAND_BYTES // (width * size))), width), self.dtype
            )
            for start in range(0, self.n_rows, len(band)):
                rows = band[: self.n_rows - start].view(np.uint8)
                for at, run in enumerate(rows if is_sparing else [rows], start):
                    _fill(file, self.offset + at * row_bytes + first * size, run)
                tile[start : start + len(rows)] = band[: len(rows), as_slice(positions - first)]
        return ArraySource(tile)


def _fill(file: FileIO, offset: int, cells: np.ndarray) -> None:
    file.seek(offset)
    room = cells.reshape(-1).view(np.uint8).data
    while len(room) and (count := file.readinto(room)):  # One read stops at 2 GB.
        room = room[count:]


@dataclass(frozen=True)
class _Parquet:
    """A file, or a folder of parts."""

    path: Path
    stamp: Stamp
    n_rows: int

    @classmethod
    def open(cls, path: Path, transpose: bool) -> Opened:
        if transpose:
            raise InputError("Parquet is stored by column, so only read_table can transpose it")
        with _parquet(path) as table:
            file = cls(path, stamp_of(path), table.n_rows)
        return Opened(
            Scan(file, table.names, np.arange(len(table.names)), table.special),
            table.index,
            table.text,
        )

    def load(self, positions: IntArray) -> Source:
        import narwhals as nw

        check_polars()
        with _reading(self.path, self.stamp), _parquet(self.path) as table:
            frame = table.decode(positions.tolist())
        return FrameSource(nw.from_native(frame), frame.columns)


@contextmanager
def _parquet(path: Path) -> Iterator["Typed"]:
    from covaria.files.formats.arrow import open_parquet, open_parts
    from covaria.files.formats.typed import decoding

    with decoding("Parquet"):
        yield open_parts(path, parts_of(path)) if path.is_dir() else open_parquet(path)
