"""What all figures share: their look, a layout for narrow screens, and saving."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import IO, Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure

from covaria.figures.labels import wrapped

STRONG, ACCENT, FAINT, INK = "#1f6aa5", "#d1600f", "#b4bcc4", "#30363d"
WIDTH, PHONE_WIDTH = 8.0, 3.7
"""In inches. A browser shows the second at its own size on a screen of 390 pixels."""
_NARROW_BELOW = 6.0

Drawing = Callable[[], Figure]
"""A figure whose numbers are ready, so that it can be drawn at any width."""

_OTHER_SCRIPTS = ["Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"]
_STYLE = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9.5,
    "axes.axisbelow": True,
    "grid.color": "#e6e9ec",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.4,
    "legend.columnspacing": 1.2,
    "axes.edgecolor": "#8b949e",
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
def styled(width: float = WIDTH) -> Iterator[None]:
    settings: Any = _STYLE | {"font.family": _fonts(), "figure.figsize": (width, width)}
    with matplotlib.rc_context(settings):
        yield


def width() -> float:
    return matplotlib.rcParams["figure.figsize"][0]


def is_narrow() -> bool:
    return width() < _NARROW_BELOW


def letters(share: float = 1.0) -> int:
    """How many letters of ordinary text fit in this share of the width."""
    return int(12.5 * share * width())


def canvas(title: str, height: float) -> Figure:
    """`height` allows for a title of one line."""
    text = wrapped(title, letters(0.8))
    figure = Canvas(figsize=(width(), height + 0.19 * text.count("\n")), layout="constrained")
    figure.suptitle(text, x=0.01, ha="left", size=11, weight="bold")
    return figure


def legend(figure: Figure, handles: Sequence[Any] = (), texts: Sequence[str] = ()) -> None:
    """Below the figure, which grows to hold it. By default, of what its first axes labelled."""
    if not handles:
        handles, texts = figure.axes[0].get_legend_handles_labels()
    fits = sum(len(text) + 5 for text in texts) <= letters(1.1)
    columns = len(texts) if fits else max(1, letters(1.1) // (max(map(len, texts)) + 5))
    figure.set_figheight(figure.get_figheight() + 0.19 * ((len(texts) - 1) // columns))
    figure.legend(handles, texts, loc="outside lower left", ncols=columns)


def save(figure: Figure, file: IO[bytes], format: str, dpi: int = 150) -> None:
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    with styled():
        figure.savefig(file, format=format, dpi=dpi, metadata=undated)
