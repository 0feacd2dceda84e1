"""What the `measure` of a test or a table task stands for."""

from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

from covaria.data.outliers import pulled_in_notes
from covaria.measures.catalogue import CATALOGUE, MeasureLike, resolve
from covaria.measures.distance import DefaultMeasure
from covaria.measures.protocol import Measure
from covaria.messages import Option
from covaria.tasks.placement import place
from covaria.tasks.question import Question
from covaria.text import keyword


@dataclass(frozen=True)
class ChosenMeasure:
    measure: Measure[Any]
    is_default: bool = False
    """Whether none was named. A named measure is always the exact statistic."""
    is_partial: bool = False

    @classmethod
    def of(cls, measure: MeasureLike | None) -> "ChosenMeasure":
        is_partial = isinstance(measure, str) and keyword(measure) == "partial_dcor"
        if measure is None:
            return cls(DefaultMeasure(), is_default=True)
        if is_partial:
            return cls(CATALOGUE["dcor_bc"], is_partial=True)
        return cls(resolve(measure))

    @property
    def is_distance(self) -> bool:
        return self.measure.name in ("dcor", "dcor_bc")

    def applied(self, question: Question) -> Question:
        """The question's columns, as this measure should see them."""
        return question.guarded() if self.is_default else question.for_measure(self.measure)

    def placed(self, *where: Any) -> tuple["ChosenMeasure", AbstractContextManager[None]]:
        """See `place`."""
        measure, running = place(self.measure, *where)
        return replace(self, measure=measure), running


def guard_notes(pulled_in: Mapping[Hashable, int]) -> list[str]:
    return pulled_in_notes(pulled_in, Option("measure", "dcor_bc"))
