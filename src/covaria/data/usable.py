"""Which columns are of no use to any task, and why."""

from collections.abc import Hashable, Iterator

import numpy as np

from covaria.basics import CONSTANT, INFINITE, MISSING, IntArray, slices
from covaria.data.sources import Source
from covaria.data.variables import Kind, Variables

BATCH_CELLS = 1 << 18
"""Cells prepared in one go: enough to hide Python's overhead, few enough to stay in the cache."""
IDENTIFIER_SHARE = 0.95
"""A category with this many levels per row tells the rows apart, and nothing more."""


def too_few_rows(usable: int, needed: int) -> str:
    return f"has too few rows: {usable} usable, {needed} needed"


def reasons_to_skip(variables: Variables, flags: IntArray, min_rows: int) -> dict[int, str]:
    """Why some of these variables are of no use to any task, by index."""
    reasons: dict[int, str] = {}
    suspects = np.arange(len(flags)) if variables.kind is Kind.CATEGORY else np.flatnonzero(flags)
    if not len(suspects):
        return reasons
    usable_rows = variables.usable_rows()
    if variables.kind is not Kind.CATEGORY:  # gaps alone are no reason
        suspects = np.flatnonzero((flags & ~MISSING > 0) | (flags > 0) & (usable_rows < min_rows))
    for index, usable in zip(suspects.tolist(), usable_rows[suspects].tolist(), strict=True):
        if flags[index] & INFINITE:
            reasons[index] = "holds an infinity"
        elif usable < min_rows:
            reasons[index] = too_few_rows(usable, min_rows)
        elif flags[index] & CONSTANT:
            reasons[index] = "is constant"
        elif variables.kind is Kind.CATEGORY:
            codes = variables.values[index]
            levels = np.count_nonzero(np.bincount(codes[codes == codes].astype(np.int64)))
            if levels >= IDENTIFIER_SHARE * usable:
                reasons[index] = f"is an identifier: {levels:,} different values on {usable:,} rows"
    return reasons


def usable_columns(
    table: Source, min_rows: int, skipped: dict[Hashable, str]
) -> Iterator[tuple[int, Variables]]:
    """Each column that a screen would score, with its position. The rest go into `skipped`."""
    for piece in slices(len(table.names), BATCH_CELLS // table.n_rows):
        block = table.read(np.arange(piece.start, piece.stop))
        reasons = dict(block.skipped)
        for places, variables in block.parts:
            found = reasons_to_skip(variables, variables.validity_flags(), min_rows)
            reasons |= {int(places[index]): reason for index, reason in found.items()}
        skipped |= {table.names[piece.start + place]: reasons[place] for place in sorted(reasons)}
        for place, column in block.split().items():
            if place not in reasons:
                yield piece.start + place, column
