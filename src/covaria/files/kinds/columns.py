"""Decides, from all of a column's cells, whether it holds numbers, dates or labels.

Most columns of most files are plain numbers, which one cast reads. The others are examined many
at a time, end to end, so that a wide file costs no more than a tall one.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.columns import EXACT_INTEGERS
from covaria.files.grid import SPACES, Grid, matching, stacked, trimmed
from covaria.files.kinds.cells import Cells, batches, cast_to_numbers
from covaria.files.kinds.dates import DAY, as_times, within_a_century
from covaria.files.kinds.labels import read_labels
from covaria.files.kinds.numerals import SYMBOL
from covaria.files.options import Column, FileOptions, either
from covaria.messages import Message, Option
from covaria.text import counted, excerpt, some

_FEW_LEVELS, _FEW_STRAYS = 12, 2
_REPEATED_LEVELS = 30
"""Where every value repeats, as the numbers of wards do, this many levels are still few."""
_ADDRESS = r"^\s*" + r"\.".join([r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"] * 4) + r"\s*$"
_CODE = r"\p{L}[-_/]?\d|\d\p{L}"
_NUMERIC, _CATEGORICAL = Option("numeric", ...), Option("categorical", ...)
_KEEPS_TEXT = Message(_CATEGORICAL, " keeps the text")
_WHICH_MARK = either("may be a fraction or have a thousands separator", "decimal", ".", ",")
_WHICH_ORDER = either("may have the day or the month first", "date_format", "%d/%m/%Y", "%m/%d/%Y")
_WHICH_TIME = either("may start with hours or with minutes", "date_format", "%H:%M", "%M:%S")


@dataclass
class _Convention:
    """A choice between two ways to read a cell: the decimal mark, or the order of day and month.

    A column follows its own unambiguous cells, or failing those the rest of the file's.
    """

    given: int | None
    seen: set[int] = field(default_factory=set)
    undecided: dict[int, tuple[int, FloatArray]] = field(default_factory=dict)
    """A column that reads either way is kept here with one such row and its second reading."""

    def read(self, at: int, first: FloatArray, second: FloatArray) -> tuple[FloatArray, bool]:
        """Return a column's values, and whether it mixes both ways."""
        no_first, no_second = np.isnan(first), np.isnan(second)
        votes = np.count_nonzero(no_second > no_first), np.count_nonzero(no_first > no_second)
        self.seen |= {way for way in (0, 1) if votes[way]}
        first, second = np.where(no_first, second, first), np.where(no_second, first, second)
        mixed = all(votes)
        if self.given is None and (mixed or not any(votes)):
            for row in np.flatnonzero((first != second) & (first == first))[:1].tolist():
                self.undecided[at] = row, second
        way = self.given if self.given is not None else int(votes[1] > 0 and not mixed)
        return (second if way else first), mixed

    @property
    def takes_second(self) -> bool:
        return self.given == 1 or (self.given is None and 1 in self.seen)


