"""From a file to a typed frame, with an account of how it was read."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from covaria.basics import InputError
from covaria.executors.threads import running
from covaria.files.formats import typed
from covaria.files.formats.delimited import as_utf8, split_text
from covaria.files.formats.opening import (
    Location,
    format_in_place,
    label_of,
    load,
    parts_of,
    unchanged,
)
from covaria.files.formats.signatures import OPENING, format_of
from covaria.files.grid import UNCALCULATED, Grid
from covaria.files.kinds.columns import ColumnReader
from covaria.files.kinds.stored import read_stored
from covaria.files.layout.body import find_body, left_out, without_annotations
from covaria.files.layout.totals import find_totals
from covaria.files.limits import check_shape
from covaria.files.options import Column, FileOptions, Log
from covaria.files.wanted import LEADING_COLUMNS, Wanted, match_columns
from covaria.forks import check_polars
from covaria.messages import Message, Option
from covaria.text import counted, excerpt, some

_SHOWN_CAUTIONS = 12


@dataclass(frozen=True)
class Reading:
    frame: pl.DataFrame
    label: str
    log: Log

    def account(self, label: str = "") -> list[str]:
        """Say what was read and what was left out, in sentences."""
        kinds = Counter(map(_kind_of, self.frame.dtypes))
        by_kind = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
        shape = f"{counted(len(self.frame), 'row')} and {counted(self.frame.width, 'column')}"
        form = ", ".join(self.log.form)
        return [f"Read {shape} ({by_kind}) from {label or self.label}: {form}.", *self.log.cautions]


def read_file(location: Location, options: FileOptions, wanted: Wanted) -> Reading:
    check_polars()
    label, log = label_of(location), Log()
    try:
        with running(pl.thread_pool_size(), progress=False):
            columns, wanted = _read(location, options, wanted, log)
        positions = wanted.positions([one.name for one in columns]).tolist()
        chosen = [columns[at] for at in sorted({*positions, *_dates(columns, wanted)})]
        log.cautions += remarks_on(chosen)
    except InputError as error:
        raise InputError(f"cannot read {label}: ", error.message) from None
    frame = pl.DataFrame([column.series.alias(column.name) for column in chosen])
    return Reading(frame, label, log)


def remarks_on(columns: list[Column]) -> list[str]:
    """Return the columns' cautions, or refuse one that cannot be read without an option."""
    if doubtful := [column for column in columns if column.doubt]:
        others = some([excerpt(column.name) for column in doubtful[1:]])
        raise InputError(doubtful[0].doubt, f" (also in doubt: {others})" if others else "")
    cautions = [(column.name, line) for column in columns for line in column.cautions]
    if len(hidden := cautions[_SHOWN_CAUTIONS:]) > 1:
        names = some([excerpt(name) for name in dict(hidden)], 5)
        cautions[_SHOWN_CAUTIONS:] = [("", f"There are {len(hidden):,} more remarks, on {names}.")]
    return [line for _, line in cautions]


def _dates(columns: list[Column], wanted: Wanted) -> list[int]:
    if not wanted.with_dates:
        return []
    excluded = match_columns([one.name for one in columns], wanted.exclude)
    return [
        at
        for at, column in enumerate(columns[:LEADING_COLUMNS])
        if column.series.dtype in (pl.Date, pl.Datetime) and not column.doubt and at not in excluded
    ]


def _read(
    location: Location, options: FileOptions, wanted: Wanted, log: Log
) -> tuple[list[Column], Wanted]:
    is_path = isinstance(location, str | os.PathLike) and str(location) != "-"
    path = Path(location).expanduser() if is_path else None  # type: ignore[arg-type]
    format = None if path is None else format_in_place(path)
    is_folder = path is not None and format is not None and path.is_dir()
    content = b"" if is_folder or format == "AnnData" else load(location, log)
    format = format_of(content[:OPENING]) if content else format
    if options.layer is not None and format != "AnnData":
        raise InputError("it is not AnnData, so ", Option("layer", ...), " does not apply")
    if options.sheet is not None and format != "workbook":
        raise InputError("it is not a workbook, so ", Option("sheet", ...), " does not apply")
    if options.drop_rows and format not in (None, "workbook"):
        raise InputError(
            "it is not text or a sheet, so ", Option("drop_rows", ...), " does not apply"
        )
    if format is None:
        content = as_utf8(content, options.encoding, log)
        grid = split_text(content, options, log)
    elif format == "workbook":
        from covaria.files.formats.workbooks import read_sheet

        grid = read_sheet(content, options, log)
    else:
        log.form.append(format)
        with unchanged(path if is_folder else None), typed.decoding(format):
            table = _open(content, format, path, options, wanted, log)
            if not options.transpose or format == ".npy":
                return _stored_columns(table, options, wanted, log), wanted
            grid = _as_grid(table)
    del content
    return _text_columns(grid, options, wanted, log)


