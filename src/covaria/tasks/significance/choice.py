"""The one place that chooses the null of a question."""

import numpy as np

from covaria.basics import InputError
from covaria.data.variables import Kind, Variables
from covaria.measures.distance import DistanceCorrelation
from covaria.messages import Option
from covaria.tasks import preparing
from covaria.tasks.batches import Batch
from covaria.tasks.question import Question
from covaria.tasks.significance.conditional import Conditional
from covaria.tasks.significance.nulls import Null
from covaria.tasks.significance.structured import Structured


def choose_null(question: Question, target: Variables | None, scores_too: bool) -> Null:
    """`target` is None in a task on all pairs."""
    rows = question.rows
    null = Null(rows)
    if rows.strata is not None and np.bincount(rows.strata).max() == 1:
        raise InputError(
            "every row is a stratum of its own, or is missing its label, so no two can be compared"
        )
    if rows.events is not None:
        _check_censoring(target, rows.events.sum())
    if null.holds_fixed:
        null = Conditional(rows, target, scores_too, target is None or question.is_pair)
        _ = null.adjustment if target is None else null.target_terms  # so that faults show at once
    structure = preparing.find_structure(question)
    if structure.are_independent:
        return null
    structured = Structured(rows, null, structure)
    if target is None or not structure.judges_pairs:
        return structured
    # A target that has no memory makes a series with no column, which keeps most screens quick.
    batch = Batch(DistanceCorrelation(), np.arange(len(target)), target, True, is_target=True)
    return structured if structured.signs(batch).remembers_among(len(target)).any() else null


def _check_censoring(target: Variables | None, events: int) -> None:
    if target is None or target.kind is not Kind.NUMBER:
        raise InputError("with ", Option("event", ...), ", the target must be one column of times")
    if events < 2:
        raise InputError(
            Option("event", ...), f" marks {events} events, and a test needs at least 2"
        )
