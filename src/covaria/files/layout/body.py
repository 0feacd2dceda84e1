"""Finds the table in a grid: its header, its rows, and what surrounds them."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from covaria.basics import BoolArray, InputError
from covaria.data.names import unique_names
from covaria.files.formats.signatures import PANDAS_INDEX
from covaria.files.grid import Grid, matching, stacked, trimmed
from covaria.files.layout.header import Top
from covaria.files.layout.totals import is_labelled_total
from covaria.files.limits import check_shape
from covaria.files.options import FileOptions, Log
from covaria.messages import Message, Option
from covaria.text import counted, excerpt, some

_INDEX_NAME = re.compile(rf"|Unnamed: 0(\.\d+)?|\.\.\.1|{PANDAS_INDEX.pattern}")
_PREAMBLE_ROWS, _FOOTER_ROWS = 100, 30
_NO_NAMES = "Found no names above the data, so the columns are called 0, 1, ..."


@dataclass(frozen=True)
class Body:
    """The table's own cells, still as text."""

    names: list[str]
    grid: Grid
    has_index: bool
    """Whether the first column came without a name, as row labels do."""


def find_body(grid: Grid, options: FileOptions, log: Log) -> Body:
    header, grid = _split(grid, options.header_row, options.transpose, log)
    if options.transpose:
        log.form.append("transposed")
        grid = _transposed(header, grid)
        has_header = not Top(grid).reads_as_data(0)
        header, grid = (grid.row(0), grid.take(slice(1, None))) if has_header else (None, grid)
    if grid.cells.is_empty():
        raise InputError("it has a header but no rows of data")

    used = set(grid.filled_columns().tolist())
    for at, name in enumerate(header or []):
        if name:
            used.add(at)
        elif at in used and (trimmed(grid.cells.to_series(at)) == "").all():
            used.remove(at)
    places = sorted(used)
    if len(places) < grid.cells.width:
        grid = replace(grid, cells=grid.cells[:, places])
    if header is None:
        if options.header_row != 0 or options.transpose:
            hint = Message(" If the first row holds them, pass ", Option("header_row", 1), ".")
            log.cautions.append(Message(_NO_NAMES, "" if options.transpose else hint))
        return Body([str(at) for at in range(len(places))], grid, has_index=False)
    names = [header[at] for at in places]
    has_index = len(names) > 1 and bool(_INDEX_NAME.fullmatch(names[0]))
    names = ["index", *names[1:]] if has_index else names
    return Body(_tidy(names, log), grid, has_index)


def _tidy(names: list[str], log: Log) -> list[str]:
    spelt = pl.Series(names, dtype=pl.String).str.normalize("NFC")
    spelt = spelt.str.replace_all(r"\s*[\n\xa0]\s*", " ")
    names = [name or f"column {at + 1}" for at, name in enumerate(spelt.to_list())]
    unique = [str(name) for name in unique_names(names)]
    if renamed := [excerpt(new) for old, new in zip(names, unique, strict=True) if old != new]:
        log.notes.append(f"Some names are repeated; the repeats are called {some(renamed)}.")
    return unique


