"""What belongs to the rows of a question, and so decides what "no dependence" means."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from covaria.basics import IntArray
from covaria.data.variables import Variables


@dataclass
class Rows:
    n: int
    covariates: Mapping[Hashable, Variables] | None = None
    """The columns to hold fixed."""
    strata: IntArray | None = None
    """A code for each row."""

    def take(self, rows: IntArray) -> "Rows":
        covariates = self.covariates and {k: z.take_rows(rows) for k, z in self.covariates.items()}
        return Rows(len(rows), covariates, None if self.strata is None else self.strata[rows])


def label_codes(labels: Variables) -> IntArray:
    """A code for each distinct label, or combination of labels. A row without one gets its own."""
    labelled, codes = labels.present()[0], np.empty(labels.n, np.int64)
    known = labels.values.reshape(labels.n, -1)[labelled]
    distinct, inverse = np.unique(known, axis=0, return_inverse=True)
    codes[labelled] = inverse.ravel()
    codes[~labelled] = len(distinct) + np.arange(labels.n - len(known))
    return codes
