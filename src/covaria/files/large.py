"""For the commands: a Parquet or .npy file that is scanned, as it is not to be read whole."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from covaria.basics import InputError
from covaria.data.memory import available_bytes
from covaria.data.sources import ArraySource, FrameSource, Source, WithCategories
from covaria.files.grid import spelt_out
from covaria.files.limits import check_bytes, check_shape
from covaria.files.options import FileOptions
from covaria.files.scanning import Scan, scan
from covaria.files.wanted import Wanted
from covaria.text import counted


@dataclass(frozen=True)
class Scanning:
    """What `tables.Reading` is to a file that was read."""

    table: Scan
    columns: list[str]
    categorical: set[str]
    label: str
    unsorted_dates = None

    def account(self, label: str = "") -> list[str]:
        shape = f"{counted(self.table.n_rows, 'row')} and {counted(len(self.columns), 'column')}"
        return [f"Scanned {shape} of {label or self.label}, by blocks, with the types it stores."]

    def source(self, names: Iterable[str]) -> Source:
        part = self._narrowed(names)
        labels = [name for name in part.names if name in self.categorical]
        return WithCategories(part, labels) if labels else part

    def frame(self, names: Iterable[str]) -> pl.DataFrame:
        part = self._narrowed(names)
        check_shape(*part.shape)
        loaded = part.recipe(np.arange(len(part.names)))()
        if isinstance(loaded, FrameSource):
            columns = loaded.frame.to_native().get_columns()
        else:
            assert isinstance(loaded, ArraySource)
            native = loaded.array.astype(loaded.array.dtype.newbyteorder("="), copy=False)
            cells = zip(part.names, native.T, strict=True)
            columns = [pl.Series(str(name), one, nan_to_null=True) for name, one in cells]
        return pl.DataFrame(
            [spelt_out(one) if one.name in self.categorical else one for one in columns]
        )

    def _narrowed(self, names: Iterable[str]) -> Scan:
        places = {name: at for at, name in enumerate(self.columns)}
        return self.table.narrowed(np.array([places[name] for name in names], np.int64))


def scan_file(path: Path, options: FileOptions, wanted: Wanted, always: bool) -> Scanning | None:
    """The file, scanned, if it can be and either `always` is set or it would not fit in memory."""
    if str(path) == "-" or options.sheet is not None or not path.is_file():
        return None
    try:
        whole = scan(path, transpose=options.transpose)
    except InputError:  # the reader takes more formats, and explains what it cannot take
        return None
    if not always and _fits(whole, path):
        return None
    names = [str(name) for name in whole.names]
    chosen = wanted.positions(names)
    columns = [names[at] for at in chosen.tolist()]
    categorical = {names[at] for at in wanted.text_positions(names).tolist()}
    table = Scan(whole.file, columns, whole.in_file[chosen])
    return Scanning(table, columns, categorical, str(path))


def _fits(table: Scan, path: Path) -> bool:
    try:
        check_bytes(path.stat().st_size, available_bytes())
        check_shape(*table.shape)
    except InputError:
        return False
    return True