def _split(
    grid: Grid, header_row: int | None, transpose: bool, log: Log
) -> tuple[list[str] | None, Grid]:
    """The header's cells, if there is one, and the rows of data."""
    blank = _blank_rows(grid)
    blank_lines, grid = grid.lines[blank], grid.take(~blank)
    if grid.cells.is_empty():
        raise InputError("it is empty")
    skipped = _long_preamble(grid)
    top = Top(grid.take(slice(skipped, None)))
    if header_row:
        at, is_header = int(np.searchsorted(grid.lines, header_row)), True
        if header_row not in grid.lines[at : at + 1]:
            raise InputError(Option("header_row", header_row), " is an empty row, or past the end")
    elif header_row == 0 or transpose:
        at, is_header = skipped + top.first_full_row(), header_row != 0
    else:
        at, is_header = top.find_header()
        at += skipped
    if at:
        log.notes.append(
            f"Left out {counted(at, 'row')} above the table, from {_opening(grid, 0)}. "
            f"The {'header is' if is_header else 'data starts at'} row {grid.lines[at]:,}."
        )
    header, start = grid.row(at) if is_header else None, at + is_header
    while is_header and not transpose and start >= skipped and top.is_subheading(start - skipped):
        log.cautions.append(f"Left out {_located(grid, start)}: it has words where numbers belong.")
        start += 1
    header_fields = None if grid.fields is None or not is_header else int(grid.fields[at])
    grid = grid.take(slice(start, None))
    if grid.cells.is_empty():
        raise InputError("it has a header but no rows of data")

    grid = _without_footer(_without_asides(grid, header, log), log)
    if empty := np.count_nonzero((blank_lines > grid.lines[0]) & (blank_lines < grid.lines[-1])):
        log.notes.append(f"Left out {counted(int(empty), 'empty row')}.")
    if header is not None:  # NumPy writes its header as a comment
        header[0] = re.sub(r"^#\s*+(?!of |$)", "", header[0])
    return _check_widths(grid, header, header_fields), grid


def _long_preamble(grid: Grid) -> int:
    """How many comments to pass over, so that `Top` sees the table: VCF has thousands."""
    if grid.fields is None:
        return 0
    first_wide = int(np.argmax(grid.fields > grid.cells.width / 2))
    hashed = matching(grid.cells.to_series(0)[:first_wide], "^#")
    is_preamble = hashed | (grid.fields[:first_wide] == 1)
    return max(0, first_wide - _PREAMBLE_ROWS) if 2 * is_preamble.sum() > first_wide else 0


def _blank_rows(grid: Grid) -> BoolArray:
    blank = np.zeros(len(grid.cells), np.bool_)
    if grid.cells.width == 1:  # there, "" is how a missing value is written
        return ~matching(grid.cells.to_series(), r"^$|\S")
    # A few columns rule out nearly every row, so the rest need not be searched.
    rows, columns = np.delete(np.arange(len(blank)), grid.bulk_rows()), grid.cells.get_columns()
    start = 0
    while len(rows) and start < len(columns):
        some_columns = columns[start : 2 * start + 1]
        cells = stacked([one.gather(rows) for one in some_columns])
        filled = matching(cells, r"[^\s\x00\ufeff]").reshape(len(some_columns), -1)
        rows, start = rows[~filled.any(axis=0)], 2 * start + 1
    blank[rows] = True
    return blank


def _without_asides(grid: Grid, header: list[str] | None, log: Log) -> Grid:
    """Drop comments and ruled lines, and the repeats of the header that joining files leaves."""
    first, keep = grid.cells.to_series(0), np.ones(len(grid.cells), np.bool_)
    if grid.fields is not None:
        hashed = first.str.starts_with("#").fill_null(False).to_numpy()
        usual = _most_common(grid.fields[~hashed]) if not hashed.all() else grid.fields[0]
        is_worded = matching(first.filter(hashed), r"^#+ +\p{L}")
        keep[hashed] = (grid.fields[hashed] == usual) & ~is_worded
        lone = grid.fields == 1
        if grid.cells.width > 1:
            keep[lone] &= ~matching(first.filter(lone), r"^[-+=]{3}[-+= ]*$")
        if not keep.any():
            return grid
        if not keep.all():
            log.notes.append(f"Left out {counted(int((~keep).sum()), 'comment row')}.")
    # A row of data may by chance equal a few small numbers, but then it has its label.
    if header is not None and (not header[0] or re.search(r"[^\W\d]|\d{3}", " ".join(header))):
        rows = np.flatnonzero(first.fill_null("").str.contains(header[0], literal=True).to_numpy())
        for at, name in enumerate(header[:64]):
            if len(rows):
                rows = rows[(trimmed(grid.column(at).gather(rows)) == name).to_numpy()]
        if 0 < len(rows) < keep.sum():
            keep[rows] = False
            log.notes.append(f"Left out {counted(len(rows), 'repeat')} of the header.")
    return grid.take(keep)


