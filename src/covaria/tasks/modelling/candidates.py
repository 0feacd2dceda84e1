"""A table as the candidates of an input search: usable columns, and rows to search and to judge."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_count
from covaria.data.sources import OneVariable, Source, Subset
from covaria.data.usable import reasons_to_skip, usable_columns
from covaria.data.variables import Kind, Variables
from covaria.inference.resampling import Rng, seed_of
from covaria.measures.predictability import Predictability
from covaria.measures.shared import regression as scales
from covaria.messages import Option
from covaria.search.stepwise import MOST_CANDIDATES
from covaria.search.subsets import Candidates
from covaria.tasks.opening import open_table
from covaria.tasks.question import no_usable_column
from covaria.tasks.scoring import rows_needed
from covaria.tasks.tables.screening import screen

LEAST_ROWS = 20
HELD_OUT_SHARE = 0.25
MOST_HELD_OUT = 20_000
MOST_LEVELS = 64
"""Rarer levels of a category are pooled, as each level adds a dimension to the search."""
MAX_CANDIDATES = 200


@dataclass(frozen=True)
class Shortlist:
    """The columns that a search sees, and what became of the rest."""

    candidates: Candidates
    names: list[Hashable]
    """Every input."""
    positions: IntArray
    """Where each candidate stands among `names`."""
    skipped: dict[Hashable, str]
    notes: list[str]


def shortlist(
    X: Any,
    y: Any,
    *,
    categorical: Any,
    min_rows: int | None,
    max_rows: int,
    max_candidates: int,
    rng: Rng,
) -> Shortlist:
    check_count("max_rows", max_rows, LEAST_ROWS)
    check_count("max_candidates", max_candidates)
    question = open_table(X, y, categorical=categorical)
    inputs = question.candidates
    everything = np.arange(len(inputs.names))
    if min(len(everything), max_candidates) > MOST_CANDIDATES:
        raise InputError(
            Option("max_candidates"), f" may be at most {MOST_CANDIDATES}, not {max_candidates:,}"
        )
    rows, target = _target(question.y)
    needed = rows_needed(min_rows, len(rows), Predictability())

    order, copies = _canonical_rows(inputs.on_rows(rows), target, needed)
    notes = [f"Counted {copies:,} repeated rows once."] if copies else []
    order = np.random.default_rng(seed_of(rng)).permutation(order)
    n_training = min(round(len(order) * (1 - HELD_OUT_SHARE)), max_rows)
    order = order[: n_training + MOST_HELD_OUT]
    rows, target = rows[order], target.take_rows(order)
    needed = min(needed, len(rows))
    if target.take_rows(np.arange(n_training)).validity_flags().item():
        raise InputError(
            "the target is constant on all but a few rows, too few to choose inputs by"
        )

    skipped: dict[Hashable, str] = {}
    positions = everything
    if len(everything) > max_candidates:
        # The held-out rows take no part, or they would vouch for columns that they helped pick.
        seen = OneVariable(target.take_rows(np.arange(n_training)), "y")
        ranked = screen(
            inputs.on_rows(rows[:n_training]), seen, pvalues=False, min_rows=min(needed, n_training)
        )
        positions, skipped = np.sort(ranked.ranking[:max_candidates]), dict(ranked.skipped)
        notes.append(
            f"Screened {len(everything):,} columns to {len(positions):,} by distance correlation, "
            "which can miss inputs that act only together."
        )
    usable = dict(usable_columns(Subset(inputs, positions).on_rows(rows), needed, skipped))
    if not usable:
        raise no_usable_column(skipped)
    points, slacks = zip(*map(coordinates, usable.values()), strict=True)
    candidates = Candidates(
        inputs=list(points),
        slack=4 * max(slacks),
        y=scales.output_columns(target),
        training=np.arange(n_training),
        held_out=np.arange(n_training, len(rows)),
        min_rows=min(needed, n_training) // 2,
    )
    return Shortlist(candidates, list(inputs.names), positions[list(usable)], skipped, notes)


def coordinates(column: Variables) -> tuple[FloatArray, float]:
    """A column on the common scale, with NaN in its missing rows, and its rounding error."""
    present = np.flatnonzero(column.present()[0])
    column = column.take_rows(present) if len(present) < (n := column.n) else column
    if column.kind is Kind.CATEGORY:
        _, codes, counts = np.unique(column.values[0], return_inverse=True, return_counts=True)
        if len(counts) > MOST_LEVELS:
            common = counts > np.sort(counts)[-MOST_LEVELS]
            column = Variables(
                Kind.CATEGORY, np.where(common[codes], codes, len(counts))[None] * 1.0
            )
    known, slack = scales.input_points(scales.evened_out(column))
    points = np.full((n, known.shape[1]), np.nan)
    points[present] = known
    return points, slack


def _target(target: Variables) -> tuple[IntArray, Variables]:
    """The rows on which the target is known, and the target on them."""
    for reason in reasons_to_skip(target, target.validity_flags(), LEAST_ROWS).values():
        raise InputError(f"the target {reason}")
    rows = np.flatnonzero(target.present()[0])
    if len(rows) < LEAST_ROWS:
        raise InputError(
            f"choosing inputs needs at least {LEAST_ROWS} rows, not {len(rows)}; "
            "screen ranks columns one by one on fewer"
        )
    return rows, target.take_rows(rows)


def _canonical_rows(table: Source, target: Variables, min_rows: int) -> tuple[IntArray, int]:
    """The rows in sorted order, less any copies, and the number of those.

    A copy would be its original's nearest neighbour in every subset. Equal rows count as copies
    only if chance cannot explain them, as it can when all the inputs are discrete.
    """
    n = table.n_rows
    ranks = np.unique(target.values.reshape(n, -1), axis=0, return_inverse=True)[1].ravel()
    chance = 1.0
    for _, column in usable_columns(table, min_rows, {}):
        if ranks.max() == n - 1:
            break
        _, levels, counts = np.unique(column.values[0], return_inverse=True, return_counts=True)
        ranks = np.unique(ranks * len(counts) + levels, return_inverse=True)[1]
        chance *= float(np.square(counts / n).sum())
    _, firsts, counts = np.unique(ranks, return_index=True, return_counts=True)
    if len(firsts) >= max(LEAST_ROWS, n // 10) and counts @ (counts - 1) > 3 * chance * n * n:
        return firsts, n - len(firsts)
    return np.argsort(ranks, kind="stable"), 0
