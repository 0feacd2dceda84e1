"""Finds the table in a grid: its header, its rows, and what surrounds them."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from covaria.basics import BoolArray, InputError, IntArray
from covaria.data.names import unique_names
from covaria.files.grid import Grid, matching, trimmed
from covaria.files.layout.header import Top, completed
from covaria.files.layout.survey import Survey
from covaria.files.limits import check_shape
from covaria.files.options import FileOptions, Log, repeats_renamed
from covaria.files.wanted import Wanted, match_columns
from covaria.messages import Message, Option
from covaria.text import counted, excerpt, some

_Header = list[str] | None
_INDEX_NAME = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1|__index_level_\d+__")
_FOOTER_ROWS = 200
_NO_NAMES = "Found no names above the data, so the columns are called 0, 1, ..."


@dataclass(frozen=True)
class Body:
    """The table's own cells, still as text."""

    names: list[str]
    grid: Grid
    has_index: bool
    """It is set if the first column came without a name, as row labels do."""


def find_body(grid: Grid, options: FileOptions, log: Log) -> Body:
    for first, last in options.dropped_spans():
        grid = grid.take((grid.lines < first) | (grid.lines > last))
    header, grid = _split(grid, options, log)
    if options.transpose:
        log.form.append("transposed")
        header, grid = _transposed(header, grid, options)
    is_used = np.isin(np.arange(grid.cells.width), grid.filled_columns())
    for at, name in enumerate(header or []):
        is_used[at] = name or (is_used[at] and (trimmed(grid.cells.to_series(at)) != "").any())
    places = np.flatnonzero(is_used).tolist()
    grid = grid if is_used.all() else replace(grid, cells=grid.cells[:, places])
    if header is None:
        if options.header_row != 0 or options.transpose:
            option = Option("header_row", int(grid.lines[0]))
            hint = Message(" If the first row holds them, pass ", option, ".")
            log.cautions.append(Message(_NO_NAMES, "" if options.transpose else hint))
        return Body([str(at) for at in range(len(places))], grid, has_index=False)
    names = [header[at] for at in places]
    has_index = len(names) > 1 and bool(_INDEX_NAME.fullmatch(names[0]))
    return Body(_tidy(["index", *names[1:]] if has_index else names, log), grid, has_index)


def _tidy(names: list[str], log: Log) -> list[str]:
    spelt = pl.Series(names, dtype=pl.String).str.normalize("NFC")
    spelt = spelt.str.replace_all(r"\s*[\n\xa0]\s*", " ")
    names = [name or f"column {at + 1}" for at, name in enumerate(spelt.to_list())]
    unique = [str(name) for name in unique_names(names)]
    if renamed := [new for old, new in zip(names, unique, strict=True) if old != new]:
        log.cautions.append(repeats_renamed(renamed))
    return unique


def left_out(grid: Grid, rows: IntArray, what: str, option: Option | None = None) -> list[str]:
    """Return the sentence that reports these rows as left out, if there are any."""
    if not len(rows):
        return []
    opening = excerpt(", ".join(filter(None, grid.row(int(rows[0]))[:50])))
    fact = f"Left out {counted(len(rows), 'row')} {what}, from row {grid.lines[rows[0]]:,}"
    fact += f" ({opening})" * (opening != "''")
    return [Message(fact, "; see ", option or Option("keep_rows", True), ".")]


