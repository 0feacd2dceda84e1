"""What the rows of a table look like, and so which other rows are no data."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import BoolArray, InputError, IntArray
from covaria.files.grid import MISSING_NUMBER, Grid, matching, stacked, trimmed, usual_fields
from covaria.files.kinds.dates import MOMENT
from covaria.files.kinds.numerals import NUMBER, QUALIFIED
from covaria.files.options import FileOptions

NEUTRAL, NUMERAL, DATE, WORD = range(4)
ROWS, _COLUMNS = 1000, 64
_RULE = r"^[-+=:_ ]*[-=_]{3}[-+=:_ ]*$"
_PROSE = re.compile(r"^[*※]|: |:$|[\uff1a\uff0c。]")


@dataclass(frozen=True)
class Look:
    """Some rows, in the leading columns."""

    text: NDArray[Any]
    kinds: IntArray
    fits: IntArray
    misfits: IntArray
    """Where numbers or dates belong, a cell fits if it is one, and otherwise is a misfit."""


class Survey:
    def __init__(self, grid: Grid, options: FileOptions) -> None:
        self.grid, self.blank = grid, _blank_rows(grid)
        words = *(options.missing or ()), *(options.zero or ())
        self.missing = MISSING_NUMBER + [word.lower() for word in words]
        if self.blank.all():
            raise InputError("it is empty")
        first = grid.cells.to_series(0)
        self.marked = matching(first, r"^\s*[#%!]") & ~matching(first, r"^#(N/?A|[A-Z/0]+[!?])$")
        """These rows start as comments do. A row that starts with #N/A is not among them."""
        self.fields = np.full(len(first), grid.cells.width) if grid.fields is None else grid.fields
        rows = ~self.blank & ~self.marked
        rows = rows if rows.sum() > 1 else ~self.blank  # The first column may hold #12 or colours.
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
        tally[2] *= tally[2] > 4 * tally[0]  # A few of another language's months pass for English.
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
        """Return the marked rows, except whole rows of data such as `# of pears,3,5`."""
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
        """Return the closing notes among these rows: unlike data, and set apart or in prose."""
        look, irregular = self.look(rows), self.fields[rows] != self.usual
        words = look.text[:, 0]
        if self.columns[0]:  # A note may start to the left of the table.
            words = trimmed(self.grid.cells.to_series(0).gather(rows)).to_numpy() + words
        lone = (look.text[:, 1:] == "").all(axis=1) & (len(self.columns) > 1 or self.typed[0])
        unlike = irregular | ((look.fits == 0) & (lone | (look.misfits > 0))) | (words == "```")
        apart = (self.blank | self.ruled)[rows - 1]
        labels = self.look(self.sample[:-3]).text[:, 0]
        was_prose, longest = any(map(is_prose, labels)), max(map(len, labels), default=np.inf)
        for at in range(np.flatnonzero(~unlike).max(initial=0) + 1, len(rows)):
            # Not every script puts spaces between its words.
            is_phrase = " " in words[at] or len(words[at]) > 2 * longest
            is_odd = lone[at] and is_phrase and (irregular[at] or self.typed[0])
            is_odd |= irregular[at] and look.misfits[at] > 1
            is_odd |= is_prose(words[at]) and not was_prose and not look.fits[at]
            is_odd |= any(map(is_prose, look.text[at, self.typed]))
            is_worded = sum(map(str.isalpha, words[at] or "".join(look.text[at]))) > 1
            if (is_worded and (apart[at] or is_odd)) or words[at] == "```":
                return rows[at:]
        return rows[:0]


def is_prose(text: str) -> bool:
    return text.count(" ") > 3 or bool(_PROSE.search(text))


def _blank_rows(grid: Grid) -> BoolArray:
    # A few columns rule out nearly every row, so the rest need not be searched.
    rows, columns, start = np.arange(len(grid.cells)), grid.cells.get_columns(), 0
    while len(rows) and start < len(columns):
        some_columns = columns[start : 2 * start + 1]
        cells = stacked([one.gather(rows) if start else one for one in some_columns])
        filled = matching(cells, r"[^\s\x00\ufeff]").reshape(len(some_columns), -1)
        rows, start = rows[~filled.any(axis=0)], 2 * start + 1
    return np.isin(np.arange(len(grid.cells)), rows)
