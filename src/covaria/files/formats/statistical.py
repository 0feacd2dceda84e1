"""Stata, SPSS and SAS files, with their value labels."""

import io
from pathlib import Path
from typing import Any

import polars as pl

from covaria.basics import InputError
from covaria.data.names import unique_names
from covaria.files.formats.calendars import with_calendar
from covaria.files.formats.signatures import damaged
from covaria.files.formats.typed import Typed
from covaria.files.limits import check_shape
from covaria.files.options import FileOptions, Log
from covaria.files.wanted import Wanted, match_columns
from covaria.messages import Message, Option
from covaria.text import excerpt, some

_READERS = {
    "Stata": "dta",
    "SPSS": "sav",
    "SPSS portable": "por",
    "SAS": "sas7bdat",
    "SAS transport": "xport",
}


def open_statistical(
    content: bytes, format: str, path: Path | None, options: FileOptions, wanted: Wanted, log: Log
) -> Typed:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(f"{format} files need pyreadstat: install the extra 'stats'") from None

    def read(reader: str, source: Any, **more: Any) -> Any:
        if reader != "por":  # A portable file declares its characters itself.
            more["encoding"] = options.encoding
        try:
            return getattr(pyreadstat, f"read_{reader}")(source, output_format="polars", **more)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            raise damaged(format, error) from None

    _, about = read(_READERS[format], io.BytesIO(content), metadataonly=True)
    labels = dict(about.variable_value_labels)
    if format == "SAS" and (catalogue := _catalogue(path)):
        log.form.append(f"labels from {catalogue.name}")
        formats = read("sas7bcat", str(catalogue))[1].value_labels
        labels = {
            name: formats[one] for name, one in about.variable_to_label.items() if one in formats
        }
    names = about.column_names
    as_codes = {names[at] for at in match_columns(names, wanted.numeric)}
    check_shape(about.number_rows or 0, 1)

    def decode(positions: list[int]) -> pl.DataFrame:
        chosen = [names[at] for at in positions]
        source = io.BytesIO(content)
        frame, _ = read(_READERS[format], source, usecols=chosen, disable_datetime_conversion=True)
        columns, partly = [], []
        for column in map(frame.get_column, chosen):
            if column.dtype.is_numeric() and (sentinels := options.missing_numbers()):
                column = column.cast(pl.Float64).replace(sentinels, None)
            if column.dtype.is_numeric() and column.name not in as_codes:
                display = about.original_variable_types.get(column.name) or ""
                column = with_calendar(column, format.split()[0], display)
            known = labels.get(column.name) if column.name not in as_codes else None
            if known and set(column.drop_nulls().unique()) <= set(known):
                column = _labelled(column, known, about.variable_measure.get(column.name))
            elif known:  # Perhaps an age of 99 means "refused", or a scale has labelled ends.
                code, label = next(iter(known.items()))
                partly.append(f"{excerpt(column.name)} ({code} is {excerpt(label)})")
            columns.append(column)
        if partly:
            fact = f"Only some values have labels in {some(partly)}, so the codes are read; see "
            log.cautions.append(Message(fact, Option("missing", ...), "."))
        return pl.DataFrame(columns)

    return Typed(names, about.number_rows or 1, decode)


def _labelled(codes: pl.Series, labels: dict[Any, str], measure: str | None) -> pl.Series:
    """Order the levels by their codes. Two codes with one label stay two levels."""
    used = codes.drop_nulls().unique().sort()
    levels = [str(name) for name in unique_names(labels[code] for code in used)]
    dtype = pl.Categorical if measure == "nominal" else pl.Enum(levels)
    return codes.replace_strict(used, levels, default=None, return_dtype=pl.String).cast(dtype)


def _catalogue(path: Path | None) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    places = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] if path else []
    return next(filter(Path.is_file, places), None)
