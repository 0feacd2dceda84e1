"""The product test on exchangeable rows, where it has enough features to see every shape.

The features are made orthonormal, and their products are summed in blocks, each of which tests one
family of shapes (Kallenberg and Ledwina, 1999). A block has exact moments under permutation, and
so a p-value. Those of the blocks and of distance correlation are then combined.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, RowArray, lazy
from covaria.data.classes import ClassFlags
from covaria.data.sparse import SparseVariables
from covaria.data.variables import Kind, Variables
from covaria.inference.features import END_SHAPES, TREND, cosine, running_sums
from covaria.kernels import scratch
from covaria.kernels.cpu.bins import (
    BINS,
    ENDS,
    FAMILIES,
    Codes,
    cut_into_bins,
    keep_rows,
    write_codes,
)
from covaria.kernels.cpu.products import evidence_of, merge
from covaria.kernels.cpu.shapes import DEVIATES, SKEWNESSES, Design, weigh_blocks
from covaria.kernels.cpu.sorting import sort_columns

BLOCKS = {
    (0, 0): 0.15,
    (1, 0): 0.07,  # a U; the other way round, a fan
    (1, 1): 0.08,  # a ring or a cross
    (2, 0): 0.05,
    (3, 0): 0.035,  # waves and bumps
    (4, 0): 0.025,
    (5, 0): 0.015,
    (ENDS, 0): 0.02,  # thresholds
    (2, 2): 0.07,
    (3, 3): 0.04,  # spirals and boards
}
"""The weight of each pair of `FAMILIES`, which counts both ways round."""
_DISTANCE_WEIGHT = 0.4
_STEPS = 512


@cache
def _design() -> Design:
    from scipy.special import gammaincc

    functions = (TREND, *map(cosine, range(2, FAMILIES[ENDS][0] + 1)), *END_SHAPES)
    weights = BLOCKS | {(b, a): weight for (a, b), weight in BLOCKS.items()}
    shapes = 4 / SKEWNESSES[:, None] ** 2
    tails = gammaincc(shapes, np.maximum(shapes + DEVIATES * np.sqrt(shapes), 0))
    return Design(
        np.ascontiguousarray(running_sums(_STEPS, functions).T),
        np.array(list(weights)),
        np.array(list(weights.values())),
        evidence_of(tails),
    )


@dataclass(frozen=True)
class Binned:
    """Numbers cut into bins of rank, or categories into their levels."""

    rows: RowArray
    """The rows of each variable, bin by bin."""
    bounds: IntArray
    patterns: IntArray
    by_level: bool
    classes: RowArray | None = None
    """For the flags of classes, each row's class stands in for `rows`."""

    @classmethod
    def of(cls, variables: Variables, order: RowArray | None = None) -> Self:
        """Bin complete variables. Their `order`, if it is known, saves a sort."""
        order = sort_columns(variables.values)[1] if order is None else order
        cuts = _cut(variables, order, np.arange(len(order)), np.full(len(order), variables.n))
        if isinstance(variables, SparseVariables):
            order = variables.rows_at(order)
        return cls(order, *cuts, variables.kind is Kind.CATEGORY)

    @classmethod
    def of_classes(cls, flags: ClassFlags) -> Self:
        bounds = np.full((len(flags), BINS + 1), flags.n)
        bounds[:, 0], bounds[:, 1] = 0, flags.n - flags.sizes
        return cls(np.empty((0, 0), np.uint32), bounds, -flags.sizes, False, flags.codes)

    @classmethod
    def on_rows(
        cls,
        variables: Variables,
        order: RowArray,
        which: IntArray,
        kept: BoolArray,
        sizes: IntArray,
    ) -> Self:
        """Bin the chosen variables, each on the `sizes` rows that are `kept` for it."""
        rows = scratch.empty(kept.shape, np.uint32)
        keep_rows(order, which, kept, rows)
        return cls(rows, *_cut(variables, rows, which, sizes), variables.kind is Kind.CATEGORY)

    @lazy
    def codes(self) -> Codes:
        """The bin of each row."""
        codes = scratch.empty(self.rows.shape, np.uint8)
        write_codes(self.rows, self.bounds, codes)
        return codes


def _cut(
    variables: Variables, order: RowArray, which: IntArray, sizes: IntArray
) -> tuple[IntArray, IntArray]:
    bounds, patterns = scratch.empty((len(which), BINS + 1), np.int64), np.empty_like(which)
    by_level = variables.kind is Kind.CATEGORY
    cut_into_bins(variables.values, order, which, sizes, by_level, bounds, patterns)
    return bounds, patterns


def shape_evidence(xs: Binned, ys: Binned, left: IntArray, right: IntArray) -> FloatArray:
    """Return (2, pairs): the log of the blocks' weighted evidence, and the sum of their weights."""
    out = np.zeros((2, len(left)))
    if not (xs.by_level and ys.by_level):  # between categories, distance correlation sees it all
        order = np.arange(len(left))
        if len(left) == len(xs.rows):  # else it is a grid, and each y has a slot for its features
            order = np.lexsort((xs.patterns, xs.bounds[:, BINS]))
        x, y = ((one.bounds, one.patterns, one.by_level) for one in (xs, ys))
        pairs = np.array([left[order], right[order], order])
        weigh_blocks(x, xs.rows, y, ys.codes, ys.classes, pairs, _design(), out)
    return out


def with_shapes(
    log_pvalues: FloatArray, evidence: FloatArray, weight: float = _DISTANCE_WEIGHT
) -> FloatArray:
    """Combine the log p-values of a test of this weight with what `shape_evidence` found."""
    merged = log_pvalues.flatten()
    merge(merged, weight, *np.ascontiguousarray(evidence.reshape(2, -1)))
    return merged.reshape(log_pvalues.shape)
