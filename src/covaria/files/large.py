"""The commands scan a Parquet, .npy or AnnData file that is not to be read whole."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import narwhals as nw
import numpy as np
import polars as pl

from covaria.basics import InputError, IntArray
from covaria.data.in_memory import ArraySource, FrameSource
from covaria.data.inputs import as_source
from covaria.data.memory import available_bytes
from covaria.data.sources import Source, Subset, WithCategories
from covaria.files.formats.opening import format_in_place, stamp_of
from covaria.files.formats.typed import frame_of
from covaria.files.kinds.cells import batches
from covaria.files.kinds.stored import read_stored
from covaria.files.limits import check_bytes, check_shape
from covaria.files.options import Column, FileOptions, Log
from covaria.files.scanning import File, Scan, open_file
from covaria.files.tables import remarks_on, without_index
from covaria.files.wanted import Wanted, match_columns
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
    """A scanned file, with the same account that `tables.Reading` gives of one that was read."""

    table: Source
    read: Callable[[list[int]], list[Column]]
    """It reads the columns at the given positions in `columns`."""
    columns: list[str]
    label: str
    log: Log

    def account(self, label: str = "") -> list[str]:
        shape = f"{counted(self.table.n_rows, 'row')} and {counted(len(self.columns), 'column')}"
        how = ", ".join(["by blocks", *self.log.form])
        return [f"Scanned {shape} of {label or self.label}, {how}.", *self.log.cautions]

    def source(self, names: Iterable[str]) -> Source:
        """Beyond the table's own columns come the annotations of its rows."""
        positions, width = np.array(self._positions(names)), len(self.table.names)
        if (positions >= width).all():
            return as_source(_frame(self.read(positions.tolist())))
        part = Subset(self.table, positions[positions < width])
        if others := positions[positions >= width].tolist():
            part.annotations = as_source(_frame(self.read(others)))
        return part

    def frame(self, names: Iterable[str]) -> pl.DataFrame:
        check_shape(self.table.n_rows, len(positions := self._positions(names)))
        return _frame(self.read(positions))

    def _positions(self, names: Iterable[str]) -> list[int]:
        places = {name: at for at, name in enumerate(self.columns)}
        return [places[name] for name in names]


def scan_file(path: Path, options: FileOptions, wanted: Wanted, always: bool) -> Scanning | None:
    """Scan the file if its format allows, and either `always` is set or it would not fit."""
    if str(path) == "-" or options.sheet is not None:
        return None
    try:
        if format_in_place(path.expanduser()) == "AnnData" and not options.transpose:
            return _scan_h5ad(path, options, wanted)
        return None if options.layer else _scan(path, options, wanted, always)
    except InputError as error:
        raise InputError(f"cannot read {path}: ", error.message) from None


def _scan_h5ad(path: Path, options: FileOptions, wanted: Wanted) -> Scanning:
    """AnnData is always scanned, because that keeps it sparse."""
    from covaria.files.formats.h5ad import open_h5ad

    file = open_h5ad(path.expanduser(), options.layer, wanted, log := Log())
    names, width = file.names, len(file.genes.names)
    # A column of obs is never ranked, so here it serves only if an option requires it.
    chosen, kinds = wanted.positions(names), wanted.kinds_by_name(names)
    chosen = chosen[(chosen < width) | np.isin(chosen, match_columns(names, wanted.required))]
    genes: Source = Subset(file.genes, chosen[chosen < width])
    if labels := kinds[0].intersection(genes.names):
        genes = WithCategories(genes, labels)

    def read(positions: list[int]) -> list[Column]:
        return read_stored(file.decode(chosen[positions].tolist()), options, *kinds)

    log.cautions += remarks_on(read(list(range(len(genes.names), len(chosen)))))
    return Scanning(genes, read, [names[at] for at in chosen], str(path), log)


def _scan(path: Path, options: FileOptions, wanted: Wanted, always: bool) -> Scanning | None:
    try:
        whole, index, text = open_file(path, options.transpose)
    except InputError:  # The reader takes more formats, and explains what it cannot take.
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
    log.cautions += remarks_on(said)
    columns = [names[at] for at in chosen.tolist()]
    dated = {one.series.name for one in said if one.series.dtype.is_temporal()}
    dates = [*whole.special.get("date", ()), *(at for at in text if names[at] in dated)]
    table = Scan(file, columns, chosen, {**whole.special, "date": dates})
    return Scanning(table, lambda at: file.read(chosen[at]), columns, str(path), log)


def _fits(table: Scan, path: Path) -> bool:
    try:
        check_bytes(sum(size for size, *_ in stamp_of(path)[1]), available_bytes())
        check_shape(*table.shape)
    except InputError:
        return False
    return True
