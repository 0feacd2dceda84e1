"""Tells the header from titles, export details, units and data, by the kinds of their cells."""

import re

import numpy as np

from covaria.files.grid import MISSING_NUMBER, Grid, matching, stacked, trimmed
from covaria.files.kinds.dates import MOMENT
from covaria.files.kinds.numerals import NUMBER

_ROWS, _COLUMNS = 1000, 64
_SETTLED = 5
"""After this many rows of data on end, no header will follow."""
_NOTHING, _NUMBER, _DATE, _WORD = range(4)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\w\s]\w?|\w{1,3}/\w{1,3}[²³]?|(?i:units?|sec|min|deg|eur|usd|gbp)"
    r"|[kmµcn][gmsl]|k?(Hz|Pa|W|Wh)"
)


class Top:
    """The first rows and columns of a grid that has no blank rows."""

    def __init__(self, grid: Grid) -> None:
        leading = grid.take(slice(_ROWS))
        corner = leading.cells[:, leading.filled_columns()[:_COLUMNS].tolist()]
        cells = trimmed(stacked(corner))
        missing = cells.str.to_lowercase().is_in(MISSING_NUMBER).to_numpy()
        tests = [missing, matching(cells, NUMBER), matching(cells, MOMENT)]
        kinds = np.select(tests, [_NOTHING, _NUMBER, _DATE], _WORD)
        self.lines, self.fields = leading.lines, leading.fields
        self.text = cells.to_numpy().reshape(corner.width, -1).T
        self.stems = cells.str.replace_all(r"\d+", "0").to_numpy().reshape(corner.width, -1).T
        self.kinds = kinds.reshape(corner.width, -1).T
        filled = self.text != ""
        self.hashed = np.array([row[0].startswith("#") for row in self.text]) & (
            self.kinds[:, 0] == _WORD
        )

        # The later of the fuller rows show what the data looks like.
        counts = np.where(self.hashed & ~self.hashed.all(), 0, filled.sum(axis=1))
        fuller = np.flatnonzero(counts > np.median(counts[len(counts) // 2 :]) / 2)
        self.sample = fuller[len(fuller) // 2 :] if len(fuller) else np.arange(len(counts))
        used = filled[self.sample].any(axis=0)
        tally = [(self.kinds[self.sample] == kind).sum(axis=0) for kind in (_WORD, _NUMBER, _DATE)]
        self.column_kinds = np.array([_WORD, _NUMBER, _DATE])[np.argmax(tally, axis=0)]
        self.typed = self.column_kinds != _WORD
        fits = self.kinds[:, self.typed] == self.column_kinds[self.typed]
        self.fitting = fits.sum(axis=1)
        self.misfits = (~fits & (self.kinds[:, self.typed] != _NOTHING)).sum(axis=1)
        self.width = int(used.sum())
        filled[:, np.argmax(used)] = True  # the column of row labels has no name
        self.full = (filled[:, used].sum(axis=1) > self.width / 2) & ~self._comments()

    def first_full_row(self) -> int:
        """The first row that is too full for a title and has the fields of a row of the table."""
        full = self.full
        if self.fields is not None:
            full = full & (self.fields >= np.median(self.fields[self.sample]) - 1)
        return int(np.argmax(full if full.any() else self.full))

    def find_header(self) -> tuple[int, bool]:
        """The row at which the table starts, and whether that holds names."""
        is_data = self.full & (self.fitting > self.misfits)
        settled = np.convolve(is_data, np.ones(_SETTLED), "full") == _SETTLED
        end = np.argmax(settled) if settled.any() else np.flatnonzero(is_data).max(initial=0)
        first = self.first_full_row()
        if self.typed.any() and self._is_numbered_header(first):
            return first, True
        wordy = np.flatnonzero((self.full & (self.misfits > self.fitting))[:end]).tolist()
        rows = [row for row in wordy if not self._shares_labels(row)] or wordy[:1]
        rows = [row for row in rows if not self.text[row, 0].endswith(":")] or rows
        if not rows:
            return first, not self.reads_as_data(first)
        best = rows[0]
        for row in rows[1:]:
            if self._is_better_header(row, best):
                best = row
        if best > first and self.reads_as_data(first) and self._follows_closely(best):
            above = slice(first, best)
            if is_data[above].all() and self.typed[0]:  # a stray word in a file without names
                return first, False
        return best, True

    def reads_as_data(self, row: int) -> bool:
        """Whether a row that might be the header has numbers wherever the rows below do."""
        if not self.fitting[row] or self.misfits[row] or len(self.text) == 1:
            return False
        if self._shares_labels(row):
            return True
        fits = bool(self.typed.all() or self.fitting[row] == 1)
        return fits and not self._is_numbered_header(row)

    def is_subheading(self, row: int) -> bool:
        """Whether the row below the header holds units or descriptions."""
        if row >= len(self.text) - 1 or self.fitting[row] or not self.misfits[row]:
            return False
        return not self._shares_labels(row) and (self.misfits[row] > 1 or self._is_units(row))

    def _comments(self) -> np.ndarray:
        """Rows that start with #, but for one that serves as the header."""
        if self.hashed[self.sample].mean() > 0.5:  # the first column holds "#12" or colours
            return np.zeros_like(self.hashed)
        comments, below = self.hashed.copy(), int(np.argmin(self.hashed))
        if below:
            named = sum(map(bool, self.text[below - 1])) == self.width
            comments[below - 1] = not (named and self.fitting[below] > self.misfits[below])
        last = np.flatnonzero(self.hashed[: self.sample[0]])[-1:]
        for row in last[last >= below]:  # below a title
            comments[row] = not self.fitting[row + 1] > self.misfits[row + 1]
        return comments

    def _is_better_header(self, row: int, above: int) -> bool:
        names, names_above = (len(set(self.text[one]) - {""}) for one in (row, above))
        if self._is_units(row):
            return False
        if names != names_above and self.text[above, 0]:
            return names > names_above
        if not self.text[above, 0] and names > names_above + 1:
            return True
        # Titles and export details fill one or two cells, as the header of a narrow table does.
        is_block = self.width <= 2 and not self.fitting[above + 1 : row].any()
        return names >= names_above and (is_block or not self._follows_closely(row))

    def _follows_closely(self, row: int) -> bool:
        return bool(self.lines[row] == self.lines[row - 1] + 1)

    def _is_units(self, row: int) -> bool:
        cells = [cell for cell in self.text[row] if cell]
        return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) >= len(cells)

    def _shares_labels(self, row: int) -> bool:
        """Whether one of the row's words turns up again in its column, numbering aside."""
        columns = ~self.typed & (self.kinds[row] == _WORD)
        others = (self.text[row + 1 :] != self.text[row]).any(axis=1)  # not a repeated header
        return bool((self.stems[row + 1 :][others][:, columns] == self.stems[row, columns]).any())

    def _is_numbered_header(self, row: int) -> bool:
        """Whether a row counts off its columns, as years, wavelengths and pandas' names do."""

        def counts_off(row: int) -> bool:
            cells = self.text[row, self.kinds[row] == _NUMBER]
            numbers = [float(cell) for cell in cells if re.fullmatch(r"\d+(\.\d+)?", cell)]
            steps = np.diff(numbers)
            if numbers == [0, 1] or (numbers == [0] and len(self.text[row]) > 1):
                return not self.text[row, 0] or (len(numbers) == 2 and looks_apart(row))
            even = len(steps) >= 2 and steps[0] != 0 and np.allclose(steps, steps[0], rtol=0.05)
            return bool(even and len(numbers) == len(cells) and looks_apart(row))

        def looks_apart(row: int) -> bool:
            """Small integers may be in step by chance, but then they recur further down."""
            columns = self.kinds[row] == _NUMBER
            recurring = (self.text[row + 1 :, columns] == self.text[row, columns]).any(axis=0)
            return bool(recurring.mean() < 0.5 or len(recurring) >= 12)

        return row + 1 < len(self.text) and counts_off(row) and not counts_off(row + 1)
