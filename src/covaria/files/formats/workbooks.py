"""One sheet of an Excel or OpenDocument workbook, as a grid."""

import datetime
import io
import re
import zipfile
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from covaria.basics import InputError
from covaria.files.formats.opening import DAMAGE
from covaria.files.grid import Grid
from covaria.files.kinds.numerals import EITHER_MARK
from covaria.files.limits import check_shape
from covaria.files.options import FileOptions, Log
from covaria.messages import Message, Option
from covaria.text import counted, excerpt, folded, some

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')


def read_sheet(content: bytes, options: FileOptions, log: Log) -> Grid:
    try:
        _check_extents(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        is_open_document = b"opendocument.spreadsheet" in content[:200]  # its merges are not read
        load = partial(book.get_sheet_by_name, load_merged_cells=not is_open_document)
        sheet = _choose(book, load, options.sheet)
        rows, merged = sheet.to_python(skip_empty_area=False), sheet.merged_cell_ranges or []
    except InputError:
        raise
    except (CalamineError, *DAMAGE) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"it is damaged, locked or not a workbook ({cause})") from None
    if not rows or not rows[0]:
        raise InputError(f"the sheet {sheet.name!r} is empty")
    log.form.append(f"sheet {sheet.name!r}")
    others = [excerpt(one) for one in book.sheet_names if one != sheet.name]
    if options.sheet is None and others:
        fact = f"Left out the other sheets: {some(others)}; see "
        log.cautions.append(Message(fact, Option("sheet", ...), "."))

    # A cell that is merged downwards holds for each of its rows. One merged across is a title.
    tall = [(top, end, left) for (top, left), (end, right) in merged if left == right]
    for top, end, column in tall:
        for row in rows[top + 1 : end + 1] if column < len(rows[0]) else ():
            row[column] = rows[top][column]
    if tall:
        log.cautions.append(
            f"Repeated {counted(len(tall), 'merged cell')} in each row that it spans."
        )
    has_commas = any(type(one) is str and re.search(r"\d,\d", one) for row in rows for one in row)
    columns = {
        str(at): pl.Series([_spelt(cell, has_commas) for cell in column], dtype=pl.String)
        for at, column in enumerate(zip(*rows, strict=True))
    }
    return Grid(
        pl.DataFrame(columns), np.arange(1, len(rows) + 1), None, "" if has_commas else None
    )


def _spelt(cell: Any, has_commas: bool) -> str | None:
    """Beside text with commas, 1.234 may be a thousand, so a true number becomes 1.2340."""
    if type(cell) is float:
        text = repr(cell).removesuffix(".0")
        return text + "0" if has_commas and re.match(EITHER_MARK, text) else text
    if type(cell) is datetime.timedelta and cell.days >= 0:
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(cell) or None


def _choose(book: CalamineWorkbook, load: Callable[[str], Any], wanted: str | int | None) -> Any:
    """By name or number; by default the first visible sheet that has more than a cover note."""
    names = book.sheet_names
    if wanted is None:
        visible = (
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        )
        filled = (sheet for sheet in map(load, visible) if sheet.height > 2)
        return next(filled, None) or load(names[0])
    for name in names:
        if folded(name) == folded(wanted):
            return load(name)
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return load(names[int(wanted) - 1])
    raise InputError(f"it has no sheet {wanted!r}, only {some(list(map(repr, names)), 10)}")


def _check_extents(content: bytes) -> None:
    """A sheet is loaded as a full rectangle around its filled cells, however few they are."""
    if not content.startswith(b"PK"):
        return

    def check(corners: list[tuple[bytes, bytes]]) -> None:
        letters = max((one for one, _ in corners), key=lambda one: (len(one), one), default=b"")
        width = reduce(lambda total, letter: total * 26 + letter - 64, letters, 0)
        check_shape(max((int(row) for _, row in corners), default=0), width)

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                try:
                    with archive.open(name) as sheet:
                        check(re.findall(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096)))
                except InputError:  # the declared extent also takes in formatted, empty cells
                    check(_FILLED_CELL.findall(archive.read(name)))