class ColumnReader:
    """With `alone`, no column's reading depends on another's, as a scan sees only some."""

    def __init__(
        self, grid: Grid, names: list[str], options: FileOptions, alone: bool = False
    ) -> None:
        self.grid, self.options, self.alone, cells = grid, options, alone, grid.cells
        if words := [word for word in options.missing or () if word]:
            cells = cells.select(pl.when(~pl.all().str.strip_chars().is_in(words)).then(pl.all()))
        self.text, self.delimiter = cells.get_columns(), grid.delimiter
        self.values, self.is_plain = cast_to_numbers(cells)
        self.kinds, self.forced = np.full(len(names), "number", object), np.zeros(len(names), bool)
        self.columns = [Column(name, text) for name, text in zip(names, self.text, strict=True)]
        self.dashes: dict[int, BoolArray] = {}
        self.gap_marks: dict[int, int] = {}
        """This holds a row with another mark for a gap, for each column of numbers that has one."""
        self.marks = _Convention(None if options.decimal is None else ".,".index(options.decimal))
        order = re.findall("%-?([dem])", options.date_format or "")
        self.orders = _Convention(int(order[0] == "m") if len(order) == 2 else None)

    def read(self, as_text: IntArray, as_numbers: IntArray) -> list[Column]:
        self.kinds[as_text], self.forced[as_numbers] = "label", True
        free = self.kinds == "number"
        self._examine(free & ~self.is_plain)
        # Plain numbers need a second look only if their points may group thousands, or may
        # settle what a comma means, or if they may be dates.
        commas = self.marks.takes_second or self.marks.undecided
        digits_only = re.fullmatch(r"(%\w)+", self.options.date_format or "")
        if digits_only or (self.delimiter is not None and (commas or self._points_may_group())):
            self._examine(free & self.is_plain)
        self._settle(self.marks, _WHICH_MARK)
        self._settle(self.orders, _WHICH_ORDER)
        if sentinels := self.options.missing_numbers():
            is_number = (self.kinds == "number")[:, None]
            self.values[np.isin(self.values, sentinels) & is_number] = np.nan
        self._find_codes()
        self._settle_dashes()

        labelled = np.flatnonzero(self.kinds == "label")
        in_use = self._missing_words() if len(labelled) else set()
        for batch in batches(labelled, len(self.grid.cells)):
            read_labels([self.columns[at] for at in batch], free[batch], self.options, in_use)
        # The first rows rule out most columns of fractions.
        whole = _are_whole(self.values[:, :16])
        for at in np.flatnonzero(self.kinds != "label").tolist():
            self.columns[at].series = self._series(at, whole[at] and _are_whole(self.values[at]))
        return self.columns

    def _points_may_group(self) -> bool:
        """Points may group thousands among semicolons, or else in a column such as 974, 1.011."""
        if self.delimiter in (";", ","):
            return self.delimiter == ";"
        for batch in batches(np.flatnonzero(self.is_plain), len(self.grid.cells)):
            sizes = np.abs(self.values[batch])
            sizes = sizes[~((sizes >= 1000) | ((sizes > 0) & (sizes < 1))).any(axis=1)]
            is_whole = np.floor(sizes) == sizes
            mixed = (is_whole & (sizes > 0)).any(axis=1) & (~is_whole & (sizes > 0)).any(axis=1)
            if (mixed & ~(np.abs(sizes.round(3) - sizes) > 1e-9).any(axis=1)).any():
                return True
        return False

    def _examine(self, chosen: BoolArray) -> None:
        for batch in batches(np.flatnonzero(chosen), len(self.grid.cells)):
            text = stacked([self.text[at] for at in batch])
            cells = Cells(text, self.values[batch], self.options, self.delimiter is None)
            counts = zip(*(mask.sum(axis=1).tolist() for mask in cells.masks()), strict=True)
            for index, (filled, numbers, dates, times) in enumerate(counts):
                at = int(batch[index])
                if filled and not numbers + dates + times:
                    self.kinds[at] = "label"
                elif max(dates, times) >= max(numbers, 1) and not (self.forced[at] and numbers):
                    self._read_dates(at, cells, index, "date" if dates >= times else "time")
                else:
                    self._read_numbers(at, cells, index)
                if self.kinds[at] != "label" and (words := cells.missing_words[index]).any():
                    self._changed(at, words, "missing")

    def _read_numbers(self, at: int, cells: Cells, index: int) -> None:
        point, comma, units = cells.point[index], cells.comma[index], cells.units[index]
        bounds, powers = cells.bounds[index], cells.powers[index]
        readable = (point == point) | (comma == comma)
        if units.any():
            readable = _in_one_unit(readable, units, point == 0, cells.unit_names)
        if not self.forced[at] and self._holds_names(at, cells, index):
            return
        if not self.forced[at] and cells.is_qualified and (bounds.any() or powers.any()):
            # These are classes: <50 and >50 alone, grades such as 2+ and 2-, forms such as 2B.
            is_grade = bounds.any() and matching(self.text[at], r"\d-$").any()
            is_form = matching(self.text[at], r"^\d+B$").any() and not (powers % 9).any()
            if bounds[readable].all() or is_grade or is_form:
                self.kinds[at] = "label"
                return
        if not self._accept(at, cells.filled[index], readable, "number"):
            return
        if units.any() and units[readable].any():
            self._changed(at, readable & (units == 0) & (point != 0), "in the unit of the others")
        if cells.is_qualified:
            self._changed(at, readable & (bounds != 0), "a number at its bound")
            self._changed(at, readable & (powers != 0), "thousands, millions or billions")
            self._changed(at, readable & (cells.flags[index] != 0), "a number without its flag")
        point, comma = np.where(readable, point, np.nan), np.where(readable, comma, np.nan)
        for values in (point, comma) if bounds.any() else ():  # The bound <5 sorts below a plain 5.
            tied = (bounds != 0) & np.isin(values, values[bounds == 0])
            values[tied] = np.nextafter(values[tied], bounds[tied] * np.inf)
        point[cells.zeros[index]] = comma[cells.zeros[index]] = 0
        if cells.dashes[index].any():
            self.dashes[at] = cells.dashes[index]
        if cells.gap_marks[index].any():
            self.gap_marks[at] = int(cells.gap_marks[index].argmax())
        self.values[at], mixed = self.marks.read(at, point, comma)
        if mixed:
            self.columns[at].caution("has both decimal points and decimal commas")

    def _holds_names(self, at: int, cells: Cells, index: int) -> bool:
        """Addresses only look like grouped digits, and the few levels 3p and 5p have no unit."""
        text, units, filled = self.text[at], cells.units[index], cells.filled[index]
        if np.isnan(cells.point[index]).all() and 2 * matching(text, _ADDRESS).sum() > filled.sum():
            self.kinds[at] = "label"
        has_few = units.any() and text.n_unique() <= min(_FEW_LEVELS, len(text) / 2)
        if has_few and matching(text, r"^\s*\d+\p{L}\s*$")[filled].all():
            self._is_category(at, f"{excerpt(text[int(filled.argmax())])} may be a name")
        return self.kinds[at] == "label"

    def _read_dates(self, at: int, cells: Cells, index: int, kind: str) -> None:
        ways = np.array([cells.first[index], cells.second[index]])
        first, second = np.where(cells.is_time[index] == (kind == "time"), ways, np.nan)
        readable = (first == first) | (second == second)
        if not self._accept(at, cells.filled[index], readable, kind):
            return
        self.kinds[at], format = kind, self.options.date_format or ""
        if kind == "time":  # Beside 1:01:10, the time 59:30 is minutes and seconds.
            is_short = (first != second) & (first == first) & (second == second)
            in_minutes = format.startswith("%M") or bool((readable & np.isnan(first)).any())
            is_clock = "%H" in format or matching(self.text[at], "[MmZ+]").any()
            has_seconds = matching(self.text[at], r":\d\d:").any()
            if is_short.any() and has_seconds and not (is_clock or in_minutes):
                in_minutes = first[is_short].max() > DAY
                if not in_minutes:
                    self.columns[at].doubt = Message(self._cell(at, is_short.argmax()), _WHICH_TIME)
            first, second = np.fmax(first, second), np.fmin(first, second)
            self.values[at] = second if in_minutes else first
            return
        if not re.search(r"\d{4}", self.text[at][int(readable.argmax())]):
            first, second = within_a_century(first), within_a_century(second)
        self.values[at], mixed = self.orders.read(at, first, second)
        if mixed:
            self.columns[at].caution("has dates with the day first and dates with the month first")

    def _accept(self, at: int, filled: BoolArray, readable: BoolArray, kind: str) -> bool:
        """Tell whether a column is of this kind, although some of its cells are not."""
        strays, count = np.flatnonzero(filled & ~readable), int(readable.sum())
        if not len(strays):
            return True
        words = trimmed(self.text[at].gather(strays)).unique(maintain_order=True)
        shown = some([excerpt(word) for word in words.head(3)]) + " and others" * (len(words) > 3)
        levels = self.text[at].filter(readable).n_unique()
        all_repeat = kind == "number" and self.text[at].filter(filled).is_duplicated().all()
        few = _REPEATED_LEVELS if all_repeat else _FEW_LEVELS
        is_measured = levels > max(len(words), min(few, count / 2))
        has_codes = kind == "number" and matching(words, _CODE).any()
        if not self.forced[at] and (has_codes or not is_measured):
            self.kinds[at] = "label"
            if 10 * count >= len(strays):
                self._is_category(at, f"it mixes {kind}s with {shown}")
            return False
        has_values = kind == "number" and matching(words, r"\d").any()
        if self.forced[at] or (len(strays) <= _FEW_STRAYS and not has_values):
            self._changed(at, filled & ~readable, "missing")
        else:
            self.columns[at].doubt = Message(
                f"column {excerpt(self.columns[at].name)} holds {kind}s, and from row ",
                f"{self.grid.lines[strays[0]]:,} also {shown}; ",
                self._way_out(at, strays, words.to_list(), readable),
            )
        return True

    def _way_out(self, at: int, strays: IntArray, words: list[str], readable: BoolArray) -> Message:
        """Words that all differ, and all lie above or below the values, suggest rows of remarks."""
        name, rows = self.columns[at].name, np.arange(len(readable))
        gaps = Option("missing", words[0] if len(words) == 1 else words)
        gaps = gaps if len(words) <= _FEW_LEVELS else Option("numeric", name)
        advice = Message("if those cells are missing, pass ", gaps)
        outside = rows[(rows < rows[readable][0]) | (rows > rows[readable][-1])]
        if len(words) == len(strays) >= len(outside) / 2 and np.isin(strays, outside).all():
            drop = self.grid.dropping(outside)
            advice = Message("if those rows are no data, pass ", drop, "; ", advice)
        return Message(advice, "; for labels, ", Option("categorical", name))

    def _settle_dashes(self) -> None:
        """A table that has another mark for its gaps often means zero by a dash."""
        for at, rows in self.dashes.items():
            if self.kinds[at] != "number":
                continue
            row = int(rows.argmax())
            dash = self.text[at][row].strip(SPACES)
            other = at if self.alone or at in self.gap_marks else min(self.gap_marks, default=at)
            if other not in self.gap_marks:
                self._changed(
                    at, rows, "missing", Message(Option("zero", dash), " reads them as 0")
                )
            elif not self.columns[at].doubt:
                self.columns[at].doubt = Message(
                    f"{self._cell(at, row)} may mean zero, because ",
                    f"{self._cell(other, self.gap_marks[other])} marks a gap; pass ",
                    *(Option("zero", dash), " or ", Option("missing", dash)),
                )

    def _settle(self, convention: _Convention, question: Message) -> None:
        """The columns that read either way follow the others."""
        seen = set() if self.alone else convention.seen
        for at, (row, second) in convention.undecided.items():
            if seen == {1}:
                self.values[at] = second
            if seen == {1} and convention is self.marks and "." in self.text[at][row]:
                self._changed(at, np.arange(len(second)) == row, "thousands, as commas are decimal")
            if len(seen) != 1 and (convention is self.orders or not self._has_usual_marks(at, row)):
                self.columns[at].doubt = Message(self._cell(at, row), question)

    def _has_usual_marks(self, at: int, row: int) -> bool:
        """Where commas delimit, they are not decimal marks; where semicolons do, they may be."""
        if self.delimiter in (",", ";") or "," in self.text[at][row]:
            return self.delimiter == ","
        return self.delimiter is None or not matching(self.text[at], r"^\s*-?[1-9]\d*\s*$").any()

    def _find_codes(self) -> None:
        """Keep as labels the unsigned numbers whose spelling matters: 02134, or 3.1 and 3.10."""
        suspects = (self.kinds == "number") & ~self.forced & ~(self.values[:, :99] < 0).any(axis=1)
        for batch in batches(np.flatnonzero(suspects), len(self.grid.cells)):
            text = stacked([self.text[at] for at in batch])
            padded, long, short = (
                matching(text, rf"^\s*{form}\s*$").reshape(len(batch), -1)
                for form in (r"0\d+", r"\d+\.\d0", r"\d+\.\d")
            )
            for index in np.flatnonzero(padded.any(1) | (short.any(1) & long.any(1))):
                at, values = batch[index], self.values[batch[index]]
                clash = long[index] & np.isin(values, values[short[index]])
                # Measurements also have fractions such as .05, which a version has not.
                if clash.any() and len(np.unique(values)) > _FEW_LEVELS:
                    clash &= not matching(self.text[at], r"\.0\d|\.\d{3}").any()
                if (padded[index] | clash).any() and not (values < 0).any():
                    cell = excerpt(self.text[at][int(np.argmax(padded[index] | clash))])
                    self._is_category(at, f"as a number, {cell} would lose a zero")

    def _missing_words(self) -> set[str]:
        """Return the words that mark gaps among this file's numbers or dates."""
        found = {"NaN", "nan"} | ({"NA"} if self.grid.has_bare_na else set())
        typed = np.flatnonzero((self.kinds != "label") & ~self.is_plain & (not self.alone))
        for batch in batches(typed, len(self.grid.cells)):
            text = stacked([self.text[at] for at in batch])
            found |= set(trimmed(text.filter(np.isnan(self.values[batch]).ravel()).unique()))
        return found

    def _series(self, at: int, is_whole: bool) -> pl.Series:
        values, kind = self.values[at], self.kinds[at]
        series = pl.Series(values, nan_to_null=True)
        if kind == "date":
            moments = series.cast(pl.Int64).cast(pl.Datetime("us"))
            return moments if np.nansum(values % DAY) else moments.dt.date()
        if kind == "time":
            return as_times(series)
        if not is_whole:
            return series
        if not (np.abs(values) >= EXACT_INTEGERS).any():
            return series.cast(pl.Int64)
        # Floats have lost the last digits of these, so go back to the text.
        for dtype in (pl.Int64, pl.UInt64):
            exact = trimmed(self.text[at]).cast(dtype, strict=False)
            if exact.null_count() == series.null_count():
                return exact
        return series

    def _cell(self, at: int, row: int | np.integer) -> str:
        cell = excerpt(self.text[at][int(row)].strip(SPACES))
        return f"{cell} (column {excerpt(self.columns[at].name)}, row {self.grid.lines[row]:,})"

    def _changed(self, at: int, rows: BoolArray, meaning: str, undo: str = _KEEPS_TEXT) -> None:
        for row in np.flatnonzero(rows)[:1].tolist():
            cells, cell = counted(int(rows.sum()), "cell"), excerpt(self.text[at][row].strip())
            fact = f"has {cells} like {cell} (row {self.grid.lines[row]:,}), read as {meaning}; "
            self.columns[at].caution(Message(fact, undo))

    def _is_category(self, at: int, why: str) -> None:
        self.kinds[at], self.columns[at].doubt = "label", ""
        self.columns[at].caution(Message(f"is a category: {why}; ", _NUMERIC, " reverses that"))


def _are_whole(values: FloatArray) -> Any:
    fits = (np.floor(values) == values) & (np.abs(values) <= 2.0**64)
    return (fits | np.isnan(values)).all(axis=-1)


def _in_one_unit(readable: BoolArray, units: IntArray, zeros: BoolArray, names: pl.Series) -> Any:
    """Mark the numbers that are in the column's usual unit.

    A currency or per-cent sign may be left off, and so may a word that most numbers have. Letters
    that touch only some numbers make codes, as in 1, 1a, 2b.
    """
    counts = np.bincount(units[readable & ~(zeros & (units == 0))], minlength=2)
    usual = int(np.argmax(counts[1:])) + 1
    is_sign = names[usual : usual + 1].str.contains(f"^(?:{SYMBOL})$").item()
    is_word = names[usual][0].isspace() and counts[usual] > counts[0]
    is_unit = is_sign or is_word or counts[usual] == counts.sum()
    return readable & ((units == 0) | ((units == usual) & is_unit))
