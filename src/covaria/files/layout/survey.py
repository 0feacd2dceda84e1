"""What the rows of a table look like, and so which other rows are no data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import BoolArray, InputError, IntArray
from covaria.files.grid import MISSING_NUMBER, Grid, matching, stacked, trimmed, usual_fields
from covaria.files.kinds.dates import MOMENT
from covaria.files.kinds.numerals import NUMBER, QUALIFIED

NEUTRAL, NUMERAL, DATE, WORD = range(4)
ROWS, _COLUMNS = 1000, 64
_RULE = r"^[-+=:_ ]*[-=_]{3}[-+=:_ ]*$"


@dataclass(frozen=True)
class Look:
    """Some rows, in the leading columns."""

    text: NDArray[Any]
    kinds: IntArray
    fits: IntArray
    misfits: IntArray
    """Of the cells where numbers or dates belong, how many are those, and how many are not."""


class Survey:
    def __init__(self, grid: Grid, missing: Sequence[str] | None) -> None:
        self.grid, self.blank = grid, _blank_rows(grid)
        self.missing = MISSING_NUMBER + [word.lower() for word in missing or ()]
        if self.blank.all():
            raise InputError("it is empty")
        first = grid.cells.to_series(0)
        self.marked = matching(first, r"^\s*[#%!]") & ~matching(first, r"^#(N/?A|[A-Z/0]+[!?])$")
        """Rows that start as comments do. #N/A does not."""
        self.fields = np.full(len(first), grid.cells.width) if grid.fields is None else grid.fields
        rows = ~self.blank & ~self.marked
        rows = rows if rows.sum() > 1 else ~self.blank  # the first column holds #12 or colours
        self.usual = usual_fields(self.fields[rows])

        # The later of the fuller rows show what the data looks like.
        sample = np.flatnonzero(rows & (self.fields == self.usual))[:ROWS]
        self.columns = grid.filled_columns(sample)[:_COLUMNS]
        self.column_kinds = np.full(len(self.columns), WORD)
        look = self.look(sample)
        counts = (look.text != "").sum(axis=1)
        fuller = np.flatnonzero(counts > np.quantile(counts[len(counts) // 2 :], 0.75) / 2)
        later = fuller[len(fuller) // 2 :]
        used = (look.text[later] != "").any(axis=0)
        tally = [(look.kinds[later] == kind).sum(axis=0) for kind in (WORD, NUMERAL, DATE)]
        self.column_kinds = np.array([WORD, NUMERAL, DATE])[np.argmax(tally, axis=0)][used]
        self.columns, self.sample = self.columns[used], sample[later]
        self.typed = self.column_kinds != WORD

        ruled = np.flatnonzero(matching(grid.cells.to_series(int(self.columns[0])), _RULE))
        ruled = np.union1d(ruled, np.flatnonzero(matching(first, _RULE)))
        self.ruled = np.zeros(len(first), np.bool_)
        self.ruled[ruled] = [not "".join(row).strip("-+=:_ ") for row in self.look(ruled).text]
        self.ruled &= len(self.columns) > 1 or not self.ruled[self.sample].any()

    def look(self, rows: IntArray) -> Look:
        cells = trimmed(stacked(self.grid.cells[:, self.columns.tolist()][rows]))
        tests = [matching(cells, pattern) for pattern in (NUMBER, MOMENT, QUALIFIED)]
        is_missing = cells.str.to_lowercase().is_in(self.missing).to_numpy()
        kinds = np.select([is_missing, *tests], [NEUTRAL, NUMERAL, DATE, NEUTRAL], WORD)
        text, kinds = (one.reshape(len(self.columns), -1).T for one in (cells.to_numpy(), kinds))
        typed = (self.column_kinds != WORD) & (kinds != NEUTRAL)
        fits = typed & (kinds == self.column_kinds)
        return Look(text, kinds, fits.sum(axis=1), (typed & ~fits).sum(axis=1))

    def comments(self) -> BoolArray:
        """Marked rows, but for those that are whole rows of data, as `# of pears,3,5` is."""
        comments = self.marked.copy()
        rows = np.flatnonzero(self.marked & (self.fields == self.usual))
        if self.marked[self.sample].mean() > 0.5:
            comments[rows] = False
        elif not self.typed[0] and len(self.columns) > 1:
            look = self.look(rows)
            is_filled = (look.text[:, 1:] != "").any(axis=1)
            comments[rows] = (look.misfits > look.fits) | ~is_filled
        return comments

    def footer(self, rows: IntArray) -> IntArray:
        """Those of these last rows that are notes: unlike data, and set apart or in prose."""
        look, irregular = self.look(rows), self.fields[rows] != self.usual
        words = look.text[:, 0]
        if self.columns[0]:  # a note may start left of the table
            words = trimmed(self.grid.cells.to_series(0).gather(rows)).to_numpy() + words
        lone = (look.text[:, 1:] == "").all(axis=1) & (len(self.columns) > 1 or self.typed[0])
        unlike = irregular | ((look.fits == 0) & (lone | (look.misfits > 0))) | (words == "```")
        apart = (self.blank | self.ruled)[rows - 1]
        was_prose = any(map(_is_prose, self.look(self.sample[:-3]).text[:, 0]))
        for at in range(np.flatnonzero(~unlike).max(initial=0) + 1, len(rows)):
            is_odd = irregular[at] and (look.misfits[at] > 1 or (lone[at] and " " in words[at]))
            is_odd |= lone[at] and self.typed[0] and " " in words[at]
            is_odd |= _is_prose(words[at]) and not was_prose and not look.fits[at]
            is_worded = sum(map(str.isalpha, words[at])) > 1
            if (is_worded and (apart[at] or is_odd)) or words[at] == "```":
                return rows[at:]
        return rows[:0]


def _is_prose(text: str) -> bool:
    return ": " in text or text.endswith(":") or text.count(" ") > 3 or text.startswith("*")


def _blank_rows(grid: Grid) -> BoolArray:
    # A few columns rule out nearly every row, so the rest need not be searched.
    rows, columns, start = np.arange(len(grid.cells)), grid.cells.get_columns(), 0
    while len(rows) and start < len(columns):
        some_columns = columns[start : 2 * start + 1]
        cells = stacked([one.gather(rows) if start else one for one in some_columns])
        filled = matching(cells, r"[^\s\x00\ufeff]").reshape(len(some_columns), -1)
        rows, start = rows[~filled.any(axis=0)], 2 * start + 1
    return np.isin(np.arange(len(grid.cells)), rows)
