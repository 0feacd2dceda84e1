"""What the results of all table tasks share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import BoolArray, FloatArray
from covaria.display import Table
from covaria.tasks.results import LEVEL, Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TableResult(Result):
    """Each array has the shape of the scores. Those of the test are None without p-values."""

    measure: str
    estimator: str
    n: NDArray[Any]
    """The rows that each score used."""
    directions: NDArray[np.int8] | None = None
    """+1 if the relation mainly rises, -1 if it mainly falls, and else 0."""
    method: str | None = None
    """How the p-values were found."""
    pvalues: FloatArray | None = None
    log10_pvalues: FloatArray | None = None
    qvalues: FloatArray | None = None
    doubtful: BoolArray | None = None
    """Whether a finding holds only if the rows are independent, which the data cannot settle."""
    other_pvalues: FloatArray | None = None
    """The p-value under the other reading of the rows' order; NaN where there is only one."""
    layer: str | None = None
    """The layer of AnnData that was scored, and that the plots therefore show."""

    def details(self) -> dict[str, Any]:
        return {"measure": self.measure, "method": self.method}

    def findings(self, level: float = LEVEL) -> BoolArray | None:
        """Mark the entries that are significant and not doubtful; None if nothing was tested."""
        if self.qvalues is None:
            return None
        return (self.qvalues <= level) & (True if self.doubtful is None else ~self.doubtful)

    def figures(self, index: Any) -> Table:
        """Return the table's columns after the score, for these entries of the arrays."""
        is_doubted = self.doubtful is not None and self.doubtful.any()
        arrays = {
            "direction": self.directions,
            "doubtful": self.doubtful if is_doubted else None,
            "pvalue": self.pvalues,
            "qvalue": self.qvalues,
            "other_pvalue": self.other_pvalues if is_doubted else None,
            "n": self.n,
        }
        return {name: array[index] for name, array in arrays.items() if array is not None}
