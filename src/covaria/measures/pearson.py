"""Pearson's correlation."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray
from covaria.data.variables import Kind, Variables
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.scaling import unit_rows


@dataclass(frozen=True)
class Pearson(Measure[FloatArray]):
    """Linear correlation, from -1 to 1. Screening by it is SIS (Fan and Lv, 2008)."""

    name = "pearson"
    title = "Pearson correlation"
    cost = "n"
    signed = True

    def prepare(self, variables: Variables) -> FloatArray:
        return unit_rows(variables.values)

    def score(self, xs: FloatArray, ys: FloatArray, pairs: Pairs) -> FloatArray:
        return np.clip(pairs.inner_products(xs, ys), -1.0, 1.0)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 5e-9 + 1e-10 * n
