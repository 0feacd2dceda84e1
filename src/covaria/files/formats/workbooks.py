"""One sheet of an Excel or OpenDocument workbook, as a grid."""

import datetime
import io
import re
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial, reduce
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from covaria.basics import InputError
from covaria.files.formats.opening import DAMAGE
from covaria.files.grid import UNCALCULATED, Grid, matching
from covaria.files.kinds.numerals import EITHER_MARK, NUMBER
from covaria.files.limits import check_shape
from covaria.files.options import FileOptions, Log, either
from covaria.messages import Message, Option
from covaria.text import counted, excerpt, folded, some

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"([^>]*)><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v\b[^>]*>([^<]*))?'
)
_COVER_ROWS, _FRONT_ROWS = 10, 500


def read_sheet(content: bytes, options: FileOptions, log: Log) -> Grid:
    try:
        _check_extents(content)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        # Calamine cannot read its merged cells.
        is_open_document = b"opendocument.spreadsheet" in content[:200]
        load = partial(book.get_sheet_by_name, load_merged_cells=not is_open_document)
        sheet = _choose(book, load, options.sheet)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        merged = [] if is_open_document else sheet.merged_cell_ranges
        for row, column in _uncalculated(content, sheet.name):
            if row < len(rows) and column < len(rows[0]):
                rows[row][column] = UNCALCULATED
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
    if errors := [one.value for row in rows for one in row if type(one) is CellError]:
        fact = f"{counted(len(errors), 'cell')} with an error, such as {errors[0]}"
        log.cautions.append(f"The sheet has {fact}; such a cell is read as missing.")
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
    return "#N/A" if type(cell) is CellError else str(cell) or None


def _choose(book: CalamineWorkbook, load: Callable[[str], Any], wanted: str | int | None) -> Any:
    """Load the sheet that has this name or number, or by default the one that holds the data."""
    names = book.sheet_names
    if wanted is None:
        visible = (
            one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible
        )
        filled = (sheet for sheet in map(load, visible) if sheet.height > 2)
        return _past_the_cover(next(filled, None) or load(names[0]), filled)
    for name in names:
        if folded(name) == folded(wanted):
            return load(name)
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return load(names[int(wanted) - 1])
    raise InputError(f"it has no sheet {wanted!r}, only {some(list(map(repr, names)), 10)}")


def _past_the_cover(first: Any, later: Iterable[Any]) -> Any:
    """A sheet of words before a larger one of numbers is a cover, unless it could be a table."""
    if first.height > _FRONT_ROWS or _is_numeric(first):
        return first
    size = first.height * first.width
    table = next((one for one in later if one.height * one.width > size and _is_numeric(one)), None)
    listed = [row for row in first.to_python() if sum(cell != "" for cell in row) > 1]
    if table and len(listed) > _COVER_ROWS:
        choice = either("may hold the table", "sheet", table.name, first.name)
        raise InputError("several sheets", choice)
    return table or first


def _is_numeric(sheet: Any) -> bool:
    cells = [str(cell) for row in sheet.to_python(nrows=_FRONT_ROWS) for cell in row if cell != ""]
    return 2 * int(matching(pl.Series(cells, dtype=pl.String), NUMBER).sum()) > len(cells)


def _uncalculated(content: bytes, sheet: str) -> list[tuple[int, int]]:
    """Find the formulas without a result, which programs write and leave for Excel to work out."""
    # Only .xlsx has these parts, so the other formats are not checked.
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(io.BytesIO(content)) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = {one.get("name"): one for one in book.iterfind(".//{*}sheet")}[sheet]
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = {one.get("Id"): one.attrib["Target"] for one in links}[link]
        formulas = _FORMULA.findall(archive.read("xl/" + target.lstrip("/").removeprefix("xl/")))
        # XlsxWriter stores a zero for each formula, and asks for a calculation on opening.
        asks = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        are_dummies = asks and all(value == b"0" for *_, value in formulas)
        return [
            (int(row) - 1, _column_number(letters) - 1)
            for letters, row, attributes, value in formulas
            if are_dummies or not (value or b't="str"' in attributes)
        ]
    return []


def _column_number(letters: bytes) -> int:
    return reduce(lambda total, letter: total * 26 + letter - 64, letters, 0)


def _check_extents(content: bytes) -> None:
    """A sheet is loaded as a full rectangle around its filled cells, however few they are."""
    if not content.startswith(b"PK"):
        return

    def check(corners: list[tuple[bytes, bytes]]) -> None:
        letters = max((one for one, _ in corners), key=lambda one: (len(one), one), default=b"")
        check_shape(max((int(row) for _, row in corners), default=0), _column_number(letters))

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                try:
                    with archive.open(name) as sheet:
                        check(re.findall(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096)))
                except InputError:  # The declared extent also takes in formatted, empty cells.
                    check(_FILLED_CELL.findall(archive.read(name)))
