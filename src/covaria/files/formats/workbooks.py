"""One sheet of an Excel or OpenDocument workbook, as a grid."""

import io
import re
import zipfile
from functools import reduce

import fastexcel
import numpy as np
import polars as pl

from covaria.basics import InputError
from covaria.files.formats.opening import DAMAGE
from covaria.files.grid import Grid, matching, stacked
from covaria.files.kinds.numerals import EITHER_MARK
from covaria.files.limits import check_shape
from covaria.files.options import Log
from covaria.messages import Message, Option
from covaria.text import excerpt, folded, some


def read_sheet(content: bytes, wanted: str | int | None, log: Log) -> tuple[Grid, bool]:
    """The grid, and whether some numbers in it are text with a comma."""
    try:
        _check_extents(content)
        book = fastexcel.read_excel(content)
        name = _choose(book, wanted)
        as_text, as_numbers, as_truths = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
            for dtype in ("string", "float", "boolean")
        )
    except InputError:
        raise
    except (fastexcel.FastExcelError, *DAMAGE) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"it is damaged, locked or not a workbook ({cause})") from None
    if as_text.is_empty():
        raise InputError(f"the sheet {name!r} is empty")
    log.form.append(f"sheet {name!r}")
    if wanted is None and (others := [excerpt(one) for one in book.sheet_names if one != name]):
        log.notes.append(Message(f"Left out the sheets {some(others)}: see ", Option("sheet", ...)))
    height = len(as_text)
    cells = _exact_text(stacked(as_text), stacked(as_numbers))
    has_commas = bool(matching(cells, r"\d,\d").any())
    if has_commas:  # the text 1.234 may then be a thousand, so a true number becomes 1.2340
        is_number = stacked(as_truths).is_not_null()  # text does not convert to true or false
        cells = (cells + "0").zip_with(is_number & pl.Series(matching(cells, EITHER_MARK)), cells)
    columns = [cells.slice(at * height, height).alias(str(at)) for at in range(as_text.width)]
    return Grid(pl.DataFrame(columns), np.arange(1, height + 1)), has_commas


def _exact_text(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel's own text rounds to nine decimals, and dates a time of day in 1899."""
    spelt, number = pl.col("text"), pl.col("number")
    is_number = number.is_not_null() & spelt.str.contains(r"^-?(0|[1-9]\d*)(\.\d+)?$")
    rounded = is_number & (spelt.cast(pl.Float64, strict=False) != number)
    exact = pl.when(rounded).then(number.cast(pl.String)).otherwise(spelt)
    frame = pl.DataFrame({"text": text, "number": numbers})
    return frame.select(exact.str.replace(r"^1899-12-3[01] ", "")).to_series()


def _choose(book: fastexcel.ExcelReader, wanted: str | int | None) -> str:
    """By name or number; by default the first visible sheet that has more than a cover note."""
    names = book.sheet_names
    if wanted is None:
        for name in names if len(names) > 1 else []:
            sheet = book.load_sheet(name, header_row=None, n_rows=1, dtypes="string")
            if sheet.visible == "visible" and sheet.total_height > 2:
                return name
        return names[0]
    for name in names:
        if folded(name) == folded(wanted):
            return name
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise InputError(f"it has no sheet {wanted!r}, only {some(list(map(repr, names)), 10)}")


def _check_extents(content: bytes) -> None:
    """A sheet is loaded as a full rectangle, however few of its cells are filled."""
    if not content.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                with archive.open(name) as sheet:
                    extent = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
                if extent:
                    width = reduce(lambda total, letter: total * 26 + letter - 64, extent[1], 0)
                    check_shape(int(extent[2]), width)
