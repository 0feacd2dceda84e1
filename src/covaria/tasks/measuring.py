"""What the `measure` of a test or a table task stands for."""

from dataclasses import dataclass
from typing import Any

from covaria.measures.catalogue import CATALOGUE, MeasureLike, resolve
from covaria.measures.distance import DefaultMeasure
from covaria.measures.protocol import Measure
from covaria.text import keyword


@dataclass(frozen=True)
class ChosenMeasure:
    measure: Measure[Any]
    is_default: bool = False
    """Whether none was named."""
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