def _split(grid: Grid, options: FileOptions, log: Log) -> tuple[_Header, Grid]:
    """Return the header's cells, if there is a header, and the rows of data."""
    survey, given = Survey(grid, options), options.header_row
    if given:
        at, is_header = int(np.searchsorted(grid.lines, given)), True
        if given not in grid.lines[at : at + 1] or survey.blank[at]:
            raise InputError(Option("header_row", given), " is an empty row, or past the end")
    else:
        at, is_header = Top(survey).find_header(options.transpose or given == 0)
        if given == 0:
            at, is_header = at + int(survey.marked[at] and survey.comments()[at]), False
    header = grid.row(at) if is_header else None
    if not given:
        start = at if header is None else _complete_from_above(survey, header, at, log)
        what = f"above the {'header' if is_header else 'data'} in row {grid.lines[start]:,}"
        above = np.flatnonzero(~survey.blank[:start])
        log.cautions += left_out(grid, above, what, Option("header_row", ...))
    keep = ~survey.blank & (np.arange(len(grid.cells)) >= at + is_header)
    if not options.keep_rows:
        _drop_asides(survey, keep, header, at, options.transpose, log)
    _refuse_sections(grid, keep)
    body = grid.take(keep)
    if header is not None:  # NumPy writes its header as a comment
        mark = r"^[#%!]\s*" if grid.delimiter == " " else r"^#\s*+(?!of |$)"
        header[0] = re.sub(mark, "", header[0])
        if not given and header[0] and not re.search(r"[^\d.]", "".join(header)):
            fact = f"Took the numbers in row {grid.lines[at]:,} for names; see "
            log.cautions.append(Message(fact, Option("header_row", 0), "."))
    header = _check_widths(body, header, int(survey.fields[at]), options.keep_rows)

    # An empty row is a gap in a series. In a table of several columns, an empty line is no row.
    first, last = np.flatnonzero(keep)[[0, -1]]
    gaps = first + np.flatnonzero(survey.blank[first:last])
    is_row = (survey.fields[gaps] >= survey.usual) | options.keep_rows
    keep[gaps[is_row]] = True
    if is_row.any():
        log.cautions.append(f"Kept {counted(int(is_row.sum()), 'empty row')} as missing cells.")
    log.cautions += left_out(grid, gaps[~is_row], "without cells")
    return header, grid.take(keep) if is_row.any() else body


def _lacks_names(survey: Survey, header: list[str], other: list[str]) -> bool:
    """Tell whether names are repeated, or are blank where another row of the header has one."""
    names = [
        header[at] for at in survey.grid.filled_columns(survey.sample) if header[at] or other[at]
    ]
    return "" in names or len(set(names)) < len(names)


def _complete_from_above(survey: Survey, header: list[str], at: int, log: Log) -> int:
    """Fill blank or repeated names from the rows above, and return the first row that served."""
    start = at
    while start and not survey.marked[start - 1] and not survey.ruled[start - 1]:
        upper = survey.grid.row(start - 1)
        # A title or an export detail fills no more than the first two cells.
        if not any(upper[survey.columns[0] + 2 :]) or not _lacks_names(survey, header, upper):
            break
        header[:], start = completed(upper, header), start - 1
    if start < at:
        fact = "Joined the names in rows {:,} to {:,}; see ".format(*survey.grid.lines[[start, at]])
        log.cautions.append(Message(fact, Option("header_row", ...), "."))
    return start


def _refuse_sections(grid: Grid, keep: BoolArray) -> None:
    """Instruments write several tables to one file, each under a name in brackets."""
    named = np.flatnonzero(matching(grid.cells.to_series(0), r"^\[[\p{L}][\w ]*\]$"))[:100].tolist()
    starts = [row for row in named if not any(grid.row(row)[1:])]
    if grid.cells.width > 1 and len(starts) > 1 and keep[starts].any():
        ends, rows = [*starts[1:], len(keep)], np.arange(len(keep))
        at = int(np.argmax(np.subtract(ends, starts)))
        names = [f"{grid.row(row)[0]} in row {grid.lines[row]:,}" for row in starts]
        raise InputError(
            f"it has several sections, {some(names, 8)}; to read the longest, pass ",
            grid.dropping(rows[(rows <= starts[at]) | (rows >= ends[at])]),
        )


def _drop_asides(
    survey: Survey, keep: BoolArray, header: _Header, at: int, transposed: bool, log: Log
) -> None:
    grid = survey.grid

    def drop(rows: IntArray, what: str) -> None:
        log.cautions.extend(left_out(grid, rows, what))
        keep[rows] = False

    drop(np.flatnonzero(keep & (survey.comments() | survey.ruled)), "of comments or rules")
    if header is not None and not transposed:
        top = Top(survey, at)
        below, details = list[int](), top.count_details()
        for row in np.flatnonzero(keep[top.rows]).tolist():
            # Below a header of several rows, pandas gives the index's name a row of its own.
            if below and top.misfits[row] and not any(top.text[row, 1:]):
                header[survey.columns[0]] = top.text[row, 0]
            elif row > details and not top.is_subheading(row):
                break
            elif not details and _lacks_names(
                survey, header, lower := grid.row(top.rows[row].item())
            ):
                header[:] = completed(header, lower)
            below.append(row)
        drop(top.rows[below], "of units or descriptions")
    # A row of data may by chance equal a few small numbers, but then it has its label.
    if header is not None and (not header[0] or re.search(r"[^\W\d]|\d{3}", " ".join(header))):
        first = grid.cells.to_series(0).fill_null("")
        rows = np.flatnonzero(keep & first.str.contains(header[0], literal=True).to_numpy())
        for place, name in enumerate(header[:64]):
            rows = rows[(trimmed(grid.cells.to_series(place).gather(rows)) == name).to_numpy()]
        drop(rows[: len(rows) * (len(rows) < keep.sum())], "with the header again")
    if keep.any():
        drop(survey.footer(np.flatnonzero(keep)[-_FOOTER_ROWS:]), "of notes below the table")


