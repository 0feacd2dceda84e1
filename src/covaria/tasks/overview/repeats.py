"""Columns that repeat each other, gaps that go together, and columns that give a target away.

All three are read from the share of one column's variance that another explains.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, slices
from covaria.data.plain import PlainColumn
from covaria.data.usable import BATCH_CELLS
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.inference.explained import explained_shares, in_order, outputs_of
from covaria.inference.features import RAMP, RankScores, row_places

REPEATS, FIXES, TOGETHER = 0.95, 0.98, 0.8
"""Near copies explain the first share of each other, a code explains the second of its coarser
copy, and gaps that go together explain the third."""
_COVERS, _LEAST_ROWS, _ROWS_PER_VALUE = 0.9, 5, 10
_IN_STEP, _EXACT, _MAY_FIX = 0.5, 0.999, 0.7
_TELLING = 0.15
"""A coarser copy of the target is a leak if it explains this share of it."""


@dataclass(frozen=True)
class Group:
    keep: Hashable
    copies: tuple[Hashable, ...]
    """The columns that say the same as the one to keep."""
    coarser: tuple[Hashable, ...]
    """The columns that it fixes, as a town fixes its country."""

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return self.keep, *self.copies, *self.coarser


@dataclass(frozen=True)
class SharedGaps:
    columns: tuple[Hashable, ...]
    empty: float
    """The share of the rows in which the first of them is empty."""
    follows: Hashable | None
    """The column whose value tells where they are empty, if one does."""


@dataclass(frozen=True)
class Leak:
    explained: float
    """The share of the target's variance, on ranks, that the column explains."""
    is_coarser: bool = False
    """Whether it explains less than a copy would, but follows from the target."""
    by_gaps: bool = False
    """Whether it is the column's being empty that tells."""


