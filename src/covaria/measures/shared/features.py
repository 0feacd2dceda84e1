"""Variables as a few feature columns each, so that a whole block of pairs is one BLAS product."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from covaria.basics import FloatArray, IntArray, slices
from covaria.measures.protocol import Pairs

_PRODUCT_CELLS = 1 << 21


@dataclass(frozen=True)
class Features:
    """Each variable of a batch has an (r, n) matrix. Those of like r are stacked in one group."""

    groups: list[tuple[IntArray, FloatArray]]
    """Which variables, rising, and their (k, r, n) features."""

    @classmethod
    def stacked(cls, features: FloatArray) -> "Features":
        return cls([(np.arange(len(features)), features)])

    @classmethod
    def of(cls, matrices: Sequence[FloatArray | None]) -> "Features":
        """Pad each matrix with a few rows of zeros, so that few groups form. None joins none."""
        members: dict[int, list[tuple[int, FloatArray]]] = {}
        for index, matrix in enumerate(matrices):
            if matrix is not None:
                step = 1 << max(0, len(matrix).bit_length() - 3)
                members.setdefault(-(-len(matrix) // step) * step, []).append((index, matrix))
        groups = []
        for rank, group in members.items():
            stack = group[0][1][None]
            if len(group) > 1:
                stack = np.zeros((len(group), rank, stack.shape[2]))
                for slot, (_, matrix) in enumerate(group):
                    stack[slot, : len(matrix)] = matrix
            groups.append((np.array([index for index, _ in group]), stack))
        return cls(groups)

    def permuted(self, permutations: IntArray) -> "Features":
        """The features of `Variables.permuted`."""
        if not self.groups:
            return self
        ((_, stack),) = self.groups
        sources = np.empty_like(permutations)
        np.put_along_axis(sources, permutations, np.arange(permutations.shape[1]), axis=1)
        return Features.stacked(stack[0].take(sources, axis=1).transpose(1, 0, 2))


def cross_features(
    xs: Features, ys: Features, pairs: Pairs, finish: Callable[[FloatArray], FloatArray]
) -> FloatArray:
    """`finish` of each pair's (rx, ry) matrix of inner products; NaN if either is in no group."""
    scores = np.full(pairs.shape, np.nan)
    for lefts, x in xs.groups:
        for rights, y in ys.groups:
            if pairs.is_grid:
                for some in slices(len(x), _PRODUCT_CELLS // (x.shape[1] * len(y) * y.shape[1])):
                    scores[np.ix_(lefts[some], rights)] = finish(_all_products(x[some], y))
                continue
            both, in_x, in_y = np.intersect1d(lefts, rights, True, return_indices=True)
            if len(both):
                scores[both] = finish(_chosen(x, in_x) @ _chosen(y, in_y).transpose(0, 2, 1))
    return scores


def _chosen(stack: FloatArray, slots: IntArray) -> FloatArray:
    return stack if len(slots) == len(stack) else stack[slots]


def _all_products(x: FloatArray, y: FloatArray) -> FloatArray:
    if not (x.flags.c_contiguous and y.flags.c_contiguous):  # flattening would copy them
        return x[:, None] @ y.transpose(0, 2, 1)[None]
    n = x.shape[2]
    products = x.reshape(-1, n) @ y.reshape(-1, n).T
    return products.reshape(*x.shape[:2], *y.shape[:2]).transpose(0, 2, 1, 3)


def orthonormal_rows(centred: FloatArray, cutoff: float) -> FloatArray:
    """A basis of each (r, n) matrix's rows, with zeros for directions under a relative cutoff."""
    basis, lengths, _ = np.linalg.svd(centred.transpose(0, 2, 1), full_matrices=False)
    kept = lengths > cutoff * lengths[:, :1]
    rank = max(1, kept.sum(axis=1).max())
    return np.multiply(basis.transpose(0, 2, 1)[:, :rank], kept[:, :rank, None], order="C")


def smaller_square(products: FloatArray) -> FloatArray:
    """C C' or C' C for each matrix C: its eigenvalues are the squared canonical correlations."""
    if products.shape[-2] > products.shape[-1]:
        products = products.swapaxes(-2, -1)
    return products @ products.swapaxes(-2, -1)


def sum_of_squares(products: FloatArray) -> FloatArray:
    return np.einsum("...ab,...ab->...", products, products)


def top_correlation(products: FloatArray) -> FloatArray:
    squares = smaller_square(products)
    values = squares[..., 0] if squares.shape[-1] == 1 else np.linalg.eigvalsh(squares)
    return np.sqrt(np.clip(values[..., -1], 0.0, 1.0))
