"""The flags of a category's classes, as a batch of targets that share one column of codes."""

from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray, lazy
from covaria.data.variables import Kind, Variables


class ClassFlags(Variables):
    """Flag c is 1 in the rows whose code is c. A code outside the `count` gives no flag.

    No row has two flags, so one pass over a column's rows can serve them all. Code that does not
    know this reads `values`, which are only then spelt out.
    """

    def __init__(self, codes: IntArray | RowArray, count: int) -> None:
        self.kind, self.count = Kind.NUMBER, count
        self.codes: RowArray = np.minimum(codes.astype(np.uint32), np.uint32(count))
        self.sizes: IntArray = np.bincount(self.codes, minlength=count + 1)[:count]

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassFlags, (self.codes, self.count)

    def __len__(self) -> int:
        return self.count

    @property
    def n(self) -> int:
        return len(self.codes)

    @lazy
    def marks(self) -> BoolArray:
        return np.asarray(self.codes == np.arange(self.count, dtype=np.uint32)[:, None])

    @lazy
    def values(self) -> FloatArray:
        return self.select(slice(None)).values

    def select(self, which: Any) -> Variables:
        return Variables(self.kind, self.marks[which].astype(np.float64))

    def validity_flags(self) -> IntArray:
        """Every class has some of the rows, and none has all."""
        return np.zeros(self.count, np.int64)

    @lazy
    def log_factorials(self) -> FloatArray:
        from scipy.special import gammaln

        return np.asarray(gammaln(np.arange(1.0, self.n + 2)))
