"""A table as the candidates of an input search: usable columns, and rows to search and to judge."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_count
from covaria.data.names import find_columns
from covaria.data.sources import OnRows, Source, Subset
from covaria.data.usable import reasons_to_skip, usable_columns
from covaria.data.variables import Kind, Variables
from covaria.decisions import Decision, Remark
from covaria.executors.threads import running
from covaria.inference.resampling import Rng, seed_of
from covaria.measures.predictability import Predictability
from covaria.measures.shared import regression as scales
from covaria.messages import Option
from covaria.search.fits import Fits
from covaria.search.forward import Forward
from covaria.search.ridge import columns_of
from covaria.search.stepwise import MOST_CANDIDATES
from covaria.search.subsets import Candidates
from covaria.structure import Structure
from covaria.tasks.opening import open_table
from covaria.tasks.options import DataOptions
from covaria.tasks.preparing import prepared, structure_for_fit
from covaria.tasks.question import Question
from covaria.tasks.scoring import rows_needed
from covaria.tasks.tables.iterative import choose, target_rows

LEAST_ROWS = 20
MOST_HELD_OUT = 20_000
MOST_LEVELS = 64
"""Rarer levels of a category are pooled, as each level adds a dimension to the search."""
MAX_CANDIDATES = 24
MOST_FITTED = 64
"""The most inputs of an additive fit."""
_SORT_KEYS, _LEAST_HELD_OUT = 1000, 4


@dataclass(frozen=True)
class Shortlist:
    """The columns that a search sees, and what became of the rest."""

    candidates: Candidates
    names: list[Hashable]
    """Every input."""
    positions: IntArray
    """Where each candidate stands among `names`."""
    skipped: dict[Hashable, str]
    decisions: list[Decision]

    @property
    def labels(self) -> list[Hashable]:
        return [self.names[position] for position in self.positions]

    def fields(self) -> dict[str, Any]:
        """Return the fields of a result that no search changes."""
        return {
            "names": self.names,
            "skipped": self.skipped,
            "decisions": tuple(self.decisions),
            "n_training": len(self.candidates.training),
            "n_held_out": len(self.candidates.held_out),
        }


@contextmanager
def shortlisted(arguments: Mapping[str, Any]) -> Iterator[Shortlist]:
    """Run a search for inputs, given its `locals()`."""
    options, limits = DataOptions.of(arguments), ("min_rows", "max_rows", "max_candidates", "rng")
    with running(arguments["n_jobs"], arguments["progress"]):
        question = open_table(arguments["X"], arguments["y"], options).with_target()
        with prepared(question, options) as question:
            yield _shortlist(question, *(arguments[name] for name in limits))


def _shortlist(
    question: Question, min_rows: int | None, max_rows: int, max_candidates: int, rng: Rng
) -> Shortlist:
    check_count("max_rows", max_rows, LEAST_ROWS)
    check_count("max_candidates", max_candidates)
    names = list(question.candidates.names)
    if min(len(names), max_candidates) > MOST_CANDIDATES:
        raise InputError(
            Option("max_candidates"), f" may be at most {MOST_CANDIDATES}, not {max_candidates:,}"
        )
    _check_target(question.y)
    if outliers := question.outliers():
        # Even pulled in, one wild cell draws in any input that sets its row apart.
        question = question.where(question.with_accidents_as_gaps().y.present()[0])
    needed = rows_needed(min_rows, question.rows.n, Predictability())
    question = question.usable(needed)
    structure = structure_for_fit(question)
    decisions = [*question.decisions, *structure.decisions(), *outliers]

    rows, n_training = _split(question, structure, max_rows, rng)
    # The cells are read whole and then cut, since the guard must judge each column only once.
    inputs, target = OnRows(question.candidates, rows), question.y.take_rows(rows)
    training, structure = np.arange(n_training), structure.take(rows)
    if target.take_rows(training).validity_flags().item():
        raise InputError(
            "the target is constant on all but a few rows, too few to choose inputs by"
        )
    # The held-out rows take no part, or they would vouch for columns that they helped pick.
    seen = (
        inputs.on_rows(training),
        {"": target_rows(target.take_rows(training))},
        structure.take(training),
    )
    found = choose(*seen, MOST_FITTED)
    forward, pool = found.forward, found.places
    places, pool_size = leading(forward, max_candidates), min(max_candidates, len(pool))
    chosen = Subset(inputs, pool[np.sort(places)])
    positions, near = find_columns(names, chosen.names), chosen
    if outliers:
        near = Subset(OnRows(question.with_accidents_as_gaps().candidates, rows), chosen.positions)
    candidates = as_candidates(
        near, chosen, forward, places, pool_size, target, structure,
        (training, training, np.arange(n_training, len(rows))), min(needed, n_training) // 2,
    )  # fmt: skip
    if len(inputs.names) > max_candidates:
        note = f"Screened {len(names):,} columns to {len(places):,} by forward selection."
        decisions.append(Remark(note))
    return Shortlist(candidates, names, positions, dict(question.skipped), decisions)


def leading(forward: Forward, count: int) -> IntArray:
    """The worthwhile columns, and up to `count`, those that would add most to them."""
    rest = np.argsort(-forward.weigh(forward.fit)[0].round(7), kind="stable").tolist()
    order = list(dict.fromkeys([*columns_of(forward.terms), *rest]))
    return np.array(order[: max(count, len(columns_of(forward.worthwhile)))])


def as_candidates(
    inputs: Source,
    filled: Source,
    forward: Forward,
    places: IntArray,
    pool_size: int,
    target: Variables,
    structure: Structure,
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
    fits = Fits(
        block if filled is inputs else filled.read(everything),
        terms,
        forward.noise(forward.fit),
        y,
        structure,
        rows[0],
    )
    pool = tuple(sorted(index[place] for place in places[:pool_size].tolist()))
    return Candidates(list(points), 4 * max(slacks), y, *rows[1:], min_rows, structure, fits, pool)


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


def _check_target(target: Variables) -> None:
    for reason in reasons_to_skip(target, target.validity_flags(), LEAST_ROWS).values():
        raise InputError(f"the target {reason}")
    if target.n < LEAST_ROWS:
        raise InputError(
            f"choosing inputs needs at least {LEAST_ROWS} rows, not {target.n}; "
            "screen ranks columns one by one on fewer"
        )


def _split(
    question: Question, structure: Structure, max_rows: int, rng: Rng
) -> tuple[IntArray, int]:
    """List the rows to search and then those to hold out, and count the first."""
    generator = np.random.default_rng(seed_of(rng))
    order = generator.permutation(_sorted_rows(question))
    is_held = structure.held_out(order, generator)
    if structure.are_independent:  # the rows that the search has no room for can judge it too
        is_held[max_rows:] = True
    training, held_out = order[~is_held][:max_rows], order[is_held][:MOST_HELD_OUT]
    if len(held_out) < _LEAST_HELD_OUT or len(training) < 2 * _LEAST_HELD_OUT:
        raise InputError(
            f"holding out whole subjects or times leaves {len(training)} rows to search and "
            f"{len(held_out)} to judge by, which is too few"
        )
    return np.r_[training, held_out], len(training)


def _sorted_rows(question: Question) -> IntArray:
    """Sort by the target and then by each input, so that the order of the rows cannot matter."""
    n = question.rows.n
    ranks = np.unique(question.y.values.reshape(n, -1), axis=0, return_inverse=True)[1].ravel()
    for _, column in islice(usable_columns(question.candidates, 0, {}), _SORT_KEYS):
        if ranks.max() == n - 1:
            break
        distinct, levels = np.unique(column.values[0], return_inverse=True)
        ranks = np.unique(ranks * len(distinct) + levels, return_inverse=True)[1]
    return np.argsort(ranks, kind="stable")
