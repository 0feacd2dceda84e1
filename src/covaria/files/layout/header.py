"""Tells the header from titles, export details, units and data, by the kinds of their cells."""

import re
from collections import Counter

import numpy as np
import polars as pl

from covaria.basics import BoolArray, InputError, IntArray
from covaria.files.layout.survey import DATE, NUMERAL, ROWS, WORD, Survey, is_prose
from covaria.messages import Option

_SETTLED = 5
"""After this many rows of data on end, no header will follow."""
_ABOVE = 100
_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\w\s]\w?|\w{1,3}/\w{1,3}[²³]?|(?i:units?|sec|min|deg|eur|usd|gbp)"
    r"|[kmµcn][gmsl]|k?(Hz|Pa|W|Wh)"
)


class Top:
    """The rows around the start of the table. A row here is a position in `rows`."""

    def __init__(self, survey: Survey, start: int | None = None) -> None:
        rows = np.flatnonzero(~survey.blank & ~survey.ruled)
        if start is None:  # A preamble may be long: VCF has thousands of comments.
            first = int(np.argmax((~survey.marked & (survey.fields >= survey.usual - 1))[rows]))
            start = rows[max(0, first - _ABOVE)]
        self.survey, self.rows = survey, rows[rows >= start][:ROWS]
        self.look, self.typed = survey.look(self.rows), survey.typed
        self.text, self.fits, self.misfits = self.look.text, self.look.fits, self.look.misfits
        self.fields, filled = survey.fields[self.rows], self.text != ""
        filled[:, 0] |= len(self.typed) > 1  # The column of row labels has no name.
        self.full = filled.mean(axis=1) > 0.5
        self.marked = survey.marked[self.rows] & (survey.marked[survey.sample].mean() <= 0.5)

    def find_header(self, transposed: bool) -> tuple[int, bool]:
        """Return the row of the grid at which the table starts, and whether that holds names."""
        plain = self.full & ~self.marked
        as_wide = plain & (abs(self.fields - self.survey.usual) <= 1)
        first = int(np.argmax(as_wide if as_wide.any() else plain))
        delimiter = self.survey.grid.delimiter
        wider = plain & (self.fields > self.survey.usual) & (delimiter != " ")
        ragged = np.flatnonzero((wider | (~self.marked & (delimiter == "  ")))[:first])
        row, is_header = self._among_unmarked(first, as_wide, transposed)
        if not is_header or self._is_units(row):
            comments = self.survey.comments()[self.rows]
            while row and self.marked[row - 1] and not comments[row - 1] and self.fits[row - 1]:
                row -= 1
            if (commented := self._commented_header(row)) is not None:
                row, is_header = commented, True
            # These names do not match the rows, which is refused later.
            elif not is_header and len(ragged):
                row, is_header = int(ragged[-1]), True
        return int(self.rows[row]), is_header or transposed

    def _among_unmarked(self, first: int, as_wide: BoolArray, transposed: bool) -> tuple[int, bool]:
        if self._is_numbered_header(first):
            return first, True
        is_data = self.full & ~self.marked & (self.fits > self.misfits)
        settled = np.convolve(is_data, np.ones(_SETTLED), "full") == _SETTLED
        end = np.argmax(settled) if settled.any() else np.flatnonzero(is_data).max(initial=0)
        wordy = np.flatnonzero((as_wide & (self.misfits > self.fits))[:end]).tolist()
        rows = [row for row in wordy if not self._recurring(row).any()] or wordy[:1]
        rows = [row for row in rows if not self.text[row, 0].endswith(":")] or rows
        if transposed or not rows:
            return first, not self.reads_as_data(first)
        best = rows[0]
        for row in rows[1:]:
            best = row if self._is_better_header(row, best, first) else best
        is_stray = best > first and is_data[first:best].all() and not self._is_apart(best)
        # The file has no names, and a stray word in one row.
        if is_stray and self.typed[0] and self.reads_as_data(first):
            return first, False
        return best, True

    def _commented_header(self, below: int) -> int | None:
        """Find the last run of comments that have a name for each column, and return its first."""
        named = self.marked & self.full & (self.fields == self.survey.usual)
        rows = np.flatnonzero((named & (self.misfits >= self.fits))[:below]).tolist()
        if self.survey.grid.delimiter == " ":  # Prose may have as many words by chance.
            rows = [row for row in rows if row >= below - 2 and not self.fits[row]]
        rows = [row for row in rows if row - 1 not in rows]
        is_remark = rows and len(self.typed) == 1 and " " in self.text[rows[-1], 0]
        return rows[-1] if rows and not is_remark else None

    def reads_as_data(self, row: int) -> bool:
        """Tell whether a row that might be the header is like the rows below."""
        if len(self.text) == 1 or self.misfits[row]:
            return False
        if self.fits[row]:
            return not self._is_numbered_header(row)
        if self.typed.any():  # It has only gaps where numbers belong.
            return bool(self._recurring(row).any())
        return bool(self._recurring(row, exactly=True).mean() > 0.5)

    def is_subheading(self, row: int) -> bool:
        """Tell whether a row below the header holds units or descriptions, and no sample."""
        if row >= len(self.text) - 1 or self.fits[row]:
            return False
        text, below = self.text[row], self.text[row + 1 :]
        lacks_key = not text[0] and all(below[:, 0]) and len(below) >= _SETTLED
        if not self.misfits[row]:  # Only its labels can tell, as with Response above Yes and No.
            new = self._count_new_labels(row)
            return bool(new[0] > (0 if lacks_key else max(2, 2 * new[1:].max())))
        if self._recurring(row).any() and not lacks_key:
            return False
        # A sample has few words where numbers belong, such as ND twice.
        words, has_label = set(text[self.typed]) - {""}, (text[~self.typed] != "").any()
        is_unlike = len(words) > 1 + self._is_apart(row) if has_label else self.misfits[row] > 1
        return bool(lacks_key or is_unlike or any(map(is_prose, words)) or self._is_units(row))

    def _count_new_labels(self, start: int) -> IntArray:
        """Count each row's labels that occur once, in the columns where nearly all others recur."""
        columns = pl.DataFrame(self.text[start:].T.tolist(), orient="col")
        once = columns.select(pl.all().is_unique()).to_numpy() & (self.look.kinds[start:] == WORD)
        return once[:, once.mean(axis=0) < 0.1].sum(axis=1)

    def count_details(self) -> int:
        """Count the rows between the header and a series that describe it, such as its ID and unit.

        Every date, year or period starts with a digit, and the label of such a detail does not.
        """
        is_keyed = np.array([key[:1].isdigit() for key in self.text[:, 0]])
        is_keyed |= self.look.kinds[:, 0] == DATE
        start = 1 + int(np.argmax([*is_keyed[1:], True]))
        is_series = is_keyed[start:].sum() > 0.8 * len(is_keyed[start:]) and self.fits[start:].any()
        unlike = 1 + np.flatnonzero(self.fits[1:start] == 0)
        return int(unlike[-1]) if is_series and len(unlike) > max(1, (start - 1) / 2) else 0

    def _is_better_header(self, row: int, above: int, first: int) -> bool:
        names, names_above = (len(set(self.text[one]) - {""}) for one in (row, above))
        names_above += not self.text[above, 0]
        if self._is_units(row) or names != names_above:
            return names > names_above and not self._is_units(row)
        # Titles and export details fill one or two cells, as the header of a narrow table does.
        is_narrow, is_block = len(self.typed) <= 2, row > first + 1
        if len(self.typed) == 1 or (is_block and (is_narrow or self._is_apart(row))):
            return not self.fits[above + 1 : row].any() or self._is_apart(row)
        if self._is_apart(row) and (is_narrow or self.is_subheading(row)):
            one, other = self.survey.grid.lines[self.rows[[above, row]]].tolist()
            hint = Option("header_row", one), " or ", Option("header_row", other)
            raise InputError(f"row {one:,} or row {other:,} may hold the names; pass ", *hint)
        return False

    def _is_apart(self, row: int) -> bool:
        return bool(self.survey.blank[self.rows[row] - 1])

    def _is_units(self, row: int) -> bool:
        cells = [cell for cell in self.text[row] if cell]
        units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
        return 2 * units >= len(cells) or (cells[0].lower() == "units" and not self.typed[0])

    def _recurring(self, row: int, exactly: bool = False) -> BoolArray:
        """Mark the words of a row that recur in their column. By default, digits may differ."""
        text = self.text[row:][np.r_[True, (self.text[row + 1 :] != self.text[row]).any(axis=1)]]
        found = (text[1:] == text[0]).any(axis=0)
        for at in np.flatnonzero(~self.typed & (not exactly))[:5]:
            stem, *others = (re.sub(r"\d+", "0", cell) for cell in text[:100, at])
            found[at] |= stem in others
        return found & (self.look.kinds[row] == WORD)

    def _is_numbered_header(self, row: int) -> bool:
        """Tell whether a row names its columns by numbers, as years, wavelengths and pandas do."""
        columns = (self.look.kinds[row] == NUMERAL) & self.typed
        cells = self.text[row:, columns]
        if len(cells) < 2 or not cells.size or self._recurring(row).any():
            return False
        numbers = np.vectorize(_unsigned)(cells[:100])
        names, below, steps = numbers[0], numbers[1:], np.diff(numbers[:2])
        if np.isnan(names).any() or len(set(names)) < len(names):
            return False
        # Small integers may be in step by chance, but then they recur further down.
        is_new = (cells[1:] == cells[0]).any(axis=0).mean() < 0.5 or len(names) >= 12
        if names.tolist() == [0, 1] or (names.tolist() == [0] and len(self.typed) > 1):
            return not self.text[row, 0] or (len(names) == 2 and is_new and cells[0, 1] == "1")
        is_even = [len(one) > 1 and np.allclose(one, one[0], rtol=0.05) for one in steps]
        has_label = not self.typed.all() or self.misfits[row] > 0
        are_years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells[0])
        low, high = np.fmin.reduce(below), np.fmax.reduce(below)
        is_far = (np.maximum(names - high, low - names) > 10 * (high - low)) & (high > low)
        is_unlike = is_far.all() or (are_years and not (abs(names - low) < 200).all())
        is_unlike |= not self.text[row, 0] and all(self.text[row + 1 : row + 6, 0])
        return bool((has_label and is_unlike) or (is_even[0] and not is_even[1] and is_new))


def _unsigned(cell: str) -> float:
    return float(cell) if re.fullmatch(r"\d+(\.\d+)?", cell) else np.nan


def completed(upper: list[str], lower: list[str]) -> list[str]:
    """Join two rows of a header, where an upper name holds until the next, as a merged cell does.

    A column takes whichever of its two names no other column has, and otherwise both.
    """
    groups, last = [], ""
    for own, one in zip(upper, lower, strict=True):
        last = own or last
        groups.append(last if own or one else "")
    group_counts, counts = Counter(groups), Counter(lower)

    def name(group: str, one: str) -> str:
        if group and group_counts[group] == 1:
            return group
        is_telling = one and counts[one] == 1 and not _UNIT.fullmatch(one)
        return one if is_telling else f"{group} {one}".strip()

    return list(map(name, groups, lower))
