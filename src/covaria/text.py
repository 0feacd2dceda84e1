"""Users' text, made safe to show and cut to fit; and the phrases that messages share."""

import difflib
import unicodedata
from collections.abc import Collection, Hashable, Sequence

from rich.cells import cell_len


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def shortened(text: str, width: int) -> str:
    """At most `width` terminal cells. The middle goes, as long names often differ at the end."""
    if cell_len(text) <= width:
        return text
    for kept in range(width - 1, 0, -1):
        short = text[: kept - kept // 2] + "…" + text[len(text) - kept // 2 :]
        if cell_len(short) <= width:
            return short
    return "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def excerpt(text: str) -> str:
    """A cell, quoted and short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def some(items: Sequence[object], shown: int = 3) -> str:
    more = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return ", ".join(map(str, items[:shown])) + more


def folded(name: Hashable) -> str:
    """What is left of a name without its letter case, outer spaces and Unicode spelling."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def keyword(word: str) -> str:
    """The name of a measure, method or plot, however it was typed."""
    return folded(word).replace("-", "_")


def unknown(noun: str, word: str, known: Collection[str]) -> str:
    """The message for a keyword that is not among the known ones."""
    close = difflib.get_close_matches(keyword(word), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
    return f"there is no {noun} {word!r}; {hint}"
