"""Text that follows RFC 4180, split into a grid."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from covaria.basics import BoolArray, IntArray, slices
from covaria.executors.threads import parallel_map
from covaria.files.formats.opening import Content
from covaria.files.grid import Bulk, Grid, bands, cast_to_numbers
from covaria.files.limits import check_shape

MARGIN = 1000
"""Titles, the header and notes are sought within this many rows of the ends."""
_PIECE_BYTES = 1 << 20


def split_rows(content: Content, delimiter: str, may_parse: bool) -> Grid:
    """With `may_parse`, a long file's plain numbers go straight to floats: see `Bulk`."""
    rows = _Rows(content, delimiter)
    pieces = bands(len(rows.fields), rows.width)
    in_bulk = rows.with_bulk(*pieces) if may_parse and len(pieces) > 2 else None
    return in_bulk or Grid(rows.text(slice(0, len(rows.fields))), rows.lines, rows.fields)


class _Rows:
    def __init__(self, content: Content, delimiter: str) -> None:
        self.content, self.delimiter = content, delimiter
        self.fields, self.lines, self.starts = _find_rows(content, delimiter)
        # A lone long row further down is ragged, and will be refused as that.
        shared = np.flatnonzero(np.bincount(self.fields) > 1)
        self.width = int(shared.max(initial=self.fields[:MARGIN].max()))
        check_shape(len(self.fields), self.width)

    def text(self, rows: slice) -> pl.DataFrame:
        return self._read(rows, infer_schema=False, truncate_ragged_lines=True)

    def with_bulk(self, first: slice, *rest: slice) -> Grid | None:
        """The grid, if the rows between the first band and the last are as plain as those."""
        *middle, last = rest
        between = slice(first.stop, last.start)
        if (self.fields[between] != self.width).any():
            return None
        head, tail = self.text(first), self.text(last)
        parsed = _mostly_numbers(head[MARGIN:]) & _mostly_numbers(tail[:-MARGIN])
        parsed[0] = False  # comments and repeats of the header are told by it
        if not parsed.any():
            return None
        kinds = zip(head.columns, parsed, strict=True)
        schema = {name: pl.Float64 if is_parsed else pl.String for name, is_parsed in kinds}
        values = np.empty((self.width, len(self.fields)))
        no_numbers = np.ones(len(self.fields), np.bool_)

        def parse(band: slice) -> pl.DataFrame:
            cells = self._read(band, schema=schema)
            for at in np.flatnonzero(parsed).tolist():
                values[at, band] = cells.to_series(at).to_numpy()
                no_numbers[band] &= np.isnan(values[at, band])
            return cells[:, ~parsed]

        try:
            others = pl.concat(parallel_map(parse, middle))
        except pl.exceptions.ComputeError:  # a word among the numbers
            return None
        if no_numbers[between].any():
            return None
        spell = partial(self.text, slice(0, last.stop))
        bulk = Bulk(head.columns, self.lines, parsed, between, values, spell)
        return Grid(pl.concat([head, others, tail], how="diagonal"), self.lines, self.fields, bulk)

    def _read(self, rows: slice, **options: Any) -> pl.DataFrame:
        content = self.content[self.starts[rows.start] : self.starts[rows.stop]]
        # Polars takes the width from the first line, skips that line if it is empty, and takes
        # text that starts with x^ for zlib's.
        padded = self.fields[rows.start] != self.width or self.width == 1 or content[:2] == b"x^"
        if padded:
            content = (self.delimiter.join("0" * self.width) + "\n").encode() + content
        cells = pl.read_csv(content, has_header=False, separator=self.delimiter, **options)
        return cells[int(padded) :]


def _mostly_numbers(cells: pl.DataFrame) -> BoolArray:
    """The columns that hold plain numbers in most rows, and nothing else in any."""
    values, is_plain = cast_to_numbers(cells)
    return is_plain & (np.isnan(values).mean(axis=1) < 0.5)


def _find_rows(content: Content, delimiter: str) -> tuple[IntArray, IntArray, IntArray]:
    """Each row's number of fields, as Polars pads a short row without a word; its first line; and
    its first byte, followed by the end of the text."""
    text, pieces = np.frombuffer(content, np.uint8), slices(len(content), _PIECE_BYTES)

    def count(piece: slice) -> list[Any]:
        return [np.count_nonzero(text[piece] == ord(mark)) for mark in '\n"']

    before = np.cumsum([[0, 0], *parallel_map(count, pieces)], axis=0)
    check_shape(int(before[-1, 0]), 1)

    def search(index: int) -> tuple[IntArray, IntArray, IntArray]:
        part, (line, quotes) = text[pieces[index]], before[index]
        is_mark, ends = part == ord(delimiter), np.flatnonzero(part == ord("\n"))
        lines = line + 1 + np.arange(len(ends))
        if quotes % 2 or before[index + 1, 1] > quotes:
            outside = np.logical_xor.accumulate(part == ord('"')) == bool(quotes % 2)
            is_mark, ends, lines = is_mark & outside, ends[outside[ends]], lines[outside[ends]]
        marks = np.add.reduceat(is_mark, np.r_[0, ends], dtype=np.int32)
        return marks, lines, ends + pieces[index].start

    marks, last_lines, ends = zip(*parallel_map(search, range(len(pieces))), strict=True)
    for earlier, later in pairwise(marks):  # a row runs on into the next piece
        later[0] += earlier[-1]
    fields = np.concatenate([piece[:-1] for piece in marks], dtype=np.int64) + 1
    return fields, np.concatenate([[0], *last_lines])[:-1] + 1, np.concatenate([[-1], *ends]) + 1
