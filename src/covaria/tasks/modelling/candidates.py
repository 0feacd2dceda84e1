"""A table as the candidates of an input search: usable columns, and rows to search and to judge."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray
from covaria.checks import check_count
from covaria.data.names import find_columns
from covaria.data.sources import OnRows, Source
from covaria.data.usable import reasons_to_skip, usable_columns
from covaria.data.variables import Kind, Variables
from covaria.decisions import Decision, Remark
from covaria.executors.threads import running
from covaria.inference.adjustment import Adjustment
from covaria.inference.resampling import Rng, seed_of
from covaria.measures.predictability import Predictability
from covaria.measures.shared import regression as scales
from covaria.messages import Option
from covaria.search.fits import Fits
from covaria.search.stepwise import MOST_CANDIDATES
from covaria.search.subsets import Candidates
from covaria.structure import Structure
from covaria.tasks.opening import open_table
from covaria.tasks.options import DataOptions
from covaria.tasks.preparing import prepared, structure_for_fit
from covaria.tasks.question import Question
from covaria.tasks.rows import Rows
from covaria.tasks.scoring import rows_needed
from covaria.tasks.tables.iterative import Chosen, choose, scales_of

LEAST_ROWS = 20
MOST_HELD_OUT = 20_000
MOST_LEVELS = 64
"""Rarer levels of a category are pooled, as each level adds a dimension to the search."""
MAX_CANDIDATES = 24
MOST_FITTED = 64
"""The most inputs of an additive fit."""
_MOST_HELD_FIXED = 8
"""Beside covariates of more dimensions, neighbours are too far apart to search by."""
_SORT_KEYS, _LEAST_HELD_OUT, _NOTHING_LEFT = 1000, 4, 1e-12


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
    about = question.rows.take(rows)
    adjustment = about.adjustment if about.held_fixed else None
    ys = {name: _left_by(adjustment, y) for name, y in scales_of(target).items()}
    # The held-out rows take no part, or they would vouch for columns that they helped pick.
    found = choose(
        inputs.on_rows(training),
        {name: y[:, training] for name, y in ys.items()},
        structure.take(training),
        MOST_FITTED,
        adjustment and about.take(training).adjustment,
    )
    decisions += [*question.rows.decisions(), *found.decisions()]
    y = ys[found.scale] if found.scale else _left_by(adjustment, scales.output_columns(target).T)
    near = OnRows(question.with_accidents_as_gaps().candidates, rows) if outliers else inputs
    split = training, training, np.arange(n_training, len(rows))
    candidates, positions = as_candidates(
        found,
        max_candidates,
        near,
        inputs,
        y.T,
        structure,
        split,
        min(needed, n_training) // 2,
        about,
    )
    positions = find_columns(names, [inputs.names[at] for at in positions.tolist()])
    if len(inputs.names) > max_candidates:
        note = f"Screened {len(names):,} columns to {len(positions):,} by forward selection."
        decisions.append(Remark(note))
    return Shortlist(candidates, names, positions, dict(question.skipped), decisions)


def _left_by(adjustment: Adjustment | None, y: FloatArray) -> FloatArray:
    if adjustment is None:
        return y
    left = adjustment.refined(y)[0]
    if np.vdot(left, left) < _NOTHING_LEFT * np.vdot(y, y):
        raise InputError("what is held fixed determines the target, so no input can add to it")
    return left


def as_candidates(
    found: Chosen,
    count: int,
    inputs: Source,
    filled: Source,
    y: FloatArray,
    structure: Structure,
    rows: tuple[IntArray, IntArray, IntArray],
    min_rows: int,
    about: Rows | None = None,
) -> tuple[Candidates, IntArray]:
    """Take the leading `count` of the `inputs`, and say where they stand among those.

    The fits see them as `filled`. `rows` are those to fit, to find neighbours in, and to hold out.
    """
    places = found.leading(count)
    order = np.argsort(found.places[places])
    positions, fixed = found.places[places[order]], about.held_fixed if about else []
    block, y = inputs.read(positions), scales.with_unit_variance(np.ascontiguousarray(y))
    points, slacks = zip(*map(coordinates, [*block.split().values(), *fixed]), strict=True)
    block = block if filled is inputs else filled.read(positions)
    adjustment = about.adjustment if about and fixed else None
    fits = Fits(found.forward, places[order], block, y, structure, rows[0], adjustment)
    own, held = list(points[: len(places)]), list(points[len(places) :])
    has_room = sum(one.shape[1] for one in held) <= _MOST_HELD_FIXED
    pool = tuple(np.flatnonzero(order < count * has_room).tolist())
    candidates = Candidates(
        own, held, 4 * max(slacks), y, *rows[1:], min_rows, structure, fits, pool
    )
    return candidates, positions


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
