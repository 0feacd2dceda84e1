"""From a file to a typed frame, with an account of how it was read."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from covaria.basics import InputError
from covaria.executors.threads import running
from covaria.files.formats.binary import read_binary
from covaria.files.formats.delimited import split_text
from covaria.files.formats.opening import Location, label_of, load
from covaria.files.formats.signatures import PANDAS_INDEX, format_of
from covaria.files.grid import Grid, spelt_out
from covaria.files.kinds.columns import Columns, read_columns
from covaria.files.layout.body import find_body, without_total
from covaria.files.layout.totals import ends_in_sums
from covaria.files.options import FileOptions, Log
from covaria.files.wanted import Wanted
from covaria.messages import Option
from covaria.text import counted, excerpt, some

_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SHOWN_CAUTIONS = 12
_LEADING_COLUMNS = 200


@dataclass(frozen=True)
class Reading:
    frame: pl.DataFrame
    label: str
    log: Log
    unsorted_dates: pl.Series | None
    """The first column of dates, wanted or not, unless some such column rises from row to row."""

    def account(self, label: str = "") -> list[str]:
        """What was read and what was left out, in sentences."""
        kinds = Counter(map(_kind_of, self.frame.dtypes))
        by_kind = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
        shape = f"{counted(len(self.frame), 'row')} and {counted(self.frame.width, 'column')}"
        form = ", ".join(self.log.form)
        summary = f"Read {shape} ({by_kind}) from {label or self.label}: {form}."
        return [summary, *self.log.notes, *self.log.cautions]


def read_file(location: Location, options: FileOptions, wanted: Wanted) -> Reading:
    label, log = label_of(location), Log()
    try:
        with running(pl.thread_pool_size(), progress=False):
            columns = _read(location, options, wanted, log)
    except InputError as error:
        raise InputError(f"cannot read {label}: ", error.message) from None
    chosen = wanted.positions([series.name for series in columns.series]).tolist()
    for at in chosen:
        if at in columns.doubts:
            raise InputError(f"cannot read {label}: ", columns.doubts[at])
    cautions = [line for at in chosen for line in columns.cautions.get(at, [])]
    if (hidden := len(cautions) - _SHOWN_CAUTIONS) > 1:
        names = [excerpt(columns.series[at].name) for at in chosen if columns.cautions.get(at)]
        cautions[_SHOWN_CAUTIONS:] = [
            f"There are {hidden:,} more such remarks, on {some(names[_SHOWN_CAUTIONS:], 5)}."
        ]
    log.form += columns.form
    log.cautions += cautions
    frame = pl.DataFrame([columns.series[at] for at in chosen])
    return Reading(frame, label, log, _unsorted_dates(columns))


def _unsorted_dates(columns: Columns) -> pl.Series | None:
    dates = [
        column
        for at, column in enumerate(columns.series[:_LEADING_COLUMNS])
        if column.dtype in (pl.Date, pl.Datetime) and at not in columns.doubts
    ]
    rising = (column.alias("date").drop_nulls().is_sorted() for column in dates)
    return dates[0] if dates and not any(rising) else None


def _read(location: Location, options: FileOptions, wanted: Wanted, log: Log) -> Columns:
    content, delimiter = load(location, log), None
    opening = content[:8]
    if options.sheet is not None and not opening.startswith(_WORKBOOK_MAGIC):
        raise InputError("it is not a workbook, so ", Option("sheet", ...), " does not apply")
    if opening.startswith(_WORKBOOK_MAGIC):
        from covaria.files.formats.workbooks import read_sheet

        grid, has_commas = read_sheet(content[:], options.sheet, log)
        delimiter = "" if has_commas else None
    elif name := format_of(opening):
        by_grid = options.transpose and name != ".npy"
        choose = (lambda names: np.arange(len(names))) if by_grid else wanted.to_load
        frame = read_binary(content[:], choose, options.transpose, log)
        if frame.is_empty():
            raise InputError("it has no rows of data")
        if not by_grid:
            return _with_text_read(frame, options, wanted, log)
        grid = _as_grid(frame)
    else:
        grid, delimiter = split_text(content, options, log)
    del content

    body = find_body(grid, options, log)
    as_text = wanted.text_positions(body.names)
    columns = read_columns(body.grid, body.names, options, delimiter, as_text)
    if ends_in_sums(columns.series):
        grid = without_total(body.grid, log)
        columns = read_columns(grid, body.names, options, delimiter, as_text)
    if body.has_index and _is_row_labels(columns.series[0]) and not wanted.asks_for("index"):
        log.notes.append("Left out the first column: it has no name and labels the rows.")
        return _without_first(columns)
    return columns


def _with_text_read(frame: pl.DataFrame, options: FileOptions, wanted: Wanted, log: Log) -> Columns:
    """Text in a typed file may be numbers or dates that a stray word kept from converting."""
    series = frame.get_columns()
    for at in wanted.text_positions(frame.columns):
        if series[at].dtype.is_numeric() or series[at].dtype in (pl.Date, pl.Datetime):
            series[at] = spelt_out(series[at])
    places = [at for at, column in enumerate(series) if column.dtype == pl.String]
    if not places:
        return Columns(series)
    names = [series[at].name for at in places]
    text = pl.DataFrame([series[at].alias(str(at)) for at in places])
    as_text = np.flatnonzero(np.isin(places, wanted.text_positions(frame.columns)))
    read = read_columns(Grid(text, np.arange(1, len(text) + 1)), names, options, "", as_text)
    for at, column in zip(places, read.series, strict=True):
        series[at] = column
    if changed := [excerpt(one.name) for one in read.series if one.dtype.is_numeric()]:
        log.cautions.append(f"Read as numbers, although stored as text: {some(changed)}.")
    cautions = {places[at]: lines for at, lines in read.cautions.items()}
    doubts = {places[at]: why for at, why in read.doubts.items()}
    return Columns(series, cautions, doubts, read.form)


def _as_grid(frame: pl.DataFrame) -> Grid:
    """A typed table as text, under its names. A pandas index, stored last, goes first."""
    columns = sorted(frame, key=lambda column: not PANDAS_INDEX.fullmatch(column.name))
    try:
        text = [
            pl.Series(str(at), [column.name]).append(column.cast(pl.String))
            for at, column in enumerate(columns)
        ]
    except pl.exceptions.PolarsError:
        raise InputError("only numbers, dates and text can be transposed") from None
    return Grid(pl.DataFrame(text), np.arange(1, len(frame) + 2))


def _is_row_labels(column: pl.Series) -> bool:
    """Row numbers or names, unlike the dates or measurements that an index may also hold."""
    is_names = column.dtype == pl.String and column.n_unique() == len(column)
    return column.dtype.is_integer() or is_names


def _without_first(columns: Columns) -> Columns:
    cautions = {at - 1: lines for at, lines in columns.cautions.items() if at}
    doubts = {at - 1: why for at, why in columns.doubts.items() if at}
    return Columns(columns.series[1:], cautions, doubts, columns.form)


def _kind_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "numeric"
    if dtype.is_temporal():
        return "date or time"
    if dtype == pl.Boolean:
        return "true/false"
    return "text" if dtype in (pl.String, pl.Categorical, pl.Enum) else "other"
