"""Column names: making them unique, and finding the one that a user means."""

import difflib
import unicodedata
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from covaria.basics import InputError, IntArray

Names = Sequence[Hashable]


def unique_names(names: Iterable[Hashable]) -> list[Hashable]:
    """Repeated names become a, a.1, a.2, passing over any that the table already uses."""
    names = list(names)
    taken = set(names)
    if len(taken) == len(names):
        return names
    repeats: dict[Hashable, int] = {}
    for place, name in enumerate(names):
        if name not in repeats:
            repeats[name] = 0
            continue
        while names[place] in taken:
            repeats[name] += 1
            names[place] = f"{name}.{repeats[name]}"
        taken.add(names[place])
    return names


def find_columns(names: Names, wanted: Iterable[Hashable] | Hashable) -> IntArray:
    """Positions of the wanted names. Case and surrounding spaces count only where they must."""
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [wanted]
    positions = {name: position for position, name in enumerate(names)}
    found = [positions[name] if name in positions else _loosely(names, name) for name in wanted]
    return np.array(found, np.int64)


def _loosely(names: Names, wanted: Hashable) -> int:
    def plain(name: Hashable) -> str:
        return unicodedata.normalize("NFKC", str(name)).strip().casefold()

    key = plain(wanted)
    matches = [position for position, name in enumerate(names) if plain(name) == key]
    if len(matches) == 1:
        return matches[0]
    if matches:
        choices = " or ".join(repr(names[position]) for position in matches)
        raise InputError(f"{wanted!r} could be the column {choices}; spell it exactly")
    spellings = {plain(name): name for name in names}
    if close := difflib.get_close_matches(key, spellings, n=1):
        raise InputError(f"there is no column {wanted!r}; did you mean {spellings[close[0]]!r}?")
    shown = ", ".join(repr(name) for name in names[:8]) + (", ..." if len(names) > 8 else "")
    raise InputError(f"there is no column {wanted!r}; the columns are {shown}")
