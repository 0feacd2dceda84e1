"""Names that fit a figure, stay distinct, and are not read as mathematics."""

import textwrap
from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import takewhile

from rich.cells import cell_len

from covaria.text import printable, shortened


def label(name: Hashable, width: int = 36) -> str:
    return _literal(shortened(printable(str(name)), width))


def labels(names: Iterable[Hashable], width: int = 36) -> list[str]:
    """Names that would be shortened alike keep the part in which they differ."""
    texts, alike = [printable(str(name)) for name in names], defaultdict(list)
    for text in dict.fromkeys(texts):
        alike[shortened(text, width)].append(text)
    chosen: dict[str, str] = {}
    taken = {text for text in texts if cell_len(text) <= width}
    for short, group in alike.items():
        shorts = [short] if len(group) == 1 else _differences(group, width)
        for text, wanted in zip(group, shorts, strict=True):
            found, count = wanted, 1
            while found in taken and cell_len(text) > width:
                count += 1
                found = f"{shortened(wanted, width - 3 - len(str(count)))} ({count})"
            chosen[text] = text if cell_len(text) <= width else found
            taken.add(chosen[text])
    return [_literal(chosen[text]) for text in texts]


def _differences(texts: list[str], width: int) -> list[str]:
    """Each text's start, and then the stretch around the first place where they differ."""
    head = width // 3
    shared = sum(1 for _ in takewhile(lambda same: len(set(same)) == 1, zip(*texts, strict=False)))
    start = max(head, shared - width // 5)
    stop = start + width - head - 2
    return [
        shortened(
            text[:head] + "…" * (start > head) + text[start:stop] + "…" * (len(text) > stop), width
        )
        for text in texts
    ]


def wrapped(text: str, width: int) -> str:
    """A sentence on as many lines as it needs."""
    return "\n".join(map(_literal, textwrap.wrap(shortened(printable(text), 160), width)))


def _literal(text: str) -> str:
    return text.replace("$", r"\$")
