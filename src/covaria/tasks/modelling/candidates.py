"""A table as the candidates of an input search: usable columns, and rows to search and to judge."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_choice, check_count
from covaria.data.inputs import each_column
from covaria.data.names import find_columns
from covaria.data.outliers import pulled_in_notes, without_dirt
from covaria.data.sources import ColumnSource, OneVariable, OnRows, Source, Subset
from covaria.data.usable import reasons_to_skip, usable_columns
from covaria.data.variables import Kind, Variables
from covaria.inference.resampling import Rng, seed_of
from covaria.measures.predictability import Predictability
from covaria.measures.shared import regression as scales
from covaria.messages import Option
from covaria.search.fits import Fits
from covaria.search.forward import Forward, columns_of
from covaria.search.stepwise import MOST_CANDIDATES
from covaria.search.subsets import Candidates
from covaria.search.units import Units
from covaria.tasks.question import Question
from covaria.tasks.row_units import check_serial, find_units
from covaria.tasks.scoring import rows_needed
from covaria.tasks.significance.choice import IsSerial
from covaria.tasks.tables.iterative import choose, target_rows

LEAST_ROWS = 20
HELD_OUT_SHARE = 0.25
MOST_HELD_OUT = 20_000
MOST_LEVELS = 64
"""Rarer levels of a category are pooled, as each level adds a dimension to the search."""
MAX_CANDIDATES = 24
MOST_FITTED = 64
"""The most inputs of an additive fit."""
_SORT_KEYS, _LEAST_HELD_OUT, _STRAY_SHARE = 1000, 4, 0.002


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
    pulled_in: dict[Hashable, int]

    @property
    def labels(self) -> list[Hashable]:
        return [self.names[position] for position in self.positions]

    def fields(self) -> dict[str, Any]:
        """Those of a result that no search changes."""
        return {
            "names": self.names,
            "skipped": self.skipped,
            "notes": self.notes + pulled_in_notes(self.pulled_in, Option("guard", False)),
            "pulled_in": self.pulled_in,
            "n_training": len(self.candidates.training),
            "n_held_out": len(self.candidates.held_out),
        }


def shortlist(
    question: Question,
    *,
    serial: IsSerial,
    guard: bool,
    min_rows: int | None,
    max_rows: int,
    max_candidates: int,
    rng: Rng,
) -> Shortlist:
    check_count("max_rows", max_rows, LEAST_ROWS)
    check_count("max_candidates", max_candidates)
    check_choice("guard", guard, (True, False))
    serial, names = check_serial(serial), list(question.candidates.names)
    if min(len(names), max_candidates) > MOST_CANDIDATES:
        raise InputError(
            Option("max_candidates"), f" may be at most {MOST_CANDIDATES}, not {max_candidates:,}"
        )
    question = _with_target(question)
    question = question.without_copies() if serial == "auto" else question
    pulled_in = question.guarded().pulled_in(of_candidates=True) if guard else {}
    raw = question = _without_stray_targets(question) if pulled_in else question
    question = question.guarded() if guard else question
    needed = rows_needed(min_rows, question.rows.n, Predictability())
    question = question.usable(needed)
    units, notes = find_units(question, serial, smooths=False)

    rows, n_training = _split(question, units, max_rows, rng)
    # The cells are read whole and then cut, since the guard must judge each column only once.
    inputs, target = OnRows(question.candidates, rows), question.y.take_rows(rows)
    training, units = np.arange(n_training), units.take(rows)
    if target.take_rows(training).validity_flags().item():
        raise InputError(
            "the target is constant on all but a few rows, too few to choose inputs by"
        )
    # The held-out rows take no part, or they would vouch for columns that they helped pick.
    seen = inputs.on_rows(training), target_rows(target.take_rows(training)), units.take(training)
    forward, pool = choose(*seen, MOST_FITTED)
    places, pool_size = leading(forward, max_candidates), min(max_candidates, len(pool))
    chosen = Subset(inputs, pool[np.sort(places)])
    positions, near = find_columns(names, chosen.names), chosen
    if pulled_in.keys() & set(chosen.names):  # a cell that is pulled in is still a false neighbour
        columns = each_column(Subset(raw.candidates, positions), "X")
        cleaned = {
            k: OneVariable(without_dirt(x)[0].take_rows(rows), k) for k, x in columns.items()
        }
        near = Subset(ColumnSource(cleaned), np.arange(len(cleaned)))
    candidates = as_candidates(
        near, chosen, forward, places, pool_size, target, units,
        (training, training, np.arange(n_training, len(rows))), min(needed, n_training) // 2,
    )  # fmt: skip
    if len(inputs.names) > max_candidates:
        notes.append(f"Screened {len(names):,} columns to {len(places):,} by forward selection.")
    notes = [*question.notes, *notes]
    return Shortlist(candidates, names, positions, dict(question.skipped), notes, pulled_in)


def leading(forward: Forward, count: int) -> IntArray:
    """The worthwhile columns, and up to `count`, those that would add most to them."""
    rest = np.argsort(-forward.weigh()[0].round(7), kind="stable").tolist()
    order = list(dict.fromkeys([*columns_of(forward.terms), *rest]))
    return np.array(order[: max(count, len(columns_of(forward.worthwhile)))])


def as_candidates(
    inputs: Source,
    filled: Source,
    forward: Forward,
    places: IntArray,
    pool_size: int,
    target: Variables,
    units: Units,
    rows: tuple[IntArray, IntArray, IntArray],
    min_rows: int,
) -> Candidates:
    """`inputs` are the columns at these `places` of the selection, in the table's order.

    The fits see them as `filled`. `rows` are those to fit, to find neighbours in, and to hold out.
    """
    everything, y = np.arange(len(places)), scales.output_columns(target)
    index = dict(zip(np.sort(places).tolist(), everything.tolist(), strict=True))
    terms = [
        replace(term, columns=tuple(index[place] for place in term.columns))
        for term in forward.worthwhile
    ]
    block = inputs.read(everything)
    points, slacks = zip(*map(coordinates, block.split().values()), strict=True)
    fits = Fits(block if filled is inputs else filled.read(everything), terms, y, units, rows[0])
    pool = tuple(sorted(index[place] for place in places[:pool_size].tolist()))
    return Candidates(list(points), 4 * max(slacks), y, *rows[1:], min_rows, units, fits, pool)


def coordinates(column: Variables) -> tuple[FloatArray, float]:
    """A column on the common scale, with NaN in its missing rows, and its rounding error."""
    present = np.flatnonzero(column.present()[0])
    if not len(present):
        return np.full((column.n, 1), np.nan), 0.0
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


def _with_target(question: Question) -> Question:
    """On the rows where the target is known."""
    target = question.y
    for reason in reasons_to_skip(target, target.validity_flags(), LEAST_ROWS).values():
        raise InputError(f"the target {reason}")
    if (known := target.present()[0]).sum() < LEAST_ROWS:
        raise InputError(
            f"choosing inputs needs at least {LEAST_ROWS} rows, not {known.sum()}; "
            "screen ranks columns one by one on fewer"
        )
    return question.where(known)


def _without_stray_targets(question: Question) -> Question:
    """Even pulled in, one wild cell draws in any input that sets its row apart."""
    cleaned, count = without_dirt(question.y)
    is_stray = 0 < count <= max(2, _STRAY_SHARE * question.rows.n)
    return question.where(cleaned.present()[0]) if is_stray else question


def _split(question: Question, units: Units, max_rows: int, rng: Rng) -> tuple[IntArray, int]:
    """The rows to search followed by those to hold out, and the number of the first.

    What is held out is a random quarter of the rows or of the subjects, or the end of a series.
    """
    generator = np.random.default_rng(seed_of(rng))
    order = generator.permutation(_sorted_rows(question))
    is_held = np.arange(units.n) >= min(round(units.n * (1 - HELD_OUT_SHARE)), max_rows)
    if units.subjects is not None:
        count = units.subjects.max() + 1
        is_held = (generator.permutation(count) < HELD_OUT_SHARE * count)[units.subjects[order]]
    elif units.ticks is not None:
        last = np.quantile(units.ticks, 1 - HELD_OUT_SHARE, method="lower")
        is_held = units.ticks[order] >= max(last, units.ticks.min() + 1)
    training, held_out = order[~is_held][:max_rows], order[is_held][:MOST_HELD_OUT]
    if len(held_out) < _LEAST_HELD_OUT or len(training) < 2 * _LEAST_HELD_OUT:
        raise InputError(
            f"holding out whole subjects or times leaves {len(training)} rows to search and "
            f"{len(held_out)} to judge by, which is too few"
        )
    return np.r_[training, held_out], len(training)


def _sorted_rows(question: Question) -> IntArray:
    """By the target and then by each input, so that the order in which they came cannot matter."""
    n = question.rows.n
    ranks = np.unique(question.y.values.reshape(n, -1), axis=0, return_inverse=True)[1].ravel()
    for _, column in islice(usable_columns(question.candidates, 0, {}), _SORT_KEYS):
        if ranks.max() == n - 1:
            break
        distinct, levels = np.unique(column.values[0], return_inverse=True)
        ranks = np.unique(ranks * len(distinct) + levels, return_inverse=True)[1]
    return np.argsort(ranks, kind="stable")
