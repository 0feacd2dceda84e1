"""Delimited text, decoded, sniffed and made standard."""

import csv
import io
import re
from collections import Counter
from itertools import chain

import numpy as np
import polars as pl

from covaria.basics import InputError
from covaria.files.formats.opening import Content
from covaria.files.formats.splitting import MARGIN, split_rows
from covaria.files.grid import Grid
from covaria.files.options import DELIMITER_NAMES, FileOptions, Log
from covaria.messages import Message, Option

_SAMPLE = 1 << 15
_MOST_WORDS = 500
_ENCODINGS = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}
_PREAMBLE = re.compile(rb"(?:[ \t]*+(?:#.*)?\n)*+")
_FORMATS = "; the formats are delimited text, Parquet, Arrow, Excel and .npy"
_NOT_TEXT = Message("it is binary, or text that needs ", Option("encoding", ...), _FORMATS)
_NOT_TABLES = {
    "JSON": r'\s*(\[\s*)?\{\s*"[^"]*"\s*:',
    "HTML or XML": r"(?i)\s*<(!doctype|html|table|\?xml)\b",
    "a PDF document": r"%PDF-\d",
}
_EXCEL_HINT = re.compile(rb'"?sep=([,;\t|])"?[,;\t]*(?=\n)', re.IGNORECASE)


def split_text(content: Content, options: FileOptions, log: Log) -> tuple[Grid, str]:
    """The grid, and the delimiter that was used."""
    content = _as_utf8(content, options.encoding, log)
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(content):
        content, delimiter = content[hint.end() :], delimiter or hint[1].decode()
    delimiter, quote, escape = _sniff(_sample(content), delimiter)
    names = {mark: name for name, mark in DELIMITER_NAMES.items()}
    if delimiter:
        log.form.append(f"{names.get(delimiter, repr(delimiter))}-separated")
    mark = delimiter or "\x1f"
    if mark == " ":
        content = re.sub(rb"(?m)^# +", b"#", content)
    if quote != '"' or escape or not _is_standard(content, mark):
        content = _standardised(content, mark, quote, escape)
    # Among semicolons, even a plain number such as 1.234 must be seen as it is spelt.
    may_parse = mark != ";" and not options.transpose and (options.header_row or 0) < MARGIN
    return split_rows(content, mark, may_parse), delimiter


def _as_utf8(content: Content, encoding: str | None, log: Log) -> Content:
    """UTF-8 in which every line ends with a line feed."""
    if encoding is None and np.frombuffer(content, np.uint8).max() < 128:  # ASCII needs no copy
        log.form.append("UTF-8")
    else:
        content = _decode(content[:], encoding, log).encode(errors="replace")
    sample = content[:_SAMPLE]
    if len(re.findall(rb"[\0-\x08\x0e-\x19]", sample)) > len(sample) / 25:
        raise InputError(_NOT_TEXT)
    if content.find(b"\0") >= 0:  # the padding of fixed-width exports
        content = content[:].translate(None, b"\0")
    if content.find(b"\r") >= 0:
        lone = re.search(rb"\r(?!\n)", content)
        content = re.sub(rb"\r\n?", b"\n", content) if lone else content[:].translate(None, b"\r")
    if content[-1:] == b"\x1a":  # the end mark of DOS
        content = content[:-1]
    return content if content[-1:] == b"\n" else b"".join([content, b"\n"])


def _decode(content: bytes, encoding: str | None, log: Log) -> str:
    import charset_normalizer

    if encoding is not None:
        log.form.append(encoding)
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(f"{error}; check ", Option("encoding", ...)) from None
    # A sample of one character turns off the guess at how natural the text looks, which
    # misjudges tables: it reads a UTF-8 column of pounds as Windows-1252.
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=list(_ENCODINGS),
        steps=1,
        chunk_size=1,
        threshold=np.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(_NOT_TEXT)
    log.form.append(_ENCODINGS.get(match.encoding, match.encoding))
    return str(match)


def _sample(content: Content) -> list[str]:
    """The first lines that are neither empty nor part of an opening comment."""
    preamble = _PREAMBLE.match(content)
    start = preamble.end() if preamble else 0
    text = content[start : start + _SAMPLE].decode(errors="ignore")
    for language, opening in _NOT_TABLES.items():
        if re.match(opening, text):
            raise InputError(f"it is {language}, not a table; save it as CSV or Parquet")
    *whole, cut = text.split("\n")
    # In a very wide table, the line that the sample cuts may be the only one below the title.
    lines = [line for line in whole + [cut] * (len(cut) > _SAMPLE / 2) if line.strip()]
    if not lines:
        raise InputError("it is empty" + ", apart from comments" * bool(content[:].strip()))
    return lines


