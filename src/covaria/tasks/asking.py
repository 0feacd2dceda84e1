"""The opening that every test and table task shares: from its arguments to a prepared question."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from covaria.basics import InputError
from covaria.data.sources import WithRanks
from covaria.tasks.measuring import ChosenMeasure
from covaria.tasks.opening import ABSENT, open_pair, open_table
from covaria.tasks.options import DataOptions, TestOptions
from covaria.tasks.placement import place
from covaria.tasks.preparing import prepared
from covaria.tasks.question import Question
from covaria.tasks.scoring import rows_needed
from covaria.tasks.significance.testing import Testing


@dataclass(frozen=True)
class Asked:
    question: Question
    chosen: ChosenMeasure
    options: TestOptions
    n_rows: int
    """How many rows there were, before those without a target were left out."""

    def testing(self, question: Question | None = None, has_target: bool = True) -> Testing:
        """Choose the null of the question, or of a narrower one."""
        return Testing(question or self.question, self.chosen, self.options, has_target)


@contextmanager
def asking(arguments: Mapping[str, Any]) -> Iterator[Asked]:
    """Run a task, given its `locals()`, on the threads, cluster or GPU that they name.

    A table is `X`, with a target `y` or a second table `Y`. A pair is `x` and `y`.
    """
    chosen, data = ChosenMeasure.of(arguments["measure"]), DataOptions.of(arguments)
    options = TestOptions.of(arguments)
    inputs = [arguments.get(name) for name in ("X", "Y", "x", "y")]
    where = (arguments.get(name) for name in ("n_jobs", "progress", "device", "client"))
    measure, running = place(chosen.measure, inputs, *where)
    with running:
        if "X" in arguments:
            question = open_table(inputs[0], arguments.get("y", ABSENT), data, Y=inputs[1])
        else:
            question = open_pair(inputs[2], inputs[3], options=data)
        n_rows = question.rows.n
        question = question.with_target() if "X" in arguments and "y" in arguments else question
        known = question.rows.n
        if known < n_rows and known < rows_needed(arguments.get("min_rows", 0), n_rows, measure):
            raise InputError(f"the target has too few rows: {known}")
        with prepared(question, data, is_named=not chosen.is_default) as question:
            question = question.viewed(WithRanks) if measure.uses_ranks else question
            yield Asked(question, replace(chosen, measure=measure), options, n_rows)
