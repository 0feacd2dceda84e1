"""Delimited text, decoded and split into a grid."""

import codecs
import csv
import io
import re
from collections import Counter
from itertools import chain

import numpy as np
import polars as pl

from covaria.basics import InputError, IntArray
from covaria.files.formats.signatures import NOT_TEXT
from covaria.files.grid import Grid, matching, usual_fields
from covaria.files.kinds.numerals import NUMBER
from covaria.files.limits import check_shape
from covaria.files.options import DELIMITER_NAMES, FileOptions, Log, either
from covaria.messages import Message, Option

_SAMPLE, _SPARE_FIELDS = 1 << 15, 100
_ENCODINGS = {
    "ascii": "UTF-8",
    "utf-8": "UTF-8",
    "utf-16": "UTF-16",
    "cp1252": "Windows-1252",
    "euc_jis_2004": "EUC-JP",
    "euc_kr": "EUC-KR",
    "gb18030": "GB18030",
}
"""Shift JIS and Big5 are left out, as Western text with a few accents often passes for them."""
_PREAMBLE = re.compile(rb"(?:[ \t]*+(?:[#%!].*)?\n)*+")
_EXCEL_HINT = re.compile(rb'"?sep=([,;\t|])"?[,;\t]*(?=\n)', re.IGNORECASE)
_ALIGNED = re.compile(r"(?m)(?:^|\t) *[-+.\d]+(?: [-+.\d]+)*  +[-+.\d][-+.\d ]*(?=\t|$)")
"""This matches a cell between tabs that is itself several numbers, aligned with spaces."""
_WITH_COMMA = re.compile(r"[^\w,]*\d[\d.]*(,\d+|(,\d{3})+(\.\d+)?)([eE][+-]?\d+)?[^\w,]*")


def as_utf8(content: bytes, encoding: str | None, log: Log) -> bytes:
    """Decode text into UTF-8 in which every line ends with a line feed."""
    import chardet

    name = encoding or "utf-8"
    if encoding is None and not content.startswith(codecs.BOM_UTF8):  # That mark declares it.
        found = chardet.detect(
            content, max_bytes=len(content), include_encodings=list(_ENCODINGS), compat_names=False
        )["encoding"]
        if found is None:
            raise InputError(NOT_TEXT)
        name = found
    shown = _ENCODINGS.get(name, name)
    try:
        if encoding or name != "ascii":
            content = content.decode(name).encode(errors="replace")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        fault = f"line {line:,} is not {shown} text, at byte {error.start + 1:,} of the file"
        raise InputError(fault, "; mend it, or check ", Option("encoding", ...)) from None
    if encoding is None and not shown.startswith("UTF"):
        hint = Message("If its letters look wrong, pass ", Option("encoding", ...), ".")
        log.cautions.append(Message(f"It is not UTF-8, so it was read as {shown}. ", hint))
    log.form.append(shown)
    if len(re.findall(rb"[\0-\x08\x0e-\x19]", sample := content[:_SAMPLE])) > len(sample) / 25:
        raise InputError(NOT_TEXT)
    if b"\r" in content:
        content = content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Fixed-width exports pad with zeros, and DOS has an end mark.
    content = content.replace(b"\0", b"").removesuffix(b"\x1a").removeprefix(codecs.BOM_UTF8)
    return content if content.endswith(b"\n") else content + b"\n"


