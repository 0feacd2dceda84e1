"""Reyhani and Lendasse's measure, 1 - noise variance / variance, and its kernel form."""

from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy, slices
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_imap, parallel_map
from covaria.measures.protocol import Measure, Pairs
from covaria.measures.shared import regression as scales
from covaria.noise.design import Design
from covaria.noise.methods import Estimator
from covaria.noise.neighbours import within_levels
from covaria.noise.smoothing import MullerWeights, Tile

_KEPT_WEIGHTS = 1 << 23
"""Shared by the variables of a batch, so that a permutation test weighs each pair once."""
_OUTPUT_CELLS = 1 << 18


class PreparedVariable:
    """One variable, made ready as an input or as an output once its role is known."""

    def __init__(self, measure: "_Predictability", variable: Variables, kept_weights: int) -> None:
        self.measure, self.variable, self.kept_weights = measure, variable, kept_weights
        self.kind = variable.kind

    @lazy
    def design(self) -> Design:
        if self.kind is Kind.CATEGORY:
            return Design(self.variable.values.T)
        return scales.design_of([self.variable])

    @lazy
    def weights(self) -> MullerWeights:
        bandwidth, debias = self.measure.bandwidth, bool(self.measure.debias)
        return MullerWeights(self.design, bandwidth, debias, self.kept_weights)

    @lazy
    def columns(self) -> FloatArray:
        return self.measure.output_columns(self.variable)

    def outputs(self) -> FloatArray:
        return self.columns

    @lazy
    def dissimilarity(self) -> float:
        """This is a vector's mean of 1 - exp(-|y - y'|^2) over all pairs of rows."""
        points, n = self.columns, self.variable.n
        pieces = slices(n, _OUTPUT_CELLS // n)
        sums = parallel_map(
            lambda rows: _dissimilarities(points[rows], points).sum(), pieces, "Scaling"
        )
        return float(np.sum(sums)) / (n * (n - 1))


class PermutedVariable(PreparedVariable):
    """A permuted variable. As an output, it borrows all that the original has prepared."""

    def __init__(self, original: PreparedVariable, permutations: IntArray) -> None:
        self.measure, self.kind, self.kept_weights = original.measure, original.kind, 0
        self.original, self.permutations = original, permutations

    @lazy
    def variable(self) -> Variables:
        return self.original.variable.permuted(self.permutations[None])

    def outputs(self) -> FloatArray:
        columns = self.original.outputs()
        moved = np.empty_like(columns)
        moved[self.permutations] = columns
        return moved

    @lazy
    def dissimilarity(self) -> float:
        return self.original.dissimilarity


@dataclass(frozen=True, kw_only=True)
class _Predictability(Measure[list[PreparedVariable]]):
    cost = "n log n; n^2 beyond 3 inputs"
    symmetric = False
    takes_vectors = True
    takes_categories = True
    least_rows = 4

    bandwidth: float | None = None
    debias: bool | None = None

    def __post_init__(self) -> None:
        self.estimator()

    def estimator(self) -> Estimator:
        return Estimator("muller", bandwidth=self.bandwidth, debias=self.debias)

    def output_columns(self, variable: Variables) -> FloatArray:
        return scales.output_columns(variable)

    def prepare(self, variables: Variables) -> list[PreparedVariable]:
        share = _KEPT_WEIGHTS // max(1, len(variables))
        singles = (variables.select(slice(k, k + 1)) for k in range(len(variables)))
        return [PreparedVariable(self, single, share) for single in singles]

    def permute(
        self, variable: Variables, prepared: list[PreparedVariable], permutations: IntArray
    ) -> list[PreparedVariable]:
        return [PermutedVariable(prepared[0], move) for move in permutations]

    def score(
        self, xs: list[PreparedVariable], ys: list[PreparedVariable], pairs: Pairs
    ) -> FloatArray:
        def score_input(k: int) -> FloatArray:
            return self.unexplained(xs[k], ys if pairs.is_grid else ys[k : k + 1])

        shares = np.array(parallel_map(score_input, range(len(xs))), np.float64)
        return 1 - np.maximum(shares, 0.0).reshape(pairs.shape)

    def unexplained(self, x: PreparedVariable, ys: list[PreparedVariable]) -> FloatArray:
        """The share of each y's variance that is noise. Many outputs go through x at once."""

        def estimate(piece: slice) -> FloatArray:
            blocks = [y.outputs() for y in ys[piece]]
            starts = np.cumsum([0] + [block.shape[1] for block in blocks[:-1]])
            return np.add.reduceat(self._noise(x, np.hstack(blocks)), starts)

        pieces = slices(len(ys), _OUTPUT_CELLS // ys[0].outputs().size)
        return np.concatenate(list(parallel_imap(estimate, pieces)))

    def _noise(self, x: PreparedVariable, columns: FloatArray) -> FloatArray:
        if x.kind is Kind.CATEGORY:
            return within_levels(x.design, x.design.gather(columns))
        estimator = self.estimator()
        if estimator.name == "muller":
            return x.weights.half_squares(x.design.gather(columns))
        return estimator.estimate(x.design, columns)


@dataclass(frozen=True, kw_only=True)
class Predictability(_Predictability):
    """The share of y's variance that a function of x explains: the squared correlation ratio.

    It is at most 1, and scatters around 0 when the mean of y does not depend on x. So it misses
    dependence in the spread, which `KernelPredictability` finds. Several outputs give their mean.

    Parameters
    ----------
    method, bandwidth, debias
        As in `covaria.residual_variance`.

    References
    ----------
    Reyhani and Lendasse, An empirical dependence measures based on residual variance estimation.
    """

    name = "predictability"
    title = "predictability"

    method: str = "muller"

    def __post_init__(self) -> None:
        if self.estimator().name == "muller" and self.debias is None:
            object.__setattr__(self, "debias", True)

    def estimator(self) -> Estimator:
        return Estimator(self.method, bandwidth=self.bandwidth, debias=self.debias)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 2e-5 + 1.5e-8 * n ** (4 / 3) + 1e-10 * n * n * (Kind.VECTOR in kinds)


@dataclass(frozen=True, kw_only=True)
class KernelPredictability(_Predictability):
    """Predictability with (y - y')^2 / 2 replaced by 1 - exp(-|y - y'|^2), on standardised y.

    Its population value is 0 only under independence, for a vector y too, and 1 for a function.
    A vector y takes O(n^2) time.

    Parameters
    ----------
    bandwidth, debias
        As in `covaria.residual_variance`, but the bias stays by default: it is 0 under
        independence, and removing it would cost a test some power.
    """

    name = "kernel_predictability"
    title = "kernel predictability"

    def output_columns(self, variable: Variables) -> FloatArray:
        if variable.kind is Kind.CATEGORY:  # any two levels are equally unlike
            return scales.output_columns(variable)
        points = scales.standardised(variable.coordinates())
        if variable.kind is Kind.VECTOR:
            return points
        features = scales.gaussian_features(points[:, 0])
        return scales.with_unit_variance(features - features.mean(axis=0))

    def unexplained(self, x: PreparedVariable, ys: list[PreparedVariable]) -> FloatArray:
        if ys[0].kind is not Kind.VECTOR:
            return super().unexplained(x, ys)
        weights = x.weights if x.kind is not Kind.CATEGORY else _level_weights(x)
        return np.array(parallel_map(lambda y: _near(weights, y.outputs()) / y.dissimilarity, ys))

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 3e-5 + 1e-7 * n ** (4 / 3) + 5e-9 * n * n * (Kind.VECTOR in kinds)


def _level_weights(x: PreparedVariable) -> MullerWeights:
    return MullerWeights(scales.design_of([x.variable]), 0.0, False, x.kept_weights)


def _dissimilarities(left: FloatArray, right: FloatArray) -> FloatArray:
    from scipy.spatial.distance import cdist

    return 1 - np.exp(-cdist(left, right, "sqeuclidean"))


def _near(weights: MullerWeights, y: FloatArray) -> float:
    """The weighted mean dissimilarity of a vector y, which must be summed row by row."""
    design = weights.design
    ordered, counts = y[design.order], design.counts

    def rows_of(sites: IntArray) -> tuple[FloatArray, IntArray]:
        """The y of these sites' rows, and each row's place among the sites."""
        sizes = counts[sites].astype(np.int64)
        places = np.repeat(np.arange(len(sites)), sizes)
        shifts = design.starts[sites] - (sizes.cumsum() - sizes)
        return ordered[np.arange(len(places)) + shifts[places]], places

    def add_up(tile: Tile) -> FloatArray:
        (near, own_places), (far, far_places) = rows_of(tile.sites), rows_of(tile.partners)
        own, theirs = counts[tile.sites], counts[tile.partners]
        per_pair = tile.weights / np.outer(own, theirs)
        selves = np.arange(len(own)), tile.partners.searchsorted(tile.sites)
        per_pair[:, *selves] = tile.own / np.maximum(own * (own - 1), 1)

        def add_rows(rows: slice) -> FloatArray:
            row_weights = per_pair[:, own_places[rows]].take(far_places, axis=2)
            return np.einsum("hij,ij->h", row_weights, _dissimilarities(near[rows], far))

        return np.sum(parallel_map(add_rows, slices(len(near), _OUTPUT_CELLS // len(far))), axis=0)

    return float(weights.average(add_up))
