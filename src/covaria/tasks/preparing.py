"""The one step that prepares a question for any task, and the one choice of its rows' structure."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from covaria.basics import MISSING, InputError, slices
from covaria.data.copies import find_originals
from covaria.data.sources import OneVariable
from covaria.data.timeline import Timeline
from covaria.data.usable import BATCH_CELLS
from covaria.data.variables import Variables
from covaria.decisions import CopiesCountedOnce, RowsLeftOut
from covaria.executors.threads import parallel_imap
from covaria.inference.features import features_of
from covaria.measures.shared.regression import output_columns
from covaria.messages import Option
from covaria.structure import Panel, Series, Structure, Subjects
from covaria.structure.detection import series_odds
from covaria.structure.independent import Shown
from covaria.tasks.options import DataOptions
from covaria.tasks.question import Question

LEAST_SUBJECTS = 4
_JUDGES = 64
"""So many inputs with memory decide whether a fit takes the rows for a series."""


@contextmanager
def prepared(
    question: Question, options: DataOptions, is_named: bool = False
) -> Iterator[Question]:
    """Count copied rows once, and guard against outliers.

    Unless the user says otherwise, a measure or method that `is_named` sees the cells as they are.
    An error within the context also says which rows were left out, as it may be due to them.
    """
    try:
        question = _without_copies(replace(question, serial=options.serial), options)
        is_guarded = not is_named if options.guard == "auto" else options.guard
        question = question.guarded() if is_guarded else question
        for name in question.rows.infinite_covariates():
            raise InputError(f"the covariate {name!r} holds an infinity; make it NaN")
        yield question
    except InputError as error:
        causes = [one.note() for one in question.decisions if isinstance(one, RowsLeftOut)]
        if not causes:
            raise
        raise type(error)(error.message, ". ", " ".join(causes).removesuffix(".")) from None


def _without_copies(question: Question, options: DataOptions) -> Question:
    """Rows at different declared times are no copies, and `clusters=` allows for any."""
    rows, is_forced = question.rows, options.duplicates == "drop"
    timeline = rows.timeline if rows.timeline and rows.timeline.is_declared else None
    is_told_apart = rows.subjects is not None or (timeline and not timeline.has_repeats)
    if options.duplicates == "keep" or (is_told_apart and not is_forced):
        return question
    about = [timeline.ticks if timeline else None, rows.subjects, rows.events]
    known = [*rows.held_fixed, *(Variables.of_codes(one) for one in about if one is not None)]
    sources = [question.targets, *(OneVariable(z, "") for z in known)]
    originals = find_originals(list(filter(None, sources)), question.candidates, is_forced)
    if originals is None:
        return question
    return question.on_rows(originals).noting(CopiesCountedOnce(rows.n - len(originals)))


def timeline_of(question: Question) -> Timeline:
    """Give the known times, or else the order of the rows, in which those left out are gaps."""
    rows = question.rows
    timeline = rows.timeline or Timeline(question.input_rows)
    return timeline if rows.subjects is None else timeline.within(rows.subjects)


def find_structure(question: Question) -> Structure:
    """Obey what the user declared. Otherwise the rows may be a series, as each pair will show."""
    rows, serial = question.rows, question.serial
    if rows.subjects is None:
        if serial is False:
            return Structure(rows.n)
        return Series(rows.n, timeline_of(question), is_forced=serial is True)
    subjects = np.unique(rows.subjects, return_inverse=True)[1]
    if not subjects.any():
        raise InputError(Option("clusters", ...), " must name at least 2 subjects, not 1")
    if serial is True or (serial == "auto" and rows.timeline and rows.timeline.is_declared):
        return Panel(rows.n, timeline_of(question), subjects=subjects)
    return Subjects(rows.n, subjects=subjects)


def structure_for_fit(question: Question) -> Structure:
    """One fit sees all the inputs, so the pairs that have memory decide: by their majority,
    or, with dates, if any is a series.
    """
    structure = find_structure(question)
    if structure.subjects is not None and (count := structure.subjects.max() + 1) < LEAST_SUBJECTS:
        raise InputError(
            Option("clusters", ...),
            f" must name at least {LEAST_SUBJECTS} subjects, so that some can be held out, "
            f"not {count}",
        )
    if not isinstance(structure, Series):
        return structure
    if structure.is_forced or _are_mostly_series(question, structure):
        return structure.with_window(output_columns(question.y))
    return Structure(structure.n)


def _are_mostly_series(question: Question, series: Series) -> bool:
    source, y = question.candidates, series.signs(Shown(question.y, features_of(question.y)))
    width, votes = len(source.names), list[bool]()

    def votes_of(piece: slice) -> list[bool]:
        found = list[bool]()
        for _, variables in source.read(np.arange(width)[piece]).in_small_parts(1).parts:
            if (usable := variables.validity_flags() & ~MISSING == 0).any():
                x = series.signs(Shown(some := variables.select(usable), features_of(some)))
                found += list(series_odds(x, y)[x.remembers_among(width) & ~x.is_clock, 0] > 0)
        return found

    pieces = slices(width, BATCH_CELLS // source.n_rows) if y.has_memory.item() else []
    for found in parallel_imap(votes_of, pieces):
        if len(votes := votes + found) >= _JUDGES:
            break
    return 2 * sum(votes) > len(votes) or (any(votes) and series.timeline.origin is not None)