def split_text(content: bytes, options: FileOptions, log: Log) -> Grid:
    delimiter = options.delimiter
    if hint := _EXCEL_HINT.match(content):
        content, delimiter = content[hint.end() :], delimiter or hint[1].decode()
    sample = _sample(content)
    marks = [delimiter] if delimiter else _candidates(sample)
    is_mixed = marks == ["\t"] and 2 * len(_ALIGNED.findall("\n".join(sample))) > len(sample)
    if delimiter == " " or (is_mixed and not delimiter):  # A tab is then one more kind of space.
        content = content.replace(b"\t", b"  ")
        sample, marks = _sample(content), [" "]
    spacing = _spacing(sample) if marks in ([], [" "]) else ""
    quote = _quote("\n".join(sample), marks)
    delimiter = spacing or (_best_delimiter(sample, marks, quote) if marks else "")
    if delimiter:
        names = {mark: name for name, mark in DELIMITER_NAMES.items()}
        log.form.append(f"{names.get(delimiter[0], repr(delimiter))}-separated")
    mark, has_bare_na = delimiter or "\x1f", sample[0][0] == '"' and b'"NA"' not in content
    if delimiter.startswith(" "):
        content = re.sub(rb"(?m)^ *([#%!]) +", rb"\1", content)
    if delimiter == "  ":
        content, mark = re.sub(rb"(?<=\S)  +(?=\S)", b"\t", content), "\t"
    is_aligned = mark == " " and re.search(rb"\A |  |\n | \n", content)
    if quote != '"' or is_aligned or not _is_standard(content, mark):
        content = _standardised(content, mark, quote)
    fields, lines = _count_fields(content, mark)
    # One long comment must not widen every row. A row that is cut here is refused as ragged.
    width = int(min(fields.max(), usual_fields(fields) + _SPARE_FIELDS))
    check_shape(len(fields), width)
    # Polars takes the width from the first line, skips that line if it is empty, and takes text
    # that starts with x^ for zlib's.
    padded = fields[0] != width or width == 1 or content.startswith(b"x^")
    content = (mark.join("0" * width) + "\n").encode() * int(padded) + content
    cells = pl.read_csv(
        content, has_header=False, separator=mark, infer_schema=False, truncate_ragged_lines=True
    )
    return Grid(cells[int(padded) :], lines, fields, delimiter, has_bare_na)


def _sample(content: bytes) -> list[str]:
    """Return the first lines that are neither empty nor comments, unless all are marked as such."""
    start = preamble.end() % len(content) if (preamble := _PREAMBLE.match(content)) else 0
    *whole, cut = content[start : start + _SAMPLE].decode(errors="ignore").split("\n")
    # In a very wide table, the line that the sample cuts may be the only one below the title.
    lines = [line for line in whole + [cut] * (len(cut) > _SAMPLE / 2) if line.strip()]
    if not lines:
        raise InputError("it is empty")
    unmarked = [line for line in lines if line[0] not in "#%!"]
    return unmarked if len(unmarked) > 1 else lines


def _candidates(lines: list[str]) -> list[str]:
    """List the delimiters that many lines have, but not a comma that is only a decimal mark."""
    bare, sample = [re.sub(r'"[^"]*"', "", line) for line in lines], "\n".join(lines)
    marks = [mark for mark in "\t;|," if 4 * sum(mark in line for line in bare) > len(bare)]
    words = re.split(r"[\s;|]", "\n".join(bare))
    is_named = re.match(r"[^,]*[^\W\d][^,]*\n", sample) or len(marks) > 1
    if is_named and all(_WITH_COMMA.fullmatch(word) for word in words if "," in word):
        return [mark for mark in marks if mark != ","]
    return marks


def _quote(sample: str, marks: list[str]) -> str:
    """An apostrophe is ordinary text, unless it closes every cell that it opens."""
    mark = f"[{re.escape(''.join(marks) or ' ')}]"
    start = rf"(?m)(?:^|(?<={mark})) *"
    closed = re.findall(rf"{start}'(?:[^'\\\n]|''|\\.)*' *?(?={mark}|$)", sample)
    return "'" if closed and len(closed) == len(re.findall(start + "['\"]", sample)) else '"'


