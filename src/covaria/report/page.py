"""Fills the page's template."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Callable, Iterator
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup

from covaria.basics import InputError, __version__
from covaria.display import row_count
from covaria.figures import kinds
from covaria.figures.canvas import PHONE_WIDTH, WIDTH, Drawing, save, styled
from covaria.report.columns import columns_of, marked_rows, per_line
from covaria.report.findings import effect_sentences, findings
from covaria.report.notes import notes
from covaria.report.of_tables import own_parts
from covaria.report.subject import MOST_ROWS, Subject
from covaria.report.wording import caption, method
from covaria.tasks.results import Result
from covaria.text import printable

_SEARCHED_FROM, _PANELS = 12, 6


def render(result: Result, subject: Subject, spell: Callable[[str], str] = str) -> str:
    """The page. It loads nothing from elsewhere, and forbids itself to.

    `spell` writes the options that a note mentions.
    """
    whole = result.table()
    table = {name: cells[:MOST_ROWS] for name, cells in (subject.table or whole).items()}
    files = resources.files(__package__)
    style, script = (files.joinpath(name).read_text("utf-8") for name in ("page.css", "table.js"))
    skipped: dict[Any, str] = {**subject.skipped, **result.skipped}
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: files.joinpath(name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["text"] = lambda value: printable(str(value))
    environment.filters["prose"] = lambda text: _with_flags_whole(printable(spell(text)))
    environment.filters["svg"] = lambda drawing: _svg(drawing, PHONE_WIDTH)
    columns, found, count = columns_of(result, table), marked_rows(table), row_count(table)
    own = own_parts(result, subject)
    said, columns = (
        own.get("findings") or findings(result, subject, whole),
        own.get("columns", columns),
    )
    parts = {
        "subject": subject,
        "overview": None,
        "findings": said,
        "effects": [one for one in effect_sentences(result, subject) if one not in said],
        "notes": notes(result, subject, whole, count, skipped),
        "columns": columns,
        "rows": [False] * count if found is None else found.tolist(),
        "per_line": per_line(columns),
        "is_searchable": count >= _SEARCHED_FROM and any(one.style == "name" for one in columns),
        "meanings": {column.heading: column.meaning for column in columns if column.meaning},
        "plots": list(_plots(result, subject)) if "score" not in whole or row_count(whole) else [],
        "skipped": list(skipped.items())[:MOST_ROWS],
        "hidden_skipped": max(0, len(skipped) - MOST_ROWS),
        "method": method(result, subject.effects),
        "version": __version__,
        "style": style,
        "script": script,
        "script_hash": _base64(hashlib.sha256(script.encode()).digest()),
    }
    return environment.get_template("page.html").render(parts | own)


def _with_flags_whole(text: str) -> Markup:
    """A browser would break the line after a flag's hyphens."""
    pieces = re.split(r"(?<!\S)(--[a-z][a-z-]{1,20})", text)
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(one) if at % 2 else one for at, one in enumerate(pieces))


def _plots(result: Result, subject: Subject) -> Iterator[tuple[str, str, str]]:
    """Each caption, with its plot for a wide screen and for a phone."""
    for kind in kinds.kinds_of(type(result)):
        try:
            drawing = kinds.prepare(result, kind, **subject.plot_options(result, kind, _PANELS))
        except InputError:  # it does not apply, as Pearson does not to a categorical target
            continue
        yield caption(result, kind), _svg(drawing, WIDTH), _svg(drawing, PHONE_WIDTH)


def _svg(drawing: Drawing, width: float) -> str:
    image = io.BytesIO()
    with warnings.catch_warnings(), styled(width):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw them
        save(drawing(), image, "svg")
    return _base64(image.getvalue())


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
