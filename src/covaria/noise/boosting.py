"""What boosted trees can still predict of a fit's errors: steps, and deep interactions."""

from collections.abc import Sequence

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.kernels.cpu.trees import BINS, add_trees

_TREES_PER_ROUND, _MOST_ROUNDS = 8, 25
_LEAST_PROGRESS = 0.003
"""Boosting stops once a round takes less than this share off the held-out error."""


def boosted_errors(
    inputs: Sequence[Variables], errors: FloatArray, folds: Sequence[tuple[IntArray, IntArray]]
) -> FloatArray:
    """Lower each row's error by trees from other folds. A fold is its known rows, and the rest."""
    bins = np.column_stack(list(map(_bins, inputs)))
    is_label = np.array([one.kind is Kind.CATEGORY for one in inputs])
    each = np.tile(errors, (len(folds), 1))

    def advance(fold: int) -> None:
        add_trees(bins, is_label, folds[fold][0], _TREES_PER_ROUND, each[fold])

    for _ in range(_MOST_ROUNDS):
        parallel_map(advance, range(len(folds)))
        lower = errors.copy()
        for own, (_, asked) in zip(each, folds, strict=True):
            lower[asked] = own[asked]
        if lower @ lower >= (1 - _LEAST_PROGRESS) * (errors @ errors):
            break
        errors = lower
    return errors


def _bins(column: Variables) -> np.ndarray:
    """Cut a number at its quantiles. The rarest levels of a category share a bin."""
    _, codes, counts = np.unique(column.values[0], return_inverse=True, return_counts=True)
    if len(counts) > BINS and column.kind is Kind.CATEGORY:
        codes = np.argsort(np.argsort(-counts, kind="stable")).clip(max=BINS - 1)[codes]
    elif len(counts) > BINS:
        codes = ((counts.cumsum() - counts / 2) * BINS / column.n)[codes]
    return codes.astype(np.uint8)