def _check_widths(grid: Grid, header: _Header, named: int, pad: bool) -> _Header:
    """Refuse ragged rows. R leaves out the name of its row labels, which this puts back."""
    if (fields := grid.fields) is None:
        return header
    counts = np.bincount(fields[:10_000])
    # The first of equally common counts wins.
    usual = int(fields[np.argmax(counts[fields[:10_000]])])
    last_filled, expected = int(grid.filled_columns().max(initial=0)) + 1, {usual}
    if header is not None:
        last_named = max(at for at, name in enumerate(header) if name or not at) + 1
        first = grid.cells.to_series(0)
        are_labels = named == usual - 1 == last_filled - 1 and first.n_unique() == len(first)
        if are_labels and not matching(first, r"^-?\d*\.\d+$").any():
            header = ["", *header[:-1]]
        elif last_filled > named or usual < last_named:
            expected = {named}
        else:  # Some rows end in empty fields that others omit.
            expected |= {named, max(last_named, last_filled)}
    is_ragged = fields > max(expected) if pad else ~np.isin(fields, list(expected))
    if len(rows := np.flatnonzero(is_ragged | (fields > grid.cells.width))):
        found, wanted = fields[rows[0]], usual if usual in expected else named
        fact = f"line {grid.lines[rows[0]]:,} has {counted(int(found), 'field')}"
        is_cut = rows[0] == len(fields) - 1 and found < usual
        raise InputError(
            f"{fact} where the table has {wanted}; {'the file seems cut short; ' * bool(is_cut)}",
            _advice_on_ragged(grid, rows, are_short=bool((fields[rows] < wanted).all())),
        )
    return header


def _advice_on_ragged(grid: Grid, rows: IntArray, are_short: bool) -> Message:
    if grid.delimiter in (" ", "  "):
        return Message("spaces separate the columns, so no cell may be blank or hold one")
    advice = Message("check ", Option("header_row", ...), " and ", Option("delimiter", ...))
    if len(rows) < len(grid.cells):
        advice = Message("if such lines are no data, pass ", grid.dropping(rows))
    if not are_short:
        return advice
    return Message("if its last cells are empty, pass ", Option("keep_rows", True), "; ", advice)


def _transposed(header: _Header, grid: Grid, options: FileOptions) -> tuple[_Header, Grid]:
    check_shape(grid.cells.width, len(grid.cells) + 1)
    flipped = grid.cells.transpose()
    if header is not None:
        flipped.insert_column(0, pl.Series("header", [name or None for name in header], pl.String))
    grid = replace(grid, cells=flipped, lines=np.arange(1, len(flipped) + 1), fields=None)
    survey = Survey(grid, options)
    keep, top = ~survey.blank, Top(survey, 0)
    header = None if top.reads_as_data(0) else grid.row(int(top.rows[0]))
    keep[top.rows[0]] = header is None
    return header, grid.take(keep)


def without_annotations(
    body: Body, options: FileOptions, wanted: Wanted, log: Log
) -> tuple[Body, Wanted]:
    """In a transposed file, `exclude` also names the file's own columns, which are rows by now."""
    labels = trimmed(body.grid.cells.to_series(0)).to_list()
    found = np.array(match_columns([*labels, *body.names], wanted.exclude), np.int64) - len(labels)
    grid = body.grid.take(~np.isin(np.arange(-len(labels), 0), found))
    if len(gone := [excerpt(labels[at]) for at in found[found < 0]]):
        log.cautions.append(f"Left out the file's columns {some(gone, 5)}.")
    survey = Survey(grid, options)
    look = survey.look(rows := np.arange(len(grid.cells)))
    if len(wordy := rows[look.misfits > np.maximum(look.fits, 1)]) and not options.keep_rows:
        names = [excerpt(name) for name in trimmed(grid.cells.to_series(0)[: wordy[-1] + 3])]
        raise InputError(
            f"its column {names[wordy[-1]]} holds words, and is no sample; name all such ones ",
            *("with ", Option("exclude", ...), f" (see {some(names[-8:], 8)})"),
        )
    exclude = [body.names[at] for at in found[found >= 0]]
    return replace(body, grid=grid), replace(wanted, exclude=exclude)
