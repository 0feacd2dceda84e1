"""What the results of all table tasks share."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.display import Table
from covaria.tasks.results import Result, skip_remarks


@dataclass(frozen=True, eq=False, repr=False)
class TableResult(Result):
    skipped: dict[Hashable, str]
    measure: str
    estimator: str
    method: str | None
    """How the p-values were found."""
    notes: list[str]
    layer: str | None = field(default=None, kw_only=True)
    """That of AnnData which was scored, and which the plots therefore show."""
    given: tuple[Hashable, ...] = field(default=(), kw_only=True)
    """The names of the covariates; and below, of the strata and of a censored target's events."""
    strata: tuple[Hashable, ...] = field(default=(), kw_only=True)
    event: tuple[Hashable, ...] = field(default=(), kw_only=True)
    directions: NDArray[np.int8] | None = field(default=None, kw_only=True)
    """Beside each score: +1 if the relation mainly rises, -1 if it mainly falls, and else 0."""
    pulled_in: Mapping[Hashable, int] = field(default_factory=dict, kw_only=True)
    """How many cells of a column were gross outliers."""

    def remarks(self) -> list[str]:
        return self.notes + skip_remarks(self.skipped)

    def details(self) -> dict[str, Any]:
        return {"measure": self.measure, "method": self.method}


def pvalue_columns(result: Any, index: Any) -> Table:
    if result.pvalues is None:
        return {}
    return {"pvalue": result.pvalues[index], "qvalue": result.qvalues[index]}


def direction_column(result: TableResult, index: Any) -> Table:
    return {} if result.directions is None else {"direction": result.directions[index]}
