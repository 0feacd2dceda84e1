"""The two estimators of distance correlation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.checks import check_positive
from covaria.data.classes import ClassFlags
from covaria.data.variables import Kind, Variables
from covaria.inference.tail import quadratic_log_pvalues
from covaria.kernels.centring import correlate
from covaria.measures.distance.blas import blas_seconds, tree_seconds
from covaria.measures.distance.categories import Categories
from covaria.measures.distance.flags import Flags
from covaria.measures.distance.forms import Form, Summable
from covaria.measures.distance.points import Points
from covaria.measures.distance.routes import centred_products
from covaria.measures.distance.scalars import Scalars
from covaria.measures.distance.steps import Steps
from covaria.measures.protocol import Measure, Pairs

EXACT_ROWS = 5000
"""With more rows, the default estimates the score of a vector."""


def signed_root(squares: FloatArray) -> FloatArray:
    return np.copysign(np.sqrt(np.abs(squares)), squares)


@dataclass(frozen=True)
class DistanceCorrelation(Measure[Form]):
    """The classic estimator (Szekely, Rizzo and Bakirov, 2007), from 0 to 1.

    Screening by it is DC-SIS (Li, Zhong and Zhu, 2012).
    """

    exponent: float = 1.0
    """The power of the distances, above 0 and at most 2. Only below 2 is all dependence seen."""

    name = "dcor"
    title = "distance correlation"
    cost = "n log n; vectors n^2"
    takes_vectors = True
    takes_categories = True
    noticeable = 6.0
    bias_corrected: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_positive("exponent", self.exponent, 2)

    @property
    def diagonal(self) -> float:
        """The weight of the diagonal in every sum: bias correction (U-centring) leaves it out."""
        return 0.0 if self.bias_corrected else 1.0

    @property
    def sorts_on_host(self) -> bool:
        """Whether numbers become `Scalars` or `Steps`, which have bounds and can leave out rows."""
        return self.exponent == 1

    def prepare(self, variables: Variables) -> Form:
        if variables.kind is Kind.CATEGORY:
            return Categories(variables, self.diagonal)
        if isinstance(variables, ClassFlags) and self.exponent == 1:
            return Flags(variables, self.diagonal)
        if variables.kind is Kind.NUMBER and self.exponent == 1:
            return Steps.find(variables, self.diagonal) or Scalars(variables, self.diagonal)
        return Points.of(variables.values, self.exponent, self.diagonal)

    def permute(self, variable: Variables, prepared: Form, permutations: IntArray) -> Form:
        return prepared.permuted(permutations)

    def order_of(self, prepared: Form) -> RowArray | None:
        if isinstance(prepared, Scalars):
            return prepared.places
        return prepared.order if isinstance(prepared, Steps) else None

    def products(self, xs: Form, ys: Form, pairs: Pairs) -> FloatArray:
        """(2, pairs): sum AB, and sum AA times sum BB. It is the step that differs by device."""
        return centred_products(xs, ys, pairs)

    def score(self, xs: Form, ys: Form, pairs: Pairs, squared: bool = False) -> FloatArray:
        scores = np.empty(pairs.shape)
        correlate(self.products(xs, ys, pairs), self.diagonal - 1, not squared, scores.ravel())
        return scores

    def squared(self, xs: Form, ys: Form, pairs: Pairs) -> FloatArray:
        return self.score(xs, ys, pairs, squared=True)

    def covariance(self, xs: Form, ys: Form, pairs: Pairs, squared: bool) -> FloatArray:
        """In the units of the data. The root is taken first, as the square may overflow."""
        n = float(xs.n)
        product, variances = self.products(xs, ys, pairs).reshape(2, *pairs.shape)
        scaled = np.where(
            variances > 0, 4 * product / (n * (n - 3 if self.bias_corrected else n)), 0.0
        )
        if not self.bias_corrected:
            scaled = np.maximum(scaled, 0.0)
        power = xs.power[pairs.left] + ys.power[pairs.right]
        if not squared:
            scaled, power = signed_root(scaled), power / 2
        whole = np.floor(power)
        with np.errstate(over="ignore"):
            return np.ldexp(scaled * np.exp2(power - whole), whole.astype(np.int32))

    def log_pvalues(self, xs: Form, ys: Form, pairs: Pairs, scores: FloatArray) -> FloatArray:
        if not (isinstance(xs, Summable) and isinstance(ys, Summable)):
            return super().log_pvalues(xs, ys, pairs, scores)
        norms = np.sqrt(xs.variance[pairs.left] * ys.variance[pairs.right])
        invariants = xs.invariants.at(pairs.left), ys.invariants.at(pairs.right)
        return quadratic_log_pvalues(
            scores * np.abs(scores) * norms, *invariants, xs.rows[pairs.left]
        )

    def takes_sparse(self, partner: Kind) -> bool:
        return self.exponent == 1 and partner is not Kind.VECTOR

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        if self.exponent != 1 or Kind.VECTOR in kinds:
            return 5e-5 + n * n * (1.5e-9 if self.exponent == 1 else 2e-8)
        return 2e-8 + min(tree_seconds(n), blas_seconds(n, 256, 256))


@dataclass(frozen=True)
class BiasCorrectedDistanceCorrelation(DistanceCorrelation):
    """The U-centred estimator (Szekely and Rizzo, 2014), as a signed root.

    Its square averages 0 under independence, at any n, and so can be negative.
    """

    name = "dcor_bc"
    title = "bias-corrected distance correlation"
    least_rows = 4
    noticeable = 3.0
    bias_corrected = True


@dataclass(frozen=True)
class DefaultMeasure(BiasCorrectedDistanceCorrelation):
    """What a task uses if no measure is named. Its test also weighs other shapes than trends."""

    weighs_shapes = True
