"""Which of a file's columns are wanted."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.data.names import Names, find_columns
from covaria.messages import Message, Option
from covaria.text import folded

LEADING_COLUMNS = 200
"""Dates are sought among this many leading columns."""
NO_COLUMNS = Message(Option("columns", ...), " and ", Option("exclude", ...), " leave no column")


def match_columns(names: Names, wanted: Sequence[str]) -> list[int]:
    """Find the columns, each once, for texts that are a name, a list or a pattern with *.

    A text that is itself a column's name is never taken apart.
    """
    if not wanted:
        return []
    exact = {name: at for at, name in enumerate(names)}
    plain = list(map(folded, names))
    known = set(plain)

    def match(text: str, may_split: bool) -> list[int]:
        if text in exact:
            return [exact[text]]
        key = folded(text)
        if key not in known and may_split and "," in text:
            parts = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True))
            return [at for part in parts if part.strip() for at in match(part, False)]
        if key not in known and "*" in key:
            pattern = key.replace("[", "[[]").replace("?", "[?]")
            if found := [at for at, name in enumerate(plain) if fnmatchcase(name, pattern)]:
                return found
        return find_columns(names, text).tolist()

    return list(dict.fromkeys(at for text in wanted for at in match(str(text), True)))


@dataclass(frozen=True)
class Wanted:
    """Each field holds texts for `match_columns`."""

    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    required: Sequence[str] = ()
    """These columns, such as a target, are kept whatever `columns` and `exclude` say."""
    categorical: Sequence[str] = ()
    """These columns are kept as the text that they are."""
    numeric: Sequence[str] = ()
    """These columns are read as numbers, whatever else they hold."""
    with_dates: bool = False
    """If it is set, the columns of dates are kept unless excluded, since they order the rows."""

    def positions(self, names: Names) -> IntArray:
        """Return the positions of the wanted columns, in the file's order."""
        keep = np.full(len(names), self.columns is None)
        keep[match_columns(names, self.columns or ())] = True
        keep[match_columns(names, self.exclude)] = False
        keep[match_columns(names, self.required)] = True
        if not keep.any():
            raise InputError(NO_COLUMNS)
        return np.flatnonzero(keep)

    def to_load(self, names: Names) -> IntArray:
        """Add to the wanted columns the others that are named, so that those can be found again."""
        named = match_columns(names, self._texts())
        named += range(min(len(names), LEADING_COLUMNS) * self.with_dates)
        return np.union1d(self.positions(names), np.array(named, np.int64))

    def kinds(self, names: Names) -> tuple[IntArray, IntArray]:
        """Return the positions of the categorical columns and of the numeric ones."""
        labels, numbers = (match_columns(names, one) for one in (self.categorical, self.numeric))
        return np.array(labels, np.int64), np.setdiff1d(numbers, labels).astype(np.int64)

    def kinds_by_name(self, names: list[str]) -> tuple[set[str], set[str]]:
        labels, numbers = self.kinds(names)
        return {names[at] for at in labels}, {names[at] for at in numbers}

    def asks_for(self, name: str) -> bool:
        parts = (part for text in self._texts() for part in [text, *text.split(",")])
        return folded(name) in map(folded, parts)

    def _texts(self) -> list[str]:
        return [
            *(self.columns or ()),
            *self.exclude,
            *self.required,
            *self.categorical,
            *self.numeric,
        ]
