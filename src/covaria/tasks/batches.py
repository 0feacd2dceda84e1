"""Checked columns on their way to a measure or a null, and the scores that come back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import MISSING, BoolArray, FloatArray, IntArray, lazy
from covaria.data.usable import reasons_to_skip
from covaria.data.variables import Block, Kind, Variables
from covaria.measures.protocol import Measure


def refusal(measure: Measure[Any], kind: Kind) -> str:
    return f"is a {kind.value}, which {measure.name} cannot take; dcor and dcor_bc can"


@dataclass
class Batch:
    """Usable columns of one kind that are all complete, or all incomplete."""

    measure: Measure[Any]
    places: IntArray
    variables: Variables
    complete: bool

    @lazy
    def prepared(self) -> Any:
        return self.measure.prepare(self.variables)

    @lazy
    def present(self) -> BoolArray:
        return self.variables.present()


class CheckedBlock:
    """A block, sorted into batches that a measure can take and columns to skip."""

    def __init__(self, block: Block, measure: Measure[Any], min_rows: int) -> None:
        self.width = block.width
        self.skipped = dict(block.skipped)
        self.batches: list[Batch] = []
        for places, variables in block.parts:
            flags = variables.validity_flags()
            reasons = reasons_to_skip(variables, flags, min_rows)
            if not measure.takes(variables.kind):
                reasons = (
                    dict.fromkeys(range(len(places)), refusal(measure, variables.kind)) | reasons
                )
            self.skipped |= {int(places[index]): reason for index, reason in reasons.items()}
            usable = np.ones(len(places), np.bool_)
            usable[list(reasons)] = False
            for complete in (True, False):
                chosen = usable & ((flags & MISSING == 0) == complete)
                if chosen.any():
                    subset = variables if chosen.all() else variables.select(chosen)
                    self.batches.append(Batch(measure, places[chosen], subset, complete))

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(batch.variables.kind for batch in self.batches)


@dataclass(frozen=True)
class Scores:
    """Arrays with a row for each left column and a column for each right one."""

    values: FloatArray
    """NaN where there is no score."""
    n: IntArray
    log_pvalues: FloatArray | None
    """Analytic ones; NaN where there is none."""
