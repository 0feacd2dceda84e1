"""Muller's U on weighted inputs, and its gradient: equation 8 of Reyhani and Lendasse."""

from collections.abc import Sequence
from math import log, sqrt
from typing import Any

import numpy as np

from covaria.basics import FloatArray, slices
from covaria.executors.threads import parallel_map, tracked
from covaria.search.fits import Subset
from covaria.search.subsets import Candidates
from covaria.structure import Fold

PRICE = 12.0
"""A unit of weight must lower log(noise) by PRICE / sqrt(rows)."""
_TILE_CELLS = 1 << 16
_MOST_ITERATIONS = 60


class WeightedNoise:
    """U at a fixed bandwidth, as a function of one weight for each input.

    A missing cell counts at its expected squared distance from the others. With `folds`, a row
    is compared only with those that its fold may know.
    """

    def __init__(
        self, inputs: list[FloatArray], y: FloatArray, bandwidth: float, folds: Sequence[Fold] = ()
    ) -> None:
        self.fold_of_row = np.full(len(y), len(folds))
        self.bars = np.zeros((len(folds) + 1, len(y)))
        for fold, (known, asked) in enumerate(folds):
            self.fold_of_row[asked], self.bars[fold] = fold, -np.inf
            self.bars[fold, known] = 0.0
        points = np.hstack(inputs)
        self.owners = np.repeat(np.arange(len(inputs)), [one.shape[1] for one in inputs])
        missing = np.isnan(points)
        seen = np.maximum((~missing).sum(axis=0), 1)
        self.points = np.where(missing, 0.0, points - np.nansum(points, axis=0) / seen) / bandwidth
        self.squares = self.points**2
        self.squares += missing * (self.squares.sum(axis=0) / seen)
        self.y, self.y_squares = y, np.square(y).sum(axis=1) / 2

    def __call__(self, weights: FloatArray) -> tuple[float, FloatArray]:
        """U, and dU/dv_m = -v_m / (n h^2) sum_ij w_ij (g_ij - u_i) (x_im - x_jm)^2."""
        n, points = len(self.y), self.points
        squared_weights = weights[self.owners] ** 2
        half_norms = self.squares @ squared_weights / 2

        def add_up(rows: slice) -> FloatArray:
            # What is the same all along a row cancels from w_ij and from g_ij - u_i.
            kernel = (points[rows] * squared_weights) @ points.T - half_norms
            selves = np.arange(len(kernel)), np.arange(rows.start, rows.stop)
            kernel[selves] = -np.inf
            if len(self.bars) > 1:
                kernel += self.bars[self.fold_of_row[rows]]
            kernel -= kernel.max(axis=1, keepdims=True)
            np.exp(np.maximum(kernel, -300.0, out=kernel), out=kernel)
            kernel /= kernel.sum(axis=1, keepdims=True)
            excess = self.y_squares - self.y[rows] @ self.y.T
            means = np.einsum("ij,ij->i", kernel, excess)
            excess -= means[:, None]
            excess *= kernel
            slopes = excess.sum(axis=0) @ self.squares
            slopes -= 2 * np.einsum("im,im->m", points[rows], excess @ points)
            return np.r_[means.sum() + self.y_squares[rows].sum(), slopes]

        sums = np.sum(parallel_map(add_up, slices(n, _TILE_CELLS // n)), axis=0) / n
        return float(sums[0]), -weights * np.bincount(self.owners, sums[1:])


def descend(candidates: Candidates, hint: Subset) -> tuple[FloatArray, FloatArray]:
    """The weights after each iteration, and the predictability at each.

    One descent starts from equal weights. Among many inputs it cannot see an interaction, so a
    second starts from the `hint`, and the better one counts.
    """
    from scipy.optimize import minimize

    rows, width = candidates.training, len(candidates.inputs)
    # So narrow that the price, and not the bound of 1, holds most weights back.
    y, bandwidth = candidates.y[rows], 0.2 * len(rows) ** -0.2
    variance = y.var(axis=0, ddof=1).sum() or 1.0
    folds = candidates.structure.take(rows).folds() or []
    noise = WeightedNoise([one[rows] for one in candidates.inputs], y, bandwidth, folds)
    price = PRICE / sqrt(len(rows) / candidates.rows_per_sample)
    starts = [np.full(width, 2 * bandwidth / width**0.25)]
    if hint:
        starts.append(np.where(np.isin(np.arange(width), hint), 0.2, 0.1 / sqrt(width)))
    progress = tracked(range(total := len(starts) * _MOST_ITERATIONS), total, "Weighting inputs")

    def cost(weights: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = noise(weights)
        share = value / variance + candidates.floor
        return log(share) + price * weights.sum(), gradient / variance / share + price

    def descend_from(start: FloatArray) -> tuple[float, list[FloatArray], list[float]]:
        path, costs = [start], [cost(start)[0]]

        def record(intermediate_result: Any) -> None:
            path.append(intermediate_result.x.copy())
            costs.append(intermediate_result.fun)
            next(progress, None)

        options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-6}
        minimize(
            cost,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, 1)] * width,
            callback=record,
            options=options,
        )
        return costs[-1], path, costs

    _, path, costs = min(map(descend_from, starts), key=lambda descent: descent[0])
    shares = np.exp(costs - price * np.sum(path, axis=1)) - candidates.floor
    return np.array(path), 1 - shares
