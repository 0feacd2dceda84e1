"""Partial distance correlation (Szekely and Rizzo, 2014)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from covaria.basics import BoolArray, FloatArray, InputError, lazy
from covaria.data.variables import Kind, Variables, join
from covaria.measures.distance.correlation import BiasCorrectedDistanceCorrelation, signed_root
from covaria.measures.distance.forms import Form
from covaria.measures.protocol import Measure, Pairs
from covaria.messages import Option

_EXPLAINED = 1e-12
"""With this little of its square left by z, a variable is z up to rounding."""


def partial_square(xy: FloatArray, xz: FloatArray, yz: FloatArray) -> FloatArray:
    """From the three bias-corrected squared correlations; 0 where z explains x or y fully."""
    x_left, y_left = 1 - xz * xz, 1 - yz * yz
    left = np.where(np.minimum(x_left, y_left) > _EXPLAINED, x_left * y_left, np.inf)
    return np.clip((xy - xz * yz) / np.sqrt(left), -1.0, 1.0) + 0.0


@dataclass(frozen=True)
class PartialDistanceCorrelation(Measure[tuple[Form, FloatArray]]):
    """As a signed root. A variable is prepared with its squared correlation with z."""

    base: BiasCorrectedDistanceCorrelation
    z: Variables
    """One variable; or one for each pair, where the pairs have rows of their own."""

    name = "partial_dcor"
    title = "partial distance correlation"
    takes_vectors = True
    takes_categories = True
    least_rows = 4

    @classmethod
    def of(cls, base: Any, covariates: Sequence[Variables]) -> Self:
        if not covariates:
            raise InputError(Option("measure", cls.name), " needs ", Option("given", ...))
        return cls(base, join(covariates))

    @lazy
    def _prepared_z(self) -> Form:
        return self.base.prepare(self.z)

    def prepare(self, variables: Variables) -> tuple[Form, FloatArray]:
        form, k = self.base.prepare(variables), len(variables)
        pairs = Pairs(k) if len(self.z) == k else Pairs(k, 1)
        return form, self.base.squared(form, self._prepared_z, pairs).ravel()

    def score(
        self, xs: tuple[Form, FloatArray], ys: tuple[Form, FloatArray], pairs: Pairs
    ) -> FloatArray:
        xy = self.base.squared(xs[0], ys[0], pairs)
        return signed_root(partial_square(xy, xs[1][pairs.left], ys[1][pairs.right]))

    def on_rows(self, rows: BoolArray) -> Self:
        return replace(self, z=self.z.cut(np.zeros(len(rows), np.int64), rows))

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 2 * self.base.seconds_per_pair(n, kinds | {self.z.kind})
