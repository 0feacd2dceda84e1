"""The maximal information coefficient and its relatives (Reshef et al., 2011 and 2016).

Each summarises the characteristic matrix: for every shape of grid with at most B cells, the
largest mutual information that such a grid gives, as a share of the most that it could.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray, slices
from covaria.checks import check_choice, check_positive, check_range
from covaria.data.variables import Kind
from covaria.executors.threads import heed_stop, parallel_map
from covaria.kernels.cpu import grids as kernels
from covaria.measures.protocol import Pairs
from covaria.measures.shared.ranks import RankMeasure, Ranks

MAX_CELLS = 4096
"""Time grows as the cube of B, and memory as its square. The default B gets here at n = 2 ** 20."""
_PIECE_SECONDS = 0.02
_NEAR_ENOUGH = 1e-4
"""The authors' allowance when MCN compares a grid with the best one."""


class Shapes:
    """Every grid of at least 2 x 2 and at most `cells` cells, by rows and then by columns."""

    def __init__(self, cells: int) -> None:
        self.row_counts = np.arange(2, cells // 2 + 1)
        self.widest = cells // self.row_counts
        self.first = np.cumsum(self.widest - 1) - (self.widest - 1)
        self.rows = np.repeat(self.row_counts, self.widest - 1)
        self.columns = np.arange(len(self.rows)) - self.first[self.rows - 2] + 2
        self.transposed = self.first[self.columns - 2] + self.rows - 2


_shapes = lru_cache(maxsize=16)(Shapes)


@dataclass(frozen=True, kw_only=True)
class GridMeasure(RankMeasure):
    """Options that the whole family shares.

    Parameters
    ----------
    alpha : float
        Grids have at most B = max(n ** alpha, 4) cells. From 4 up, `alpha` is B itself.
    c : float
        Each search for k columns considers at most c * k places to cut.
    estimator : {"approx", "e"}
        Search both axes in turn (2011), or cut the finer axis evenly (2016), which is quicker.
    """

    alpha: float = 0.6
    c: float = 15
    estimator: Literal["approx", "e"] = "approx"

    cost = "n^1.8"
    least_rows = 4

    def __post_init__(self) -> None:
        check_positive((self, "alpha"), self.alpha)
        check_positive((self, "c"), self.c)
        check_choice((self, "estimator"), self.estimator, ("approx", "e"))
        if 1 < self.alpha < 4:
            raise InputError(
                f"alpha must be a power up to 1, or a number of cells from 4, not {self.alpha!r}"
            )

    @abstractmethod
    def summarise(self, matrices: FloatArray, shapes: Shapes) -> FloatArray:
        """One score from each characteristic matrix, given as a row in the order of `shapes`."""

    def score(self, xs: Ranks, ys: Ranks, pairs: Pairs) -> FloatArray:
        shapes, plan = self._plan(xs.n)
        left, right = pairs.indices()
        entropy, unit = kernels.entropy_table(xs.n)
        sides = [(xs, ys.places, ys, left, right), (ys, xs.places, xs, right, left)]
        best = np.zeros((2, len(left), len(shapes.rows)))

        def search(piece: tuple[int, slice, slice]) -> None:
            side, some, lines = piece
            us, v_places, vs, u_index, v_index = sides[side]
            axes = us.order, us.at_most, v_places, vs.at_most, u_index[some], v_index[some]
            tables = plan[lines], entropy, unit, kernels.scratch_for(xs.n, plan[lines])
            job, end = 0, 1
            while job < len(u_index[some]) * len(plan[lines]):
                heed_stop()
                job, end = kernels.score_grids(*axes, *tables, job, end, best[side, some])

        parallel_map(search, _pieces(len(left), _seconds(xs.n, plan)), "Searching grids")
        even_y, even_x = np.clip([best[0], best[1][:, shapes.transposed]], 0.0, 1.0)
        matrices = [np.maximum(even_x, even_y)]
        if self.estimator == "e":  # on a square grid neither axis is the finer, so try each
            square = shapes.rows == shapes.columns
            matrices = [np.where(square, even, matrices[0]) for even in (even_x, even_y)]
        return np.max([self.summarise(m, shapes) for m in matrices], axis=0).reshape(pairs.shape)

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        return 2 * float(_seconds(n, self._plan(n)[1]).sum())

    def most_columns(self, shapes: Shapes) -> IntArray:
        """For each number of even rows, give the most columns that the summary needs."""
        if self.estimator == "e":
            return np.minimum(shapes.widest, shapes.row_counts)
        return shapes.widest

    def _plan(self, n: int) -> tuple[Shapes, IntArray]:
        cells = int(max(n**self.alpha if self.alpha <= 1 else min(self.alpha, n), 4))
        if cells > MAX_CELLS:
            raise InputError(
                f"{self.name} on {n:,} rows would search grids of {cells:,} cells, and the limit "
                f"is {MAX_CELLS:,}; set fewer, as in {type(self).__name__}(alpha=500), "
                "or use dcor"
            )
        shapes = _shapes(cells)
        clumps = np.clip(self.c * shapes.widest, 1, n).astype(np.int64)
        fields = shapes.row_counts, clumps, self.most_columns(shapes), shapes.first
        return shapes, np.column_stack(fields)


def _seconds(n: int, plan: IntArray) -> FloatArray:
    """The time that each line of a plan takes for one pair."""
    rows, clumps, columns, _ = plan.T.astype(np.float64)
    search = np.where(columns > 2, clumps**2 * (0.08 * columns + 0.3 * rows), 2 * clumps * rows)
    return 1e-9 * (200 + 10 * n + search)


def _pieces(pairs: int, seconds: FloatArray) -> list[tuple[int, slice, slice]]:
    """The side, pairs and lines of each piece of work: many quick pairs, or part of a slow one."""
    ticks = (np.cumsum(seconds) - seconds) // _PIECE_SECONDS
    starts = np.unique(ticks, return_index=True)[1].tolist()
    return [
        (side, some, slice(start, stop))
        for some in slices(pairs, int(_PIECE_SECONDS / seconds.sum()))
        for start, stop in zip(starts, [*starts[1:], None], strict=True)
        for side in range(2)
    ]


@dataclass(frozen=True, kw_only=True)
class MIC(GridMeasure):
    """The best score of any grid, from 0 to 1. The options are those of `GridMeasure`."""

    name = "mic"
    title = "maximal information coefficient"

    def summarise(self, matrices: FloatArray, shapes: Shapes) -> FloatArray:
        return matrices.max(axis=1)


@dataclass(frozen=True, kw_only=True)
class MICe(MIC):
    """MIC by the consistent estimator of 2016, as the larger of its two directions."""

    estimator: Literal["approx", "e"] = "e"

    name = "mic_e"
    title = "maximal information coefficient (MIC_e)"
    cost = "n^1.6"


@dataclass(frozen=True, kw_only=True)
class TICe(GridMeasure):
    """The sum of all grids' scores, or with `normalised` their mean. It tests better than MIC."""

    estimator: Literal["approx", "e"] = "e"
    normalised: bool = False

    name = "tic_e"
    title = "total information coefficient (TIC_e)"
    cost = "n^1.6"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice((self, "normalised"), self.normalised, (True, False))

    def summarise(self, matrices: FloatArray, shapes: Shapes) -> FloatArray:
        return matrices.mean(axis=1) if self.normalised else matrices.sum(axis=1)


@dataclass(frozen=True, kw_only=True)
class MAS(GridMeasure):
    """How far a relation is from monotone: the largest gap between a grid and its transpose."""

    name = "mas"
    title = "maximum asymmetry score"

    def summarise(self, matrices: FloatArray, shapes: Shapes) -> FloatArray:
        return np.abs(matrices - matrices[:, shapes.transposed]).max(axis=1)


@dataclass(frozen=True, kw_only=True)
class MEV(GridMeasure):
    """How near a relation is to a function: the best score of a grid with two rows or columns."""

    name = "mev"
    title = "maximum edge value"

    def most_columns(self, shapes: Shapes) -> IntArray:
        return np.where(shapes.row_counts == 2, super().most_columns(shapes), 2)

    def summarise(self, matrices: FloatArray, shapes: Shapes) -> FloatArray:
        return matrices[:, (shapes.rows == 2) | (shapes.columns == 2)].max(axis=1)


@dataclass(frozen=True, kw_only=True)
class MCN(GridMeasure):
    """How complex a relation is: log2 of the fewest cells that reach (1 - epsilon) MIC.

    `epsilon` is 1 - MIC by default, as in R's minerva; minepy's default is 0.
    """

    epsilon: float | None = None

    name = "mcn"
    title = "minimum cell number"
    constant_score = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epsilon is not None:
            check_range((self, "epsilon"), self.epsilon, 0, 1)

    def summarise(self, matrices: FloatArray, shapes: Shapes) -> FloatArray:
        mic = matrices.max(axis=1, keepdims=True)
        enough = mic * (mic if self.epsilon is None else 1 - self.epsilon)
        sizes = np.log2(shapes.rows * shapes.columns)
        return np.where(matrices + _NEAR_ENOUGH >= enough, sizes, np.inf).min(axis=1)
