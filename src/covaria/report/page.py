"""Fills the page's template."""

import base64
import hashlib
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata, resources
from typing import Any

import jinja2

from covaria.basics import InputError
from covaria.display import Table, column_text, row_count
from covaria.figures import kinds
from covaria.figures.canvas import save
from covaria.report.wording import CAPTIONS, MEANINGS, findings, method
from covaria.tasks.results import Result
from covaria.text import printable

MOST_ROWS = 5_000


@dataclass(frozen=True)
class Subject:
    """What a result is about. It keeps neither its data nor its question."""

    title: str
    data: Any = None
    target: Any = None
    """Names in `data`, or a table of its own."""
    account: Sequence[str] = ()
    """How the data was read and prepared."""
    settings: Mapping[str, str] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Columns that were left out before the task saw them."""

    def plot_options(self, result: Result, kind: str) -> dict[str, Any]:
        offered = {"data": self.data, "target": self.target}
        return {key: offered[key] for key in kinds.options_of(type(result), kind) if key in offered}


def render(result: Result, subject: Subject, table: Table | None = None) -> str:
    """The page. It loads nothing from elsewhere, and forbids itself to."""
    table = result.table() if table is None else table
    files = resources.files(__package__)
    style, script, template = (
        files.joinpath(name).read_text("utf-8") for name in ("page.css", "sort.js", "page.html")
    )
    skipped = [*subject.skipped.items(), *getattr(result, "skipped", {}).items()]
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = lambda value: printable(str(value))
    return environment.from_string(template).render(
        subject=subject,
        headline=result.headline(),
        findings=findings(result, table, subject.data, subject.target),
        columns=[(name, cells.dtype.kind in "iuf") for name, cells in table.items()],
        meanings={name: MEANINGS[name] for name in table if name in MEANINGS},
        rows=_rows(table),
        hidden_rows=max(0, row_count(table) - MOST_ROWS),
        plots=list(_plots(result, subject)),
        skipped=skipped[:MOST_ROWS],
        hidden_skipped=max(0, len(skipped) - MOST_ROWS),
        method=method(result),
        version=metadata.version("covaria"),
        style=style,
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )


def _rows(table: Table) -> Iterator[tuple[tuple[str, Any], ...]]:
    """Each cell's text and, if it is a number, its exact value to sort by."""

    def cells_of(name: str) -> Iterator[tuple[str, Any]]:
        texts, values = column_text(name, table[name], MOST_ROWS), table[name][:MOST_ROWS]
        keys = values.tolist() if values.dtype.kind in "iuf" else [None] * len(texts)
        return zip(texts, keys, strict=True)

    return zip(*map(cells_of, table), strict=True)


def _plots(result: Result, subject: Subject) -> Iterator[tuple[str, str]]:
    for kind in kinds.kinds_of(type(result)):
        image = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw them
            try:
                figure = result.plot(kind, **subject.plot_options(result, kind))
            except InputError:  # it does not apply, as Pearson does not to a categorical target
                continue
            save(figure, image, "svg")
        yield CAPTIONS[kind], _base64(image.getvalue())


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
