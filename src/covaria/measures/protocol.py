"""What a measure of dependence must provide, so that every task can use it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import log2
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map

Prepared = TypeVar("Prepared")
One = TypeVar("One")


class Pairs:
    """Which pairs of two batches to score: each x with each y, the i-th with the i-th, or a list.

    For per-variable arrays, `a[pairs.left]` and `b[pairs.right]` broadcast to `pairs.shape`.
    """

    __slots__ = ("left", "right", "shape")

    def __init__(self, *shape: int) -> None:
        """`Pairs(kx, ky)` is a grid; `Pairs(k)` is aligned."""
        self.shape = shape
        self.left: Any = np.s_[:, None] if len(shape) == 2 else np.s_[:]
        self.right: Any = np.s_[None, :] if len(shape) == 2 else np.s_[:]

    @classmethod
    def listed(cls, left: IntArray, right: IntArray) -> Self:
        """Only distance correlation is asked for these."""
        pairs = cls(len(left))
        pairs.left, pairs.right = left, right
        return pairs

    @property
    def is_grid(self) -> bool:
        return len(self.shape) == 2

    @property
    def is_listed(self) -> bool:
        return isinstance(self.left, np.ndarray)

    def indices(self) -> tuple[IntArray, IntArray]:
        """The x and the y of each pair, flat, in the order of `shape`: for kernels."""
        if self.is_listed:
            return self.left, self.right
        if not self.is_grid:
            both = np.arange(self.shape[0])
            return both, both
        kx, ky = self.shape
        left, right = np.empty((2, kx, ky), np.int64)
        left[:], right[:] = np.arange(kx)[:, None], np.arange(ky)
        return left.ravel(), right.ravel()

    def inner_products(self, xs: FloatArray, ys: FloatArray) -> FloatArray:
        """The dot product of each pair of rows, by BLAS where there are enough to gain by it."""
        if self.is_grid and min(self.shape) > 1:
            return xs @ ys.T
        return np.einsum("...i,...i->...", xs[self.left], ys[self.right])


@dataclass(frozen=True)
class Measure(ABC, Generic[Prepared]):
    """An immutable measure of dependence, whose fields are its options.

    It works on batches, so that one pair, a screen, a matrix and a permutation test are all the
    same two calls. Tasks deal with bad input: the variables that a measure receives are complete,
    finite, not constant, of a kind that it takes and at least `least_rows` long.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    """The estimator, as results name it."""
    cost: ClassVar[str] = "n log n"
    symmetric: ClassVar[bool] = True
    """Otherwise the measure is directed, and tells how far x determines y."""
    signed: ClassVar[bool] = False
    """Negative scores show dependence too, so ranks and tests use the absolute value."""
    takes_vectors: ClassVar[bool] = False
    takes_categories: ClassVar[bool] = False
    uses_ranks: ClassVar[bool] = False
    """It sees only the order of values, so it takes an ordered category as a number."""
    least_rows: ClassVar[int] = 2
    noticeable: ClassVar[float] = 0.0
    """A pair whose rows * score^2 is smaller shows nothing, and so gets no direction."""
    constant_score: ClassVar[float] = 0.0
    """What a pair function returns when a variable is constant."""
    weighs_shapes: ClassVar[bool] = False
    """Whether tasks add the test of `tasks.shapes` to its own."""

    @abstractmethod
    def prepare(self, variables: Variables) -> Prepared:
        """All that can be done for a batch of variables before their partners are known."""

    @abstractmethod
    def score(self, xs: Prepared, ys: Prepared, pairs: Pairs) -> FloatArray:
        """The score of each pair, in an array of `pairs.shape`."""

    def log_pvalues(
        self, xs: Prepared, ys: Prepared, pairs: Pairs, scores: FloatArray
    ) -> FloatArray:
        """Natural logs of analytic p-values; NaN for a pair that has no sound one."""
        return np.full(pairs.shape, np.nan)

    def chance_scores(self, xs: Prepared, ys: Prepared, pairs: Pairs) -> FloatArray | None:
        """What independent variables would score, where that is enough to upset a ranking."""
        return None

    def permute(self, variable: Variables, prepared: Prepared, permutations: IntArray) -> Prepared:
        """`prepare(variable.permuted(permutations))`. Override it to reuse `prepared`."""
        return self.prepare(variable.permuted(permutations))

    def order_of(self, prepared: Prepared) -> RowArray | None:
        """The rows of each number by rising value, if `prepare` has found them."""
        return None

    def on_rows(self, rows: BoolArray) -> Self:
        """For aligned pairs that are each cut to their own rows. Most measures hold no rows."""
        return self

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        """A rough cost on one core. It sizes blocks, and tells whether permutations are cheap."""
        return 1e-9 * n * log2(n + 1)

    @property
    def has_chance_scores(self) -> bool:
        return type(self).chance_scores is not Measure.chance_scores

    def takes(self, kind: Kind) -> bool:
        if kind is Kind.NUMBER:
            return True
        return self.takes_categories if kind is Kind.CATEGORY else self.takes_vectors

    def takes_sparse(self, partner: Kind) -> bool:
        """Whether x may be `SparseVariables`, when y is of this kind."""
        return False

    def strength(self, scores: FloatArray) -> FloatArray:
        """What is ranked and tested: larger means more dependent."""
        return np.abs(scores) if self.signed else scores


@dataclass(frozen=True)
class PairwiseMeasure(Measure[list[One]]):
    """A measure that gains nothing from batches, written for one variable and one pair."""

    @abstractmethod
    def prepare_one(self, variable: Variables) -> One:
        """Prepare a batch that holds a single variable."""

    @abstractmethod
    def score_one(self, x: One, y: One) -> float:
        """The score of one pair."""

    def prepare(self, variables: Variables) -> list[One]:
        return parallel_map(
            lambda index: self.prepare_one(variables.select(slice(index, index + 1))),
            range(len(variables)),
        )

    def score(self, xs: list[One], ys: list[One], pairs: Pairs) -> FloatArray:
        left, right = pairs.indices()
        scores = parallel_map(lambda k: self.score_one(xs[left[k]], ys[right[k]]), range(len(left)))
        return np.array(scores, np.float64).reshape(pairs.shape)