def _open(
    content: bytes, format: str, path: Path | None, options: FileOptions, wanted: Wanted, log: Log
) -> typed.Typed:
    if format in ("Parquet", "Arrow"):
        from covaria.files.formats import arrow

        if path is not None and not content:
            return arrow.open_parts(path, parts_of(path))
        return (arrow.open_parquet if format == "Parquet" else arrow.open_arrow)(content)
    if format == ".npy":
        return typed.open_npy(content, options.transpose)
    if format == "ARFF":
        return typed.open_arff(as_utf8(content, options.encoding, log))
    if format.startswith("JSON"):
        return typed.open_json(as_utf8(content, options.encoding, log), format == "JSON Lines")
    if format == "AnnData":
        from covaria.files.formats.h5ad import open_h5ad

        return open_h5ad(None if content else path, options.layer, wanted, log).typed()
    from covaria.files.formats.statistical import open_statistical

    return open_statistical(content, format, path, options, wanted, log)


def _stored_columns(
    table: typed.Typed, options: FileOptions, wanted: Wanted, log: Log
) -> list[Column]:
    kept = without_index(table.names, table.index, wanted, log)
    chosen = [kept[at] for at in wanted.to_load([table.names[at] for at in kept])]
    check_shape(table.n_rows, len(chosen))
    frame = table.decode(chosen)
    if frame.is_empty():
        raise InputError("it has no rows of data")
    return read_stored(frame, options, *wanted.kinds_by_name(frame.columns))


def without_index(names: list[str], index: Sequence[str], wanted: Wanted, log: Log) -> list[int]:
    """Return the positions of the columns that are data, or are asked for."""
    if labels := [name for name in index if not wanted.asks_for(name)]:
        fact = f"Left out the pandas index, {some(list(map(excerpt, labels)))}; "
        log.cautions.append(Message(fact, Option("columns", f"{labels[0]},*"), " keeps it."))
    if len(labels) == len(names):
        raise InputError("it has no columns")
    return [at for at, name in enumerate(names) if name not in labels]


def _text_columns(
    grid: Grid, options: FileOptions, wanted: Wanted, log: Log
) -> tuple[list[Column], Wanted]:
    body = find_body(grid, options, log)
    if options.transpose:
        body, wanted = without_annotations(body, options, wanted, log)
    reader = ColumnReader(body.grid, body.names, options)
    columns = reader.read(*wanted.kinds(body.names))
    if not options.keep_rows and (totals := find_totals(body.grid, columns)).any():
        log.cautions += left_out(body.grid, np.flatnonzero(totals), "of totals")
        for row in np.flatnonzero(totals[1:]).tolist():  # An empty row above a total goes with it.
            totals[row] |= not any(body.grid.row(row))
        reader = ColumnReader(body.grid.take(~totals), body.names, options)
        columns = reader.read(*wanted.kinds(body.names))
    if grid.fields is None:
        _doubt_formulas(reader)
    log.form += ["decimal commas"] * reader.marks.takes_second
    if body.has_index and not wanted.asks_for("index"):
        if _is_row_labels(columns[0].series):
            fact = "Left out the first column, which has no name and labels the rows; "
            log.cautions.append(Message(fact, Option("columns", "index,*"), " keeps it."))
            return columns[1:], wanted
        columns[0].caution("has no name in the file")
    return columns, wanted


def _doubt_formulas(reader: ColumnReader) -> None:
    for column, text in zip(reader.columns, reader.text, strict=True):
        if (row := text.index_of(UNCALCULATED)) is not None:
            column.doubt = Message(
                f"column {excerpt(column.name)} has formulas without results, from row ",
                f"{reader.grid.lines[row]:,}; have a spreadsheet program calculate and save them, ",
                *("or pass ", Option("missing", UNCALCULATED), " to take them as gaps"),
            )


def _as_grid(table: typed.Typed) -> Grid:
    """Spell a typed table as text, under its names. A pandas index, stored last, goes first."""
    check_shape(table.n_rows, len(table.names))
    frame = table.decode(list(range(len(table.names))))
    columns = sorted(frame, key=lambda column: column.name not in table.index)
    try:
        text = [
            pl.Series(str(at), [column.name]).append(column.cast(pl.String))
            for at, column in enumerate(columns)
        ]
    except pl.exceptions.PolarsError:
        raise InputError("only numbers, dates and text can be transposed") from None
    return Grid(pl.DataFrame(text), np.arange(1, len(frame) + 2), delimiter=None)


def _is_row_labels(column: pl.Series) -> bool:
    """Tell row numbers and names from the dates, ages or measurements that an index may hold."""
    cells = column.drop_nulls()
    if cells.is_empty() or cells.n_unique() < len(cells):
        return False
    if cells.dtype.is_integer():
        return (cells.min(), cells.max()) in ((0, len(cells) - 1), (1, len(cells)))
    return cells.dtype == pl.String


def _kind_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "numeric"
    if dtype.is_temporal():
        return "date or time"
    if dtype == pl.Boolean:
        return "true/false"
    return "text" if dtype in (pl.String, pl.Categorical, pl.Enum) else "other"