def _best_delimiter(lines: list[str], marks: list[str], quote: str) -> str:
    """Choose the mark that splits the most rows alike, and failing that gives the most numbers."""

    def merit(mark: str) -> tuple[int, int, float]:
        rows = list(csv.reader(lines, delimiter=mark, quotechar=quote, skipinitialspace=True))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        cells = pl.Series([cell.strip() for row in rows for cell in row], dtype=pl.String)
        return max(widths.values(), default=0), widths.total(), matching(cells, NUMBER).mean()

    if len(marks) == 1:
        return marks[0]
    merits = {mark: merit(mark) for mark in marks}
    best, second, *_ = sorted(marks, key=merits.__getitem__, reverse=True)
    if merits[best] == merits[second] and best != "\t":
        raise InputError("its cells", either("can be split in two ways", "delimiter", best, second))
    return best


def _spacing(lines: list[str]) -> str:
    """Return the run of one or two spaces that separates columns, or nothing if there is none."""
    widths, shares = [], []
    for field in (r'"[^"]*"|\S+', r'"[^"]*"|\S+(?: \S+)*'):
        width, count = Counter(len(re.findall(field, line)) for line in lines).most_common(1)[0]
        widths.append(width)
        shares.append(count / len(lines) * (width > 1))
    if shares[1] > max(shares[0], 0.5):
        return "  "
    numbers = [len(re.findall(r"(?<!\S)[-+]?[\d.,]+([eEdD][-+]?\d+)?(?!\S)", one)) for one in lines]
    has_numbers = max(np.median(numbers), min(numbers[-5:]), len(lines[-1]) * 2 / _SAMPLE) > 1
    return " " if shares[0] == 1 or has_numbers or (shares[0] and lines[0][0] == '"') else ""


def _is_standard(content: bytes, delimiter: str) -> bool:
    """Tell whether the text follows RFC 4180, which is all that Polars reads."""
    ends = rf"\x{ord(delimiter):02x}\n"
    standard = rf'\A(?:(?:(?:"[^"]*")+|[^"{ends}]*)[{ends}])*\z'
    return b'"' not in content or pl.Series([content]).cast(pl.String).str.contains(standard).item()


def _standardised(content: bytes, delimiter: str, quote: str) -> bytes:
    """Rewrite text with stray quotes, spaces before quotes or aligned columns, line for line."""
    lines = (line.strip(b" \n").decode() + "\n" for line in io.BytesIO(content))
    reader = csv.reader(
        chain(lines, ["\n"]),  # An unclosed quote swallows this last, empty line.
        delimiter=delimiter,
        quotechar=quote,
        escapechar="\\" if f"\\{quote}".encode() in content else None,
        skipinitialspace=True,
    )
    rewritten = io.StringIO()
    writer = csv.writer(rewritten, delimiter=delimiter, lineterminator="\n")
    start = end = 0
    try:
        for row in reader:
            writer.writerow(row)
            start, end = end, reader.line_num
    except csv.Error:  # The field grew past the module's limit.
        start, row = end, [""]
    if row:
        raise InputError(f"a quote opens on line {start + 1:,} and never closes; is it cut short?")
    return rewritten.getvalue()[:-1].encode()


def _count_fields(content: bytes, delimiter: str) -> tuple[IntArray, IntArray]:
    """Return each row's count of fields and its first line. Polars pads short rows silently."""
    check_shape(content.count(b"\n"), 1)
    text = pl.scan_csv(b"line\n" + content, separator="\0", quote_char=None, infer_schema=False)
    line, in_quotes = pl.col("line").fill_null(""), pl.lit(False)
    if b'"' in content:
        quotes = line.str.count_matches('"', literal=True)
        in_quotes = (quotes.cum_sum() - quotes) % 2 == 1
        line = pl.when(in_quotes).then('"' + line).otherwise(line)
        line = line.str.replace_all('"[^"]*"?', "")
    marks = line.str.count_matches(delimiter, literal=True)
    counts = text.select(marks=marks, runs_on=in_quotes).collect(engine="streaming")
    starts = np.flatnonzero(~counts["runs_on"].to_numpy())
    return np.add.reduceat(counts["marks"].to_numpy(), starts, dtype=np.int64) + 1, starts + 1