def _without_footer(grid: Grid, log: Log) -> Grid:
    """Drop notes and totals below the data."""
    height = end = len(grid.cells)
    is_narrow = len(grid.filled_columns()) < 3
    while end > max(2, height - _FOOTER_ROWS):
        filled = [(at, cell) for at, cell in enumerate(grid.row(end - 1)) if cell]
        if not filled:
            break
        if is_labelled_total(grid, end - 1):
            without_total(grid.take(slice(end)), log)
        elif len(filled) == 1 and _is_note(grid, end - 1, *filled[0], is_narrow):
            log.notes.append(f"Left out {_located(grid, end - 1)}: it is a note below the table.")
        else:
            break
        end -= 1
    return grid.take(slice(end))


def without_total(grid: Grid, log: Log) -> Grid:
    last = len(grid.cells) - 1
    log.cautions.append(f"Left out {_located(grid, last)}: it sums up the others.")
    return grid.take(slice(last))


def _is_note(grid: Grid, row: int, column: int, text: str, is_narrow: bool) -> bool:
    """A lone cell is a note if it is set apart, or is worded unlike the cells above it."""
    if text.startswith("```"):
        return True
    if column or not re.search(r"[^\W\d]{2}", text):
        return False
    start = max(0, row - 5)
    set_apart = bool((np.diff(grid.lines[start : row + 1]) > 1).any())
    above = trimmed(grid.cells.to_series(0)[: max(1, start)])
    is_prose = " " in text and not matching(above, r"\p{L} ").any()
    return is_prose or (set_apart and not is_narrow and not above.str.starts_with(text).any())


def _check_widths(grid: Grid, header: list[str] | None, named: int | None) -> list[str] | None:
    """Refuse ragged rows. R leaves out the name of its row labels, which this puts back."""
    if grid.fields is None:
        return header
    usual = _most_common(grid.fields)
    last_filled = int(grid.filled_columns().max(initial=0)) + 1
    expected = {usual}
    if header is not None and named is not None:
        last_named = max(at for at, name in enumerate(header) if name or not at) + 1
        first = grid.cells.to_series(0)
        if named == usual - 1 == last_filled - 1 and _are_row_labels(first):
            header = ["", *header[:-1]]
        elif last_filled > named or usual < last_named:
            expected = {named}
        else:  # some rows end in empty fields that others omit
            expected |= {named, max(last_named, last_filled)}
    is_ragged = np.all([grid.fields != count for count in expected], axis=0)
    for row in np.flatnonzero(is_ragged)[:1].tolist():
        found, wanted = grid.fields[row], usual if usual in expected else named
        option = Option("header_row" if found == usual else "delimiter", ...)
        cut_short = row == len(grid.cells) - 1 and found < usual
        raise InputError(
            f"line {grid.lines[row]:,} has {counted(int(found), 'field')} where the table has ",
            f"{wanted}; ",
            "the file seems cut short" if cut_short else Message("mend it, or check ", option),
        )
    return header


def _are_row_labels(cells: pl.Series) -> bool:
    return cells.n_unique() == len(cells) and not matching(cells, r"^-?\d*\.\d+$").any()


def _most_common(fields: np.ndarray) -> int:
    """Of equally common counts, the first."""
    return int(Counter(fields[:10_000].tolist()).most_common(1)[0][0])


def _transposed(header: list[str] | None, grid: Grid) -> Grid:
    cells = grid.cells
    check_shape(cells.width, len(cells) + 1)
    flipped = cells.transpose()
    if header is not None:
        flipped.insert_column(0, pl.Series("header", [name or None for name in header], pl.String))
    grid = Grid(flipped, np.arange(1, len(flipped) + 1))
    return grid.take(~_blank_rows(grid))


def _opening(grid: Grid, row: int) -> str:
    return excerpt(", ".join(filter(None, grid.row(row)[:50])))


def _located(grid: Grid, row: int) -> str:
    return f"row {grid.lines[row]:,} ({_opening(grid, row)})"
