"""A result as a table, CSV or JSON, in pieces, so that a long one is never held as text."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from rich.cells import cell_len

from covaria.cli import terminal
from covaria.display import Table, aligned_lines, as_polars, more_rows, row_count
from covaria.files.writing import delimited_text
from covaria.tasks.results import skip_remarks
from covaria.text import counted, printable

TERMINAL_ROWS = 20
_WIDEST = 200
"""A table may use a wide terminal, though sentences read better on short lines."""
_PIECE_CELLS = 1_000_000
# Controls that a terminal obeys, or that reorder a line. JSON leaves these unescaped.
_UNSEEN = "\x7f-\x9f\u2028-\u202e\u2066-\u2069"


@dataclass(frozen=True)
class Answer:
    headline: str
    table: Table
    remarks: list[str] = field(default_factory=list)
    skipped: Mapping[Any, str] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)

    def all_remarks(self) -> list[str]:
        return self.remarks + [f"Skipped: {name} {why}" for name, why in self.skipped.items()]

    def pieces(self) -> Iterator[Table]:
        rows = max(1, _PIECE_CELLS // len(self.table))
        for start in range(0, max(1, row_count(self.table)), rows):
            yield {name: cells[start : start + rows] for name, cells in self.table.items()}


def for_terminal(answer: Answer, every_row: bool) -> Iterator[str]:
    count = row_count(answer.table)
    rows = count if every_row or count <= TERMINAL_ROWS + 4 else TERMINAL_ROWS
    names, width = list(answer.table), terminal.width(_WIDEST)
    for shown in range(min(len(names), width // 4), 0, -1):
        table = {name: answer.table[name] for name in names[:shown]}
        header, *body = aligned_lines(table, rows, width)
        if max(map(cell_len, [header, *body])) <= width:
            break
    after = [f"{line} (--all shows them)" for line in more_rows(answer.table, rows)]
    if shown < len(names):
        after.append(f"... and {counted(len(names) - shown, 'more column')} (--output saves them)")
    after += answer.all_remarks() if every_row else answer.remarks + skip_remarks(answer.skipped)
    lines = ["", *terminal.wrapped(answer.headline), *([terminal.bold(header)] if body else [])]
    lines += body + [line for remark in after for line in terminal.wrapped(remark)]
    return (line + "\n" for line in lines)


def as_table(answer: Answer) -> Iterator[str]:
    """Every row and whole names. A very long table is aligned a piece at a time."""
    yield printable(answer.headline) + "\n"
    for index, piece in enumerate(answer.pieces()):
        yield "\n".join(list(aligned_lines(piece))[bool(index) :]) + "\n"
    yield "".join(printable(remark) + "\n" for remark in answer.all_remarks())


def as_csv(answer: Answer) -> Iterator[str]:
    for index, piece in enumerate(answer.pieces()):
        text = delimited_text(as_polars(piece), header=not index)
        yield re.sub(f"[\0-\x08\x0b-\x1f{_UNSEEN}]", lambda match: printable(match[0]), text)


def as_json(answer: Answer) -> Iterator[str]:
    """One object, with a line for each row. A missing or infinite number is null."""
    skipped = {str(name): reason for name, reason in answer.skipped.items()}
    fields = {"title": answer.headline, **answer.details}
    fields |= {"skipped": skipped, "notes": answer.remarks}
    yield "{\n"
    for name, value in fields.items():
        yield f"  {json.dumps(name)}: {json.dumps(_finite(value), allow_nan=False)},\n"
    yield '  "results": ['
    for index, piece in enumerate(answer.pieces()):
        if rows := as_polars(piece).write_ndjson().rstrip("\n"):
            rows = re.sub(f"[{_UNSEEN}]", lambda match: f"\\u{ord(match[0]):04x}", rows)
            yield "," * bool(index) + "\n    " + rows.replace("\n", ",\n    ")
    yield "\n  ]\n}\n"


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(one) for one in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
