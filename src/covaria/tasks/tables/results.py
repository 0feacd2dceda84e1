"""What the results of all table tasks share."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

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
    given: tuple[Hashable, ...] = field(default=(), kw_only=True)
    """The names of the covariates."""

    def remarks(self) -> list[str]:
        return self.notes + skip_remarks(self.skipped)

    def details(self) -> dict[str, Any]:
        return {"measure": self.measure, "method": self.method}


def pvalue_columns(result: Any, index: Any) -> Table:
    if result.pvalues is None:
        return {}
    return {"pvalue": result.pvalues[index], "qvalue": result.qvalues[index]}
