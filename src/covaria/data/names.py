"""Column names: making them unique, and finding the one that a user means."""

import difflib
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.text import folded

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


def find_columns(names: Names, wanted: Any) -> IntArray:
    """Positions of a name, several names or a mask. Case and spaces count only where they must."""
    positions = {name: position for position, name in enumerate(names)}
    is_one_name = isinstance(wanted, str) or (isinstance(wanted, tuple) and wanted in positions)
    wanted = list(wanted) if isinstance(wanted, Iterable) and not is_one_name else [wanted]
    flags = (bool, np.bool_)  # they equal 0 and 1, which name the first columns of an array
    if any(isinstance(one, flags) for one in wanted) and not any(
        isinstance(n, flags) for n in names
    ):
        if len(wanted) != len(names):
            raise InputError(f"a mask of columns needs {len(names):,} entries, not {len(wanted):,}")
        return np.flatnonzero(np.array(wanted))
    found = [positions[name] if name in positions else _loosely(names, name) for name in wanted]
    return np.array(found, np.int64)


def _loosely(names: Names, wanted: Hashable) -> int:
    key = folded(wanted)
    matches = [position for position, name in enumerate(names) if folded(name) == key]
    if len(matches) == 1:
        return matches[0]
    if matches:
        choices = " or ".join(repr(names[position]) for position in matches)
        raise InputError(f"{wanted!r} could be the column {choices}; spell it exactly")
    spellings = {folded(name): name for name in names}
    if close := difflib.get_close_matches(key, spellings, n=1):
        raise InputError(f"there is no column {wanted!r}; did you mean {spellings[close[0]]!r}?")
    shown = ", ".join(repr(name) for name in names[:8]) + (", ..." if len(names) > 8 else "")
    raise InputError(f"there is no column {wanted!r}; the columns are {shown}")
