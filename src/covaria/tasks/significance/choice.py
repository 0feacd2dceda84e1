"""The one place that chooses the null of a question."""

from dataclasses import replace
from typing import Literal

import numpy as np

from covaria.basics import InputError
from covaria.data.variables import Kind, Variables
from covaria.messages import Option
from covaria.tasks.question import Question
from covaria.tasks.significance.clustered import Clustered
from covaria.tasks.significance.conditional import Conditional
from covaria.tasks.significance.memory import find_series, timeline_of
from covaria.tasks.significance.nulls import Null
from covaria.tasks.significance.serial import Serial

IsSerial = bool | Literal["auto"]

_THOROUGH_CELLS = 1 << 19


def choose_null(
    question: Question, target: Variables | None, serial: IsSerial, scores_too: bool
) -> tuple[Null, list[str]]:
    """The null, and any note on what it assumes. `target` is None in a task on all pairs."""
    rows = question.rows
    null = Null(rows)
    if rows.strata is not None and np.bincount(rows.strata).max() == 1:
        raise InputError(
            "every row is a stratum of its own, or is missing its label, so no two can be compared"
        )
    if rows.events is not None:
        _check_censoring(target, rows.events.sum(), serial)
    if null.holds_fixed:
        is_small = rows.n * len(question.candidates.names) <= _THOROUGH_CELLS
        null = Conditional(rows, target, scores_too, is_small or target is None or question.is_pair)
        _ = null.adjustment if target is None else null.target_terms  # so that faults show at once
    if rows.subjects is not None:
        if len(np.unique(rows.subjects)) < 2:
            raise InputError(Option("clusters", ...), " must name at least 2 subjects, not 1")
        return Clustered(rows, null), []
    if serial is False or rows.events is not None:
        return null, []
    series, notes = find_series(question, null, serial is True, target)
    if series is None:
        return null, notes
    return Serial(
        replace(rows, timeline=timeline_of(question, serial is True)), null, series
    ), notes


def _check_censoring(target: Variables | None, events: int, serial: IsSerial) -> None:
    if target is None or target.kind is not Kind.NUMBER:
        raise InputError("with ", Option("event", ...), ", the target must be one column of times")
    if events < 2:
        raise InputError(
            Option("event", ...), f" marks {events} events, and a test needs at least 2"
        )
    if serial is True:
        raise InputError("a censored time is no series; leave out ", Option("serial", True))
