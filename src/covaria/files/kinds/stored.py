"""Columns that come with their types, under the options that say how to read them."""

from collections.abc import Collection

import numpy as np
import polars as pl

from covaria.files.grid import Grid
from covaria.files.kinds.columns import ColumnReader
from covaria.files.options import Column, FileOptions
from covaria.messages import Message, Option


def read_stored(
    frame: pl.DataFrame,
    options: FileOptions,
    categorical: Collection[str],
    numeric: Collection[str],
) -> list[Column]:
    """Text may be numbers or dates that a stray word kept from converting.

    Each column is read on its own, so that a scan, which sees only some, reads them alike.
    """
    columns = [Column(one.name, _without_missing(one, options)) for one in frame]
    for column in columns:
        series = column.series
        if column.name in categorical and (
            series.dtype.is_numeric() or series.dtype in (pl.Date, pl.Datetime)
        ):
            column.series = spelt_out(series)
        elif series.dtype == pl.Null:
            column.series = series.cast(pl.Float64)
        elif column.name in numeric and series.dtype in (pl.Categorical, pl.Enum):
            column.series = series.cast(pl.String)
    places = [at for at, one in enumerate(columns) if one.series.dtype == pl.String]
    if not places or frame.is_empty():
        return columns
    names = [columns[at].name for at in places]
    text = pl.DataFrame([columns[at].series.alias(str(at)) for at in places])
    reader = ColumnReader(Grid(text, np.arange(1, len(text) + 1)), names, options, alone=True)
    named = (np.flatnonzero([name in ones for name in names]) for ones in (categorical, numeric))
    for at, column in zip(places, reader.read(*named), strict=True):
        columns[at] = column
        if (
            column.series.dtype.is_numeric()
            and column.series.count()
            and column.name not in numeric
        ):
            fact = "is stored as text, and read as numbers; "
            column.caution(Message(fact, Option("categorical", ...), " keeps the text"))
    return columns


def spelt_out(column: pl.Series) -> pl.Series:
    """Turn a typed column into labels. Equal numbers get one label, and NaN gets none."""
    if column.dtype.is_float():
        column = pl.Series(column.name, column.to_numpy() + 0.0, nan_to_null=True)
    return column.cast(pl.String)


def _without_missing(column: pl.Series, options: FileOptions) -> pl.Series:
    if not options.missing:
        return column
    if column.dtype in (pl.Categorical, pl.Enum):
        gaps = column.cast(pl.String).is_in(options.missing).fill_null(False).to_numpy()
    elif column.dtype.is_numeric():
        values = (column if column.dtype == pl.Float32 else column.cast(pl.Float64)).to_numpy()
        gaps = np.isin(values, np.array(options.missing_numbers()).astype(values.dtype))
    else:
        return column
    return column.zip_with(pl.Series(~gaps), column.clear(len(column)))
