"""A column that looks like it names subjects, though the user did not say so."""

from collections.abc import Iterable, Iterator

import numpy as np

from covaria.basics import IntArray
from covaria.data.sources import Source
from covaria.data.variables import Kind, Variables
from covaria.decisions import Decision, LikelySubjects
from covaria.inference.features import features_of
from covaria.inference.subjects import SubjectTest
from covaria.tasks.question import Question
from covaria.tasks.results import LEVEL

_SEARCHED, _JUDGED = 32, 12
"""Identifiers are sought among the first columns, and tried on the leading findings."""
_LEAST_SUBJECTS, _LARGEST_SHARE = 8, 0.25
_MOST_CELLS = 1 << 22

Identifier = tuple[object, IntArray, IntArray]
"""A column's name, each row's subject, and the first row of that subject."""


def likely_subjects(
    question: Question, findings: IntArray, identifiers: Iterable[Identifier] | None = None
) -> list[Decision]:
    """Find a column within whose values a finding or the target is constant, and on which the
    verdict turns: with those values as subjects, chance could explain the finding.

    Several targets may share the `identifiers` of their table.
    """
    source, rows, y = question.candidates, question.rows, question.y
    is_declared = rows.subjects is not None or rows.events is not None or question.serial != "auto"
    if is_declared or not len(findings) or rows.n * _JUDGED > _MOST_CELLS:
        return []
    leading, labels = None, y.values[0] if rows.classes is None else rows.classes
    for name, subjects, firsts in find_identifiers(source) if identifiers is None else identifiers:
        if (labels == labels[firsts]).all() and len(np.unique(labels)) > subjects.max():
            continue  # It is the target itself, as found among annotations.
        leading = leading or source.read(findings[:_JUDGED]).split()
        suspects = {
            source.names[findings[place]]: x
            for place, x in leading.items()
            if source.names[findings[place]] != name
            and (_is_constant(y, firsts) or _is_constant(x, firsts))
        }
        if suspects:
            test = SubjectTest(subjects, rows.held_fixed)
            target, bar = (
                test.prepare(features_of(y), y),
                np.log(LEVEL * len(findings) / len(source.names)),
            )
            ready = {name: test.prepare(features_of(x), x) for name, x in suspects.items()}
            lost = [name for name, x in ready.items() if test.log_pvalues(x, target) > bar]
            if lost:
                return [LikelySubjects(name, tuple(lost))]
    return []


def find_identifiers(table: Source) -> Iterator[Identifier]:
    """Labels or whole numbers qualify if they have many values, each on a few rows."""
    for source in filter(None, [table.annotations, table]):
        searched = np.arange(min(len(source.names), _SEARCHED, _MOST_CELLS // source.n_rows))
        for places, variables in source.read(searched).parts:
            if variables.kind is Kind.VECTOR:
                continue
            first = variables.values[:, :_SEARCHED]
            for at in np.flatnonzero((first == np.rint(first)).all(axis=1)):
                _, firsts, codes, sizes = np.unique(variables.values[at], True, True, True)
                is_even = np.median(sizes) >= 2 and sizes.max() <= _LARGEST_SHARE * len(codes)
                if is_even and len(sizes) >= _LEAST_SUBJECTS:
                    yield source.names[places[at]], codes, firsts[codes]


def _is_constant(variable: Variables, firsts: IntArray) -> bool:
    """A glance at the last rows rules out most variables."""
    values, tried = variable.values[0], (np.s_[-_SEARCHED:], np.s_[:])
    return not any((np.abs(values[at] / 2 - values[firsts[at]] / 2) > 0).any() for at in tried)
