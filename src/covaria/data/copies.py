"""Rows that are exact copies of others, as a faulty join or oversampling leaves them."""

from collections.abc import Iterator, Sequence

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.sources import Source
from covaria.data.sparse import SparseVariables
from covaria.data.usable import BATCH_CELLS
from covaria.data.variables import Kind, Variables

_HARMLESS = 0.01
"""A smaller share of copies changes no conclusion, so the search ends there."""
_LEAST_ORIGINALS, _MOST_COPIES = 20, 20
_FINE_STEPS, _JUDGED_COLUMNS = 10, 64
_MANY_COLUMNS = 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def find_originals(sources: Sequence[Source]) -> IntArray | None:
    """The first of each set of equal rows; None unless there are more copies than chance explains.

    Rows of a few discrete columns are often equal by chance. So copies count only if they agree in
    a finely measured column; or in many columns, of which either half already tells the rows apart;
    or if the whole table is repeated.
    """
    n = sources[0].n_rows
    halves = np.zeros((2, n), np.uint64)
    judged: list[FloatArray] = []
    width = 0
    for batch in _batches(sources):
        for variables in batch:
            _add_hashes(halves, variables, width)
            width += len(variables)
            if len(judged) < _JUDGED_COLUMNS and not isinstance(variables, SparseVariables):
                judged += list(variables.values[: _JUDGED_COLUMNS - len(judged)])
        if _repeats(halves[0] + halves[1]) < _HARMLESS * n:
            return None
    _, originals, counts = np.unique(halves[0] + halves[1], return_index=True, return_counts=True)
    copies = n - len(originals)
    if len(originals) < max(_LEAST_ORIGINALS, n / _MOST_COPIES):
        return None
    is_fine = any(_is_fine(column[originals], copies) for column in judged)
    is_rich = width >= _MANY_COLUMNS and max(map(_repeats, halves)) < 1.1 * copies
    is_multiple = np.gcd.reduce(counts) > 1
    chance = np.prod([_collision_rate(column[originals]) for column in judged]) * n * n / 2
    # Sparse rows are often all zero, and a few such large sets are no copies.
    is_spread = np.count_nonzero(counts > 1) * _MOST_COPIES >= copies
    return (
        np.sort(originals)
        if (is_fine or is_rich or is_multiple) and is_spread and copies > 3 * chance
        else None
    )


def _batches(sources: Sequence[Source]) -> Iterator[list[Variables]]:
    """Ever wider blocks: in most tables the first column or two tell all the rows apart."""
    for source in sources:
        start, width = 0, 1
        while start < len(source.names):
            positions = np.arange(start, min(start + width, len(source.names)))
            cells = source.compact_cells(positions).cumsum()
            positions = positions[: max(1, cells.searchsorted(16 * BATCH_CELLS))]
            yield [_as_numbers(part) for _, part in source.read_compact(positions).parts]
            start, width = start + len(positions), 4 * len(positions)


def _as_numbers(variables: Variables) -> Variables:
    return (
        Variables(Kind.NUMBER, variables.values[0].T)
        if variables.kind is Kind.VECTOR
        else variables
    )


def _add_hashes(halves: np.ndarray, variables: Variables, salt: int) -> None:
    """A zero adds nothing, so that sparse columns cost only their entries."""
    hashes = np.nan_to_num(variables.values + 0.0, nan=-1e308).view(np.uint64)
    factors = np.random.default_rng(salt).integers(2**63, size=(len(hashes), 1), dtype=np.uint64)
    hashes = (hashes ^ hashes >> np.uint64(32)) * (2 * factors + 1)
    hashes = (hashes ^ hashes >> np.uint64(29)) * _MIXER
    for half, total in enumerate(halves):
        some = np.s_[(half + salt) % 2 :: 2]
        if isinstance(variables, SparseVariables):
            np.add.at(total, variables.rows[some].ravel(), hashes[some].ravel())
        else:
            total += hashes[some].sum(axis=0)


def _repeats(hashes: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(hashes)) == 0))


def _collision_rate(column: FloatArray) -> float:
    counts = np.unique(column, return_counts=True)[1]
    return float(counts @ (counts - 1)) / len(column) ** 2


def _is_fine(column: FloatArray, copies: int) -> bool:
    """Whether its values seldom recur except in the copies, on a scale with room for many more."""
    distinct = np.unique(column[np.isfinite(column)]) / 2
    if len(distinct) < len(column) - min(len(column) / 10, copies / 3):
        return False
    return bool(np.median(np.diff(distinct)) > _FINE_STEPS * np.diff(distinct).min())
