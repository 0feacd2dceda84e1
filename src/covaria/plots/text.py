"""Users' text, made safe to show and cut to fit."""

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