def _sniff(lines: list[str], delimiter: str | None) -> tuple[str, str, str]:
    """The delimiter, which is empty if there is only one column; the quote; the escape."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    if delimiter is None and not any(re.search("[,;\t|]", line) for line in unquoted):
        delimiter = " " if _is_spaced(lines) else ""
    if delimiter == "" or (delimiter is None and _is_one_column_of_numbers(lines)):
        return "", '"', ""
    sample = "\n".join(lines)
    marks = {re.sub("[^,;\t|]+", "", line) for line in unquoted}
    if len(marks) == 1 and len(only := set(min(marks))) == 1 and not re.search(r"['\\]", sample):
        return delimiter or only.pop(), '"', ""  # with no choice to make, skip a slow import
    from clevercsv import Detector

    if delimiter is None and 2 * sum(bool(re.search("[;\t|]", one)) for one in lines) > len(lines):
        sample = re.sub(r"(?<=\d),(?=\d)", ".", sample)  # decimal commas pass for delimiters
    dialect = Detector().detect(sample, delimiters=list(delimiter or ",;\t|"))
    if delimiter is None:
        if dialect is None:
            raise InputError("its delimiter is unclear; name it with ", Option("delimiter", ...))
        delimiter = dialect.delimiter or (" " if _is_spaced(lines) else "")
    # An apostrophe or a backslash is ordinary text unless it plainly serves the other purpose.
    single = dialect and dialect.quotechar == "'" and f"{delimiter}'" in sample
    escaped = dialect and dialect.escapechar == "\\" and '\\"' in sample
    return delimiter, "'" if single else '"', "\\" if escaped else ""


def _is_one_column_of_numbers(lines: list[str]) -> bool:
    """Whether commas occur only inside single numbers, below a name that has none."""
    with_commas = [line for line in lines if "," in line]
    number = re.compile(r"[^\w,;\t|]*\d[\d. ]*(,\d+|(,\d{3})+(\.\d+)?)([eE][+-]?\d+)?[^\w,;\t|]*")
    first = lines.index(with_commas[0]) if with_commas else 0
    named = any(re.search(r"[^\W\d]", line) for line in lines[:first])
    return named and all(map(number.fullmatch, with_commas))


def _is_spaced(lines: list[str]) -> bool:
    """Whether spaces separate columns, rather than the words of a single one."""
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    if len(rows[-1]) > _MOST_WORDS:
        return True
    width, count = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0]
    last = rows[-1]
    numbers = sum(bool(re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", field)) for field in last)
    named = sum(len(row) == width for row in rows) == len(rows) or lines[0].startswith('"')
    return width > 1 and count >= 0.9 * (len(rows) - len(rows) // 2) and (named or numbers > 1)


def _is_standard(content: Content, delimiter: str) -> bool:
    """Whether the text follows RFC 4180, which is all that Polars reads."""
    if delimiter == " " and re.search(rb"\A |  |\n | \n", content):
        return False
    if content.find(b'"') < 0:
        return True
    ends = rf"\x{ord(delimiter):02x}\n"
    standard = rf'\A(?:(?:(?:"[^"]*")+|[^"{ends}]*)[{ends}])*\z'
    return pl.Series([content[:]]).cast(pl.String).str.contains(standard).item()


def _standardised(content: Content, delimiter: str, quote: str, escape: str) -> bytes:
    """Rewrite text with stray quotes, spaces before quotes or aligned columns, line for line."""
    lines = (line.strip(b" \n").decode() + "\n" for line in io.BytesIO(content))
    reader = csv.reader(
        chain(lines, ["\n"]),  # an unclosed quote swallows this last, empty line
        delimiter=delimiter,
        quotechar=quote,
        escapechar=escape or None,
        skipinitialspace=True,
    )
    rewritten = io.StringIO()
    writer = csv.writer(rewritten, delimiter=delimiter, lineterminator="\n")
    start = end = 0
    try:
        for row in reader:
            writer.writerow(row)
            start, end = end, reader.line_num
    except csv.Error:  # the field grew past the module's limit
        start, row = end, [""]
    if row:
        raise InputError(f"a quote opens on line {start + 1:,} and never closes; is it cut short?")
    return rewritten.getvalue()[:-1].encode()
