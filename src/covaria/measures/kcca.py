"""Kernel canonical correlation and kernel generalised variance (Bach and Jordan, 2002)."""

from abc import ABC
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covaria.basics import FloatArray
from covaria.checks import check_positive, check_range
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import parallel_map
from covaria.measures.protocol import Pairs
from covaria.measures.shared.features import (
    Features,
    smaller_square,
    top_correlation,
)
from covaria.measures.shared.gaussian import EXACT, gaussian_factor
from covaria.measures.shared.quadratic import CanonicalMeasure, Grams
from covaria.measures.shared.ranks import coordinate_rows, rank_points

_LARGE_SAMPLE = 1000
_ERROR = 1e-9
"""The most that stopping the factorisation early may change a correlation."""
_WEAKEST = 3e-6
"""An axis shrunk to less than this adds at most its square to a squared correlation."""


@dataclass(frozen=True, kw_only=True)
class KernelCanonical(CanonicalMeasure, ABC):
    """Regularised canonical correlations between Gaussian features of standardised variables.

    Parameters
    ----------
    sigma : float, optional
        The kernel's width: by default 1, or 0.5 from 1,000 rows, times the root of the dimension.
    kappa : float, optional
        The regularisation: by default 0.02, or 0.002 from 1,000 rows.
    max_rank : int
        The most features of a variable. Scalars need some 15 to 40; a vector that needs more than
        this is approximated.
    """

    sigma: float | None = None
    kappa: float | None = None
    max_rank: int = 200

    cost = "n r^2"
    seconds_per_cell: ClassVar[float] = 3e-8
    """What `finish` takes for each inner product."""

    def __post_init__(self) -> None:
        check_positive((self, "sigma"), self.sigma)
        check_positive((self, "kappa"), self.kappa)
        check_range((self, "max_rank"), self.max_rank, 1, whole=True)

    def features(self, variables: Variables) -> Features:
        coordinates = coordinate_rows(variables)
        _, d, n = coordinates.shape
        sigma = self.sigma or np.sqrt(d) * (1.0 if n < _LARGE_SAMPLE else 0.5)
        kappa = self.kappa or (0.02 if n < _LARGE_SAMPLE else 0.002)
        # Pivots are chosen among rows in a fixed order, so the order that they came in is lost.
        ranks = rank_points(coordinates)
        points = unit_rows(np.take_along_axis(coordinates, ranks.order[:, None], axis=2))
        points *= np.sqrt(n) / sigma
        places, counts = ranks.places, np.ones(n)
        tolerance = min(_ERROR, max(EXACT, _ERROR * kappa / 4))

        def shrunk_basis(index: int) -> FloatArray:
            factor, _ = gaussian_factor(points[index], counts, tolerance, self.max_rank)
            factor -= factor.mean(axis=1, keepdims=True)
            variances, axes = np.linalg.eigh(factor @ factor.T)
            variances = np.maximum(variances, 0.0)
            kept = variances >= min(_WEAKEST * n * kappa / 2, _WEAKEST * variances[-1])
            weights = np.sqrt(variances) / (variances + n * kappa / 2)
            return ((axes * weights)[:, kept].T @ factor).take(places[index], axis=1)

        return Features.of(parallel_map(shrunk_basis, range(len(variables))))

    def seconds_per_pair(self, n: int, kinds: frozenset[Kind]) -> float:
        rank = min(n, self.max_rank if Kind.VECTOR in kinds else 12 if n < _LARGE_SAMPLE else 25)
        return self.seconds_per_cell * rank**2 + n * (1e-9 * rank + 5e-11 * rank**2)


@dataclass(frozen=True, kw_only=True)
class KCCA(KernelCanonical):
    """The largest kernel canonical correlation, from 0 to 1. See `KernelCanonical` for options."""

    name = "kcca"
    title = "kernel canonical correlation"

    def finish(self, products: FloatArray) -> FloatArray:
        return top_correlation(products)


@dataclass(frozen=True, kw_only=True)
class KGV(KernelCanonical):
    """-1/2 sum log(1 - rho ** 2) over the kernel canonical correlations, from 0 up."""

    name = "kgv"
    title = "kernel generalised variance"
    seconds_per_cell = 1e-8

    def finish(self, products: FloatArray) -> FloatArray:
        squares = smaller_square(products)
        # A determinant is several times as quick as the correlations, and just over 1 keeps it > 0.
        identity = (1 + 1e-15) * np.eye(squares.shape[-1])
        return np.maximum(-0.5 * np.linalg.slogdet(identity - squares)[1], 0.0)

    def log_pvalues(self, xs: Grams, ys: Grams, pairs: Pairs, scores: FloatArray) -> FloatArray:
        """Those of the sum of rho ** 2, which is twice the score while each rho is small."""
        return xs.log_pvalues(ys, pairs, xs.products(ys, pairs))
