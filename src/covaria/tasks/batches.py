"""Checked columns on their way to a measure or a null, and the scores that come back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import MISSING, BoolArray, FloatArray, IntArray, RowArray, Value, lazy
from covaria.data.usable import reasons_to_skip
from covaria.data.variables import Block, Kind, Variables
from covaria.inference.features import Features, features_of
from covaria.measures.protocol import Measure


def refusal(measure: Measure[Any], kind: Kind) -> str:
    return f"is a {kind.value}, which {measure.name} cannot take; dcor and dcor_bc can"


@dataclass
class Batch:
    """Usable columns of one kind that are all complete, or else are taken to have gaps."""

    measure: Measure[Any]
    places: IntArray
    variables: Variables
    complete: bool
    is_target: bool = False
    skipped: dict[int, str] = field(default_factory=dict)
    """A null notes here, by place, the columns that it found to be of no use."""
    _derived: dict[str, Any] = field(default_factory=dict)

    def derived(self, name: str, make: Callable[[], Value]) -> Value:
        """What a null works out from these columns, once for all their partners."""
        if name not in self._derived:
            self._derived[name] = make()
        return self._derived[name]

    @lazy
    def prepared(self) -> Any:
        return self.measure.prepare(self.variables)

    @property
    def order(self) -> RowArray | None:
        """Each column's rows by rising value, if the measure has sorted them already."""
        return self.measure.order_of(self.prepared) if "prepared" in vars(self) else None

    @lazy
    def features(self) -> Features:
        """The features, with nothing fitted."""
        return features_of(self.variables, self.order)

    @lazy
    def is_in_order(self) -> bool:
        return bool((np.diff(self.places) > 0).all())

    @lazy
    def present(self) -> BoolArray:
        return self.variables.present()


class CheckedBlock:
    """A block, sorted into batches that a measure can take and columns to skip."""

    def __init__(
        self, block: Block, measure: Measure[Any], min_rows: int, gaps_are_cheap: bool = False
    ) -> None:
        """If `gaps_are_cheap`, a few complete columns go with the rest, which saves a batch."""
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
            whole = flags & MISSING == 0
            if gaps_are_cheap and 4 * np.count_nonzero(whole) < len(whole):
                whole[:] = False
            for complete in (True, False):
                chosen = usable & (whole == complete)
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
    """The analytic ones; NaN where there is none."""
    is_structured: BoolArray | None = None
    """Which pairs got the test of the rows' structure."""
    is_unsettled: BoolArray | None = None
    """Which pairs did not get it, though the data cannot tell whether they need it."""
    other: FloatArray | None = None
    """The log p-value under the reading of the rows that a pair did not get."""
    chance: FloatArray | None = None
    """See `Measure.chance_scores`."""
    directions: NDArray[np.int8] | None = None
    highest: IntArray | None = None
    """Against a target of classes: the code of that in which the column is highest, or -1."""

    def arrays(self) -> dict[str, Any]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def at(self, index: Any) -> "Scores":
        return replace(self, **{name: array[index] for name, array in self.arrays().items()})

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        names = parts[0].arrays()
        whole = {name: np.concatenate([getattr(one, name) for one in parts]) for name in names}
        return replace(parts[0], **whole)

    def cells(self, xs: Batch, ys: Batch) -> Any:
        """The index of these batches' pairs: a slice, which is quick, if they fill the block."""
        fills = self.n.shape == (len(xs.places), len(ys.places))
        return (
            np.s_[:, :]
            if fills and xs.is_in_order and ys.is_in_order
            else np.ix_(xs.places, ys.places)
        )

    def strength(self, measure: Measure[Any]) -> FloatArray:
        """Measure the dependence beyond what chance gives."""
        strength = measure.strength(self.values)
        return strength if self.chance is None else strength - self.chance

    def set_test(self, cells: Any, log_pvalues: FloatArray) -> None:
        """A null's own p-values."""
        assert self.log_pvalues is not None
        self.log_pvalues[cells] = log_pvalues


def ranking_key(strength: FloatArray, n: Any, most_rows: int) -> FloatArray:
    """Mark down a pair that has under half the rows, as chance gives about 1 / sqrt(rows)."""
    return strength * np.sqrt(np.minimum(2 * n / most_rows, 1.0))
