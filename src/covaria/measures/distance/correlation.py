"""The two estimators of distance correlation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covaria.basics import FloatArray
from covaria.data.variables import Variables
from covaria.measures.distance.centring import centred_product
from covaria.measures.distance.scalars import Scalars, cross_scalars
from covaria.measures.protocol import Measure, Pairs


def signed_root(squares: FloatArray) -> FloatArray:
    return np.copysign(np.sqrt(np.abs(squares)), squares)


@dataclass(frozen=True)
class DistanceCorrelation(Measure[Scalars]):
    """The classic estimator (Szekely, Rizzo and Bakirov, 2007), from 0 to 1.

    Screening by it is DC-SIS (Li, Zhong and Zhu, 2012).
    """

    name = "dcor"
    title = "distance correlation"
    diagonal: ClassVar[float] = 1.0

    def prepare(self, variables: Variables) -> Scalars:
        return Scalars(variables, self.diagonal)

    def score(self, xs: Scalars, ys: Scalars, pairs: Pairs) -> FloatArray:
        return signed_root(self.squared(xs, ys, pairs))

    def squared(self, xs: Scalars, ys: Scalars, pairs: Pairs) -> FloatArray:
        product = self._product(xs, ys, pairs)
        norms = np.sqrt(xs.variance[pairs.left] * ys.variance[pairs.right])
        squares = np.divide(product, norms, out=np.zeros(pairs.shape), where=norms > 0)
        return np.clip(squares, self.diagonal - 1, 1.0, out=squares)

    def covariance(self, xs: Scalars, ys: Scalars, pairs: Pairs, squared: bool) -> FloatArray:
        """In the units of the data. The root is taken first, as the square may overflow."""
        n = float(xs.n)
        scaled = 4 * self._product(xs, ys, pairs) / (n * n if self.diagonal else n * (n - 3))
        scaled[(xs.variance[pairs.left] == 0) | (ys.variance[pairs.right] == 0)] = 0.0
        if self.diagonal:
            scaled = np.maximum(scaled, 0.0)
        power = xs.power[pairs.left] + ys.power[pairs.right]
        if not squared:
            scaled, power = signed_root(scaled), power / 2
        whole = np.floor(power)
        with np.errstate(over="ignore"):
            return np.ldexp(scaled * np.exp2(power - whole), whole.astype(np.int32))

    def _product(self, xs: Scalars, ys: Scalars, pairs: Pairs) -> FloatArray:
        products, row_products = cross_scalars(xs, ys, pairs).reshape(2, *pairs.shape)
        totals = xs.total[pairs.left] * ys.total[pairs.right]
        return centred_product(products, row_products, totals, xs.n, self.diagonal)


@dataclass(frozen=True)
class BiasCorrectedDistanceCorrelation(DistanceCorrelation):
    """The U-centred estimator (Szekely and Rizzo, 2014), as a signed root.

    Its square averages 0 under independence, at any n, and so can be negative.
    """

    name = "dcor_bc"
    title = "bias-corrected distance correlation"
    least_rows = 4
    diagonal = 0.0
