"""Sure independent ranking and screening (Zhu, Li, Li and Zhu, 2011)."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, lazy
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.inference.moments import Invariants
from covaria.inference.tail import quadratic_log_pvalues
from covaria.kernels.cpu.ranks import squared_running_sums
from covaria.measures.distance.scalars import Scalars
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.shared.quadratic import line_invariants
from covaria.measures.shared.ranks import Ranks


@dataclass(frozen=True)
class _Roles:
    """A predictor needs scaling only, and a response sorting only."""

    variables: Variables

    @lazy
    def scaled(self) -> FloatArray:
        return unit_rows(self.variables.values)

    @lazy
    def ranks(self) -> Ranks:
        return Ranks.of(self.variables)

    @lazy
    def as_predictor(self) -> Invariants:
        return line_invariants(self.scaled)

    @lazy
    def as_response(self) -> Scalars:
        """The score is x' M x, and M centred is -1/2 times the distances between y's ranks."""
        return Scalars(Variables(Kind.NUMBER, self.ranks.at_most.astype(np.float64)), 1.0)


@dataclass(frozen=True)
class SIRS(Measure[_Roles]):
    """The mean square, over each y_j, of the covariance of standardised x with 1(y < y_j).

    It sees any way in which the mean of x changes with y, and so misses y = x ** 2.
    """

    name = "sirs"
    title = "SIRS"
    symmetric = False

    def prepare(self, variables: Variables) -> _Roles:
        return _Roles(variables)

    def score(self, xs: _Roles, ys: _Roles, pairs: Pairs) -> FloatArray:
        sums, y = np.empty(pairs.shape), ys.ranks
        squared_running_sums(xs.scaled, y.order, y.below, *pairs.indices(), sums.ravel())
        return sums / y.n**2

    def log_pvalues(self, xs: _Roles, ys: _Roles, pairs: Pairs, scores: FloatArray) -> FloatArray:
        y = ys.as_response
        products = scores * (y.n**2 / np.exp2(y.power))[pairs.right]
        invariants = xs.as_predictor.at(pairs.left), y.invariants.at(pairs.right)
        return quadratic_log_pvalues(products, *invariants, y.n)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 2e-8 + 2e-9 * n
