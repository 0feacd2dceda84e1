"""Partial distance correlation (Szekely and Rizzo, 2014)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray
from covaria.data.variables import Kind, Variables
from covaria.measures.distance.correlation import BiasCorrectedDistanceCorrelation, signed_root
from covaria.measures.distance.forms import Form
from covaria.measures.protocol import Measure, Pairs

_EXPLAINED = 1e-12
"""With this little of its square left by z, a variable is z up to rounding."""


def partial_square(xy: FloatArray, xz: FloatArray, yz: FloatArray) -> FloatArray:
    """From the three bias-corrected squared correlations; 0 where z explains x or y fully."""
    x_left, y_left = 1 - xz * xz, 1 - yz * yz
    left = np.where(np.minimum(x_left, y_left) > _EXPLAINED, x_left * y_left, np.inf)
    return np.clip((xy - xz * yz) / np.sqrt(left), -1.0, 1.0) + 0.0


@dataclass(frozen=True)
class _Target:
    y: Form
    z: Form
    yz: FloatArray


@dataclass(frozen=True)
class PartialDistanceCorrelation(Measure[Any]):
    """x against a `Kind.CONDITIONED` target, as a signed root. `conditioning` makes both."""

    base: BiasCorrectedDistanceCorrelation
    y_kind: Kind
    y_width: int
    z_kind: Kind

    name = "partial_dcor"
    title = "partial distance correlation"
    symmetric = False
    takes_vectors = True
    takes_categories = True
    least_rows = 4

    def prepare(self, variables: Variables) -> Form | _Target:
        if variables.kind is not Kind.CONDITIONED:
            return self.base.prepare(variables)
        parts = np.split(variables.values, [self.y_width], axis=2)
        y, z = (
            self.base.prepare(Variables(kind, part if kind is Kind.VECTOR else part[..., 0]))
            for kind, part in zip((self.y_kind, self.z_kind), parts, strict=True)
        )
        return _Target(y, z, self.base.squared(y, z, Pairs(len(variables))))

    def score(self, xs: Form, ys: _Target, pairs: Pairs) -> FloatArray:
        xy, xz = self.base.squared(xs, ys.y, pairs), self.base.squared(xs, ys.z, pairs)
        return signed_root(partial_square(xy, xz, ys.yz[pairs.right]))

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 2 * self.base.seconds_per_pair(n, kinds | {self.y_kind, self.z_kind})


def conditioning(
    base: BiasCorrectedDistanceCorrelation, y: Variables, z: Variables
) -> tuple[PartialDistanceCorrelation, Variables]:
    """The measure and the target that rank columns by their dependence on y, given z."""
    y_values, z_values = (one.values.reshape(1, one.n, -1) for one in (y, z))
    measure = PartialDistanceCorrelation(base, y.kind, y_values.shape[2], z.kind)
    return measure, Variables(Kind.CONDITIONED, np.concatenate([y_values, z_values], axis=2))
