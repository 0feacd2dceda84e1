"""For the commands: a Parquet or .npy file that is scanned, as it is not to be read whole."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import narwhals as nw
import numpy as np
import polars as pl

from covaria.basics import InputError, IntArray
from covaria.data.memory import available_bytes
from covaria.data.sources import ArraySource, FrameSource, Source
from covaria.files.formats.opening import stamp_of
from covaria.files.formats.typed import frame_of
from covaria.files.kinds.cells import batches
from covaria.files.kinds.stored import read_stored
from covaria.files.limits import check_bytes, check_shape
from covaria.files.options import Column, FileOptions, Log
from covaria.files.scanning import File, Scan, open_file
from covaria.files.tables import remarks_on, without_index
from covaria.files.wanted import Wanted
from covaria.text import counted


@dataclass(frozen=True)
class _AsRead:
    """A file whose pieces have the kinds that the reader would give them."""

    file: File
    path: Path
    n_rows: int
    options: FileOptions
    categorical: set[str]
    numeric: set[str]

    def load(self, positions: IntArray) -> Source:
        piece = self.file.load(positions)
        is_plain = isinstance(piece, ArraySource) and piece.array.dtype.kind in "biuf"
        if (
            is_plain
            and not self.options.missing
            and self.categorical.isdisjoint(map(str, positions))
        ):
            return piece
        frame = _frame(self.columns(piece, positions))
        return FrameSource(nw.from_native(frame), frame.columns)

    def columns(self, piece: Source, positions: IntArray) -> list[Column]:
        if isinstance(piece, FrameSource):
            frame = piece.frame.to_native()
        else:
            assert isinstance(piece, ArraySource)
            frame = frame_of(piece.array, transpose=False)
            frame.columns = list(map(str, positions))
        return read_stored(frame, self.options, self.categorical, self.numeric)

    def read(self, positions: IntArray) -> list[Column]:
        return self.columns(self.file.load(positions), positions)


def _frame(columns: list[Column]) -> pl.DataFrame:
    return pl.DataFrame([column.series.alias(column.name) for column in columns])


@dataclass(frozen=True)
class Scanning:
    """What `tables.Reading` is to a file that was read."""

    table: Scan
    file: _AsRead
    columns: list[str]
    label: str
    log: Log
    unsorted_dates = None

    def account(self, label: str = "") -> list[str]:
        shape = f"{counted(self.table.n_rows, 'row')} and {counted(len(self.columns), 'column')}"
        return [f"Scanned {shape} of {label or self.label}, by blocks.", *self.log.cautions]

    def source(self, names: Iterable[str]) -> Scan:
        places = {name: at for at, name in enumerate(self.columns)}
        return self.table.narrowed(np.array([places[name] for name in names], np.int64))

    def frame(self, names: Iterable[str]) -> pl.DataFrame:
        part = self.source(names)
        check_shape(*part.shape)
        return _frame(self.file.read(part.in_file))


def scan_file(path: Path, options: FileOptions, wanted: Wanted, always: bool) -> Scanning | None:
    """The file, scanned, if it can be and either `always` is set or it would not fit in memory."""
    if str(path) == "-" or options.sheet is not None or not (path.is_file() or path.is_dir()):
        return None
    try:
        whole, index, text = open_file(path, options.transpose)
    except InputError:  # the reader takes more formats, and explains what it cannot take
        return None
    if not always and _fits(whole, path):
        return None
    log, names = Log(), [str(name) for name in whole.names]
    kept = np.array(without_index(names, index, wanted, log))
    chosen = kept[wanted.positions([names[at] for at in kept])]
    file = _AsRead(whole.file, whole.file.path, whole.n_rows, options, *wanted.kinds_by_name(names))
    # Text is read once beforehand, for what there is to say about it.
    said = []
    for batch in batches(np.intersect1d(chosen, text), max(1, whole.n_rows // 8)):
        said += [replace(one, series=one.series.clear()) for one in file.read(batch)]
    try:
        log.cautions += remarks_on(said)
    except InputError as error:
        raise InputError(f"cannot read {path}: ", error.message) from None
    columns = [names[at] for at in chosen.tolist()]
    return Scanning(Scan(file, columns, chosen), file, columns, str(path), log)


def _fits(table: Scan, path: Path) -> bool:
    try:
        check_bytes(sum(size for size, *_ in stamp_of(path)[1]), available_bytes())
        check_shape(*table.shape)
    except InputError:
        return False
    return True
