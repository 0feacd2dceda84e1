"""What all figures share: their look, labels that stay text, and saving."""

import io
import textwrap
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from covaria.text import printable, shortened

STRONG, ACCENT, FAINT, INK = "#1f6aa5", "#d1600f", "#b4bcc4", "#30363d"
WIDTH = 8.0

_OTHER_SCRIPTS = ["Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"]
_STYLE = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
    "text.usetex": False,
    "text.parse_math": True,  # so that an escaped dollar sign is drawn without its backslash
    "svg.fonttype": "none",
    "svg.hashsalt": "covaria",
}


class Canvas(Figure):
    """A figure that needs no pyplot, and so no display, yet shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        save(self, image, "png", dpi=100)
        return image.getvalue()


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _OTHER_SCRIPTS if name in installed), "sans-serif"]


@contextmanager
def styled() -> Iterator[None]:
    settings: Any = _STYLE | {"font.family": _fonts()}
    with matplotlib.rc_context(settings):
        yield


def canvas(title: str, height: float) -> Figure:
    figure = Canvas(figsize=(WIDTH, height), layout="constrained")
    lines = textwrap.wrap(shortened(printable(title), 160), 80)
    figure.suptitle("\n".join(map(_literal, lines)), x=0.01, ha="left", size=11, weight="bold")
    return figure


def label(name: Hashable, width: int = 36) -> str:
    """A name that fits, and that Matplotlib does not read as mathematics."""
    return _literal(shortened(printable(str(name)), width))


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def save(figure: Figure, file: IO[bytes], format: str, dpi: int = 150) -> None:
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    with styled():
        figure.savefig(file, format=format, dpi=dpi, metadata=undated)
