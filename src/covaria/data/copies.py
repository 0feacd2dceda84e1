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
_LEAST_ORIGINALS, _LEAST_SETS, _MOST_COPIES = 20, 5, 20
_FINE_STEPS, _JUDGED_COLUMNS = 10, 64
_MANY_COLUMNS = 8
_BEYOND_CHANCE = 3
"""Pairs of equal rows must be so many times as common as among independent columns."""
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def find_originals(known: Sequence[Source], table: Source, every: bool) -> IntArray | None:
    """Find the first of each set of equal rows, if `every` counts or chance cannot explain them.

    Rows must agree in all `known` columns, and in those of the table but its identifiers and dates.
    """
    n = table.n_rows
    halves, judged, width = np.zeros((2, n), np.uint64), list[FloatArray](), 0
    for source in [*known, table]:
        for variables in _columns(source, with_labels=source is not table):
            _add_hashes(halves, variables, width)
            width += len(variables)
            if len(judged) < _JUDGED_COLUMNS and not isinstance(variables, SparseVariables):
                judged += list(variables.values[: _JUDGED_COLUMNS - len(judged)])
            if _repeats(halves[0] + halves[1]) < (1 if every else _HARMLESS * n):
                return None
    _, originals, sizes = np.unique(halves[0] + halves[1], return_index=True, return_counts=True)
    are_copies = width and (every or _are_beyond_chance(halves, judged, width, originals, sizes))
    return np.sort(originals) if are_copies else None


def _are_beyond_chance(
    halves: np.ndarray, columns: list[FloatArray], width: int, originals: IntArray, sizes: IntArray
) -> bool:
    """Discrete columns that depend on each other often agree by chance, and so do rows at a limit,
    such as the last day of a trial. Copies form many small sets. They agree in a finely measured
    column, or in many columns of which either half tells the rows apart, or the table repeats.
    """
    n, repeated = sizes.sum(), originals[sizes > 1]
    copies = n - len(originals)
    is_spread = len(repeated) >= max(_LEAST_SETS, copies / _MOST_COPIES)
    if not is_spread or len(originals) < _LEAST_ORIGINALS:
        return False
    chance = np.prod([_equal_pairs(np.unique(one, False, False, True)[1]) for one in columns])
    return _equal_pairs(sizes) > _BEYOND_CHANCE * chance and bool(
        np.gcd.reduce(sizes) > 1
        or (width >= _MANY_COLUMNS and max(map(_repeats, halves)) < 1.1 * copies)
        or any(_is_fine(one[originals], len(repeated)) for one in columns)
    )


def _columns(source: Source, with_labels: bool) -> Iterator[Variables]:
    """Read ever wider blocks, since in most tables the first column or two tell all rows apart."""
    dates = [] if with_labels else source.positions_of("date")
    wanted, width = np.delete(np.arange(len(source.names)), dates), 1
    while len(wanted):
        cells = source.compact_cells(wanted[:width]).cumsum()
        count = max(1, int(cells.searchsorted(16 * BATCH_CELLS)))
        for _, part in source.read_compact(wanted[:count]).parts:
            if part.kind is Kind.VECTOR:
                yield from (Variables(Kind.NUMBER, one.T) for one in part.values)
            elif with_labels or isinstance(part, SparseVariables):
                yield part
            else:
                yield part.select(~_are_identifiers(part.values))
        wanted, width = wanted[count:], 4 * count


def _are_identifiers(columns: FloatArray) -> np.ndarray:
    """The codes of labels that all differ, and the numbers of rows, are whole and lie close."""
    n, found = columns.shape[1], np.all(columns[:, :16] == np.rint(columns[:, :16]), axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        spans = np.ptp(columns[found], axis=1)
    found[found] = (n - 1 <= spans) & (spans < 4 * n)
    found[found] = np.diff(np.sort(columns[found])).all(axis=1)
    return np.asarray(found)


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


def _repeats(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)) == 0))


def _equal_pairs(sizes: IntArray) -> float:
    """Find the share of all pairs of rows that lie within one of these sets."""
    return float(sizes @ (sizes - 1)) / float(sizes.sum()) ** 2


def _is_fine(originals: FloatArray, sets: int) -> bool:
    """Tell whether its values seldom recur but in copies, on a scale with room for many more."""
    distinct = np.unique(originals[np.isfinite(originals)]) / 2
    if len(distinct) < len(originals) - min(len(originals) / 10, sets / 3):
        return False
    return bool(np.median(np.diff(distinct)) > _FINE_STEPS * np.diff(distinct).min())
