"""How a file is to be read, and the record of what was done to it."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import TYPE_CHECKING

from covaria.basics import InputError
from covaria.messages import Message, Option
from covaria.text import excerpt, some

if TYPE_CHECKING:
    import polars as pl

DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}


def either(doubt: str, option: str, one: object, other: object) -> Message:
    return Message(f" {doubt}; pass ", Option(option, one), " or ", Option(option, other))


def repeats_renamed(names: list[str]) -> str:
    return f"Some names are repeated; the repeats are called {some(list(map(excerpt, names)))}."


@dataclass
class FileOptions:
    """The options of `read_table`. None leaves a choice to the file itself."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header_row: int | None = None
    date_format: str | None = None
    sheet: str | int | None = None
    transpose: bool = False
    missing: Sequence[str] | None = None
    keep_rows: bool = False
    layer: str | None = None
    zero: Sequence[str] | None = None
    drop_rows: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.encoding is not None:
            try:
                self.encoding = codecs.lookup(self.encoding).name
                "".encode(self.encoding)  # This refuses codecs such as base64.
            except LookupError:
                raise InputError(f"there is no text encoding {self.encoding!r}") from None
        if self.delimiter is not None:
            mark = (DELIMITER_NAMES | {"\\t": "\t"}).get(self.delimiter.lower(), self.delimiter)
            if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
                names = ", ".join(DELIMITER_NAMES)
                raise InputError(f"a delimiter is one ASCII character or {names}; not {mark!r}")
            self.delimiter = mark
        if self.decimal not in (None, ".", ","):
            raise InputError(f"the decimal mark must be '.' or ',', not {self.decimal!r}")
        if self.header_row is not None and self.header_row < 0:
            raise InputError("the header row counts from 1; 0 says that there is none")
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError(f"a date format has codes, as in %d/%m/%Y; not {self.date_format!r}")

    def dropped_spans(self) -> list[tuple[int, float]]:
        """Return the first and the last row of each span in `drop_rows`."""
        spans = []
        for text in ",".join(self.drop_rows).split(",") if self.drop_rows else ():
            found = re.fullmatch(r"([1-9]\d*)(?:-([1-9]\d*|))?", text.replace(" ", ""))
            if not found or int(found[2] or found[1]) < int(found[1]):
                raise InputError(f"rows count from 1, as in 7, 2-4 or 30- to the end; not {text!r}")
            spans.append((int(found[1]), inf if found[2] == "" else int(found[2] or found[1])))
        return spans

    def missing_numbers(self) -> list[float]:
        """Return the numbers in `missing`, so that -999 also stands for -999.0."""
        words = (word.strip().replace(",", ".") for word in self.missing or ())
        return [float(one) for one in words if re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", one)]


@dataclass
class Column:
    """A column as it was read, and what there is to say about it."""

    name: str
    series: "pl.Series"
    cautions: list[str] = field(default_factory=list)
    doubt: str = ""
    """It says why the column needs an option, which matters only if the column is wanted."""

    def caution(self, text: str) -> None:
        self.cautions.append(Message(f"Column {excerpt(self.name)} ", text, "."))


@dataclass
class Log:
    """What a user should know about how a file was read."""

    form: list[str] = field(default_factory=list)
    """These name the format, the encoding and the conventions, in a word or two each."""
    cautions: list[str] = field(default_factory=list)
    """These report whatever was left out, merged or changed."""