def explained(xs: Sequence[PlainColumn], ys: Sequence[PlainColumn]) -> FloatArray:
    """`[i, j]` is the share of y j's variance that x i explains, on the rows that both have.

    A number y counts by its ranks, so that a few large values cannot decide.
    """
    are_coded = np.array([is_coded(x) for x in xs])
    parts = [
        (kind, at[piece], Variables(kind, np.array([xs[i].values for i in at[piece]])))
        for kind, at in [
            (Kind.CATEGORY, np.flatnonzero(are_coded)),
            (Kind.NUMBER, np.flatnonzero(~are_coded)),
        ]
        for piece in slices(len(at), BATCH_CELLS // len(xs[0].values))
    ]
    whole = [in_order(x, np.arange(len(x)), None) for _, _, x in parts]

    def of(y: PlainColumn) -> FloatArray:
        rows, shares = np.flatnonzero(~np.isnan(y.values)), np.zeros(len(xs))
        if y.distinct < 2:
            return shares
        target = y.variable.take_rows(rows)
        if target.kind is Kind.NUMBER:
            target = Variables(Kind.NUMBER, RankScores(target.values).of((RAMP,))[0])
        outputs = outputs_of(target)
        for (kind, at, x), ordered in zip(parts, whole, strict=True):
            own = in_order(x.take_rows(rows), np.arange(len(x)), None) if y.gaps else ordered
            shares[at] = explained_shares(own, kind, outputs)
        for i in np.flatnonzero(~are_coded & (shares > _MAY_FIX) & is_coded(y)).tolist():
            shares[i] = max(shares[i], _explained_by_steps(xs[i].values, y.values))
        return shares

    return np.transpose(parallel_map(of, ys, "Seeking repeats"))


def is_coded(column: PlainColumn) -> bool:
    return column.type == "category" or column.distinct <= max(
        len(column.known) / _ROWS_PER_VALUE, 2
    )


def _explained_by_steps(x: FloatArray, y: FloatArray) -> float:
    """Count how seldom y changes along x, since lines through slices miss part of each step."""
    order = np.lexsort((row_places(len(x)), x))
    y = y[order[~np.isnan(x + y)[order]]]
    by_chance = len(y) - np.square(np.unique(y, return_counts=True)[1]).sum() / max(len(y), 1)
    return float(1 - (np.count_nonzero(np.diff(y)) - 1) / by_chance) if by_chance else 0.0


def beyond_trends(
    shares: FloatArray, xs: Sequence[PlainColumn], ys: Sequence[PlainColumn], order: IntArray | None
) -> FloatArray:
    """Given the `order` of a series, clear the shares of pairs that only drift together.

    Two such numbers have the same ranks, as copies do, but not the same steps.
    """
    if order is None:
        return shares
    are_codes = np.logical_or.outer(list(map(is_coded, xs)), list(map(is_coded, ys)))
    are_close = (shares >= REPEATS) & ~(are_codes & (shares >= _EXACT))
    are_close &= np.outer([x.type != "category" for x in xs], [y.type != "category" for y in ys])
    are_close &= ~np.outer([x.is_time for x in xs], [y.is_time for y in ys])
    if not are_close.any():
        return shares
    rows, columns = np.any(are_close, axis=1), np.any(are_close, axis=0)
    steps = [
        [
            PlainColumn(one.name, "number", np.diff(one.values[order] / 2))
            for one in compress(side, kept)
        ]
        for side, kept in [(xs, rows), (ys, columns)]
    ]
    are_close[np.ix_(rows, columns)] &= explained(*steps) < _IN_STEP
    return np.where(are_close, 0.0, shares)


def _can_be_coarser(column: PlainColumn) -> bool:
    """A column that varies in a row or two would be fixed by many others, by luck."""
    return is_coded(column) and len(column.known) - column.tally[1].max(initial=0) >= _LEAST_ROWS


def groups_of(columns: Sequence[PlainColumn], shares: FloatArray, least: float) -> list[Group]:
    """Each member repeats the one to keep itself, so a chain of near copies is not one group."""
    present = np.array([~np.isnan(one.values) for one in columns], np.float32)
    sizes, distinct = present.sum(axis=1), np.array([one.distinct for one in columns])
    covers = present @ present.T >= np.maximum(_COVERS * sizes, 2 * _LEAST_ROWS)
    are_copies = (np.minimum(shares, shares.T) >= least) & covers
    is_coarser = (shares >= FIXES) & covers & (distinct[:, None] > distinct)
    is_coarser &= np.array([_can_be_coarser(one) for one in columns]) & ~are_copies
    names = [one.name for one in columns]
    return [
        Group(
            names[keep],
            tuple(names[at] for at in others if are_copies[keep, at]),
            tuple(names[at] for at in others if is_coarser[keep, at]),
        )
        for keep, others in _stars(are_copies | is_coarser, np.lexsort((-distinct, -sizes)))
        if others
    ]


def _stars(repeats: BoolArray, liked: Sequence[int] | np.ndarray) -> list[tuple[int, list[int]]]:
    """Take, in turn, the column that most others repeat. Of equals, take the best liked."""
    repeats = repeats | np.eye(len(repeats), dtype=np.bool_)
    is_free, stars = np.ones(len(repeats), np.bool_), []
    while is_free.any():
        keep = int(liked[((repeats & is_free).sum(axis=1) * is_free)[liked].argmax()])
        members = np.flatnonzero(repeats[keep] & is_free)
        is_free[members] = False
        stars.append((keep, members[members != keep].tolist()))
    return stars


def gaps_as_flag(column: PlainColumn) -> PlainColumn:
    return replace(column, type="number", values=np.isnan(column.values) * 1.0, labels=())


def gaps_as_ticks(column: PlainColumn) -> PlainColumn:
    """A column that is only ticked or empty is a flag."""
    if column.distinct != 1:
        return column
    labels = column.spell(column.known[0]), "empty"
    return replace(gaps_as_flag(column), type="category", labels=labels)


def shared_gaps(columns: Sequence[PlainColumn]) -> list[SharedGaps]:
    flags = [gaps_as_flag(one) for one in columns if one.gaps]
    if not (flags := [one for one in flags if _can_be_coarser(one)]):
        return []
    stars = _stars(explained(flags, flags) >= TOGETHER, range(len(flags)))
    whole = [one for one in columns if one.gaps < 1 - _COVERS]
    firsts = [flags[first] for first, _ in stars]
    reasons = explained(whole, firsts).T if whole else np.zeros((len(stars), 1))
    found = []
    for (first, others), shares in zip(stars, reasons, strict=True):
        telling = [whole[at] for at in np.flatnonzero(shares >= REPEATS)]
        follows = min(telling, key=lambda one: one.distinct).name if telling else None
        names = tuple(flags[at].name for at in [first, *others])
        found += [SharedGaps(names, flags[first].values.mean(), follows)] * bool(others or telling)
    return sorted(found, key=lambda one: -len(one.columns) * one.empty)


def leaks_of(
    columns: Sequence[PlainColumn], target: PlainColumn, order: IntArray | None
) -> dict[Hashable, Leak]:
    """A time is no leak, though it may tell the level of a smooth series."""
    both = [*columns, *map(gaps_as_flag, columns)]
    (values, gaps), back = explained(both, [target]).reshape(2, -1), explained([target], columns)[0]
    values, found = beyond_trends(values[:, None], columns, [target], order)[:, 0], {}
    for at, column in enumerate(columns):
        is_coarser = back[at] >= FIXES and values[at] >= _TELLING and _can_be_coarser(column)
        if gaps[at] >= REPEATS:
            found[column.name] = Leak(float(gaps[at]), by_gaps=True)
        elif (values[at] >= REPEATS or is_coarser) and column.gaps < 0.5 and not column.is_time:
            found[column.name] = Leak(float(values[at]), is_coarser=bool(values[at] < REPEATS))
    # A near copy of a leak is one too, though it may fall just short by itself.
    near = [
        at for at, one in enumerate(columns) if values[at] >= REPEATS**2 and one.name not in found
    ]
    leaks = [one for at, one in enumerate(columns) if one.name in found and values[at] >= REPEATS]
    for at in near if leaks else ():
        if not columns[at].is_time and explained([columns[at]], leaks).max() >= REPEATS:
            found[columns[at].name] = Leak(float(values[at]))
    return dict(sorted(found.items(), key=lambda item: -item[1].explained))
