"""A target's mean, or its log hazard, as a function of one column beside the covariates.

The curve is the penalised spline that a covariate gets. The penalty is averaged over its marginal
likelihood, and the bias that it may cause counts as variance (Wahba, 1983).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.data.variables import Variables
from covaria.inference.adjustment import Adjustment, _PenalisedTerms
from covaria.inference.covariates import Covariates
from covaria.inference.survival import _RIDGE, _cox_risks, _RiskSets

_MOST_PIECES, _ROWS_PER_PIECE = 40, 8
_LEAST_KEPT = 0.01
"""A bend that the penalty shrinks to less than this is left out."""
_COLLINEAR = 1e-9


@dataclass(frozen=True)
class Fit:
    """Its values at the points that were asked for are `points @ coefficients`."""

    points: FloatArray
    coefficients: FloatArray
    weights: FloatArray
    """(coefficients, rows): how each row's error moves the coefficients."""
    errors: FloatArray
    covariance: FloatArray
    """That of the coefficients, if the rows are independent."""
    bias: FloatArray
    """The covariance that the penalty adds."""
    basis: FloatArray
    """(columns, rows). Its squares add up to each row's leverage."""
    scores: FloatArray | None = None
    """What each row adds to the coefficients, where that is not its weight times its error."""


class Design:
    """The columns that describe one complete variable: its levels, or a line and its bends."""

    def __init__(self, x: Variables, adjustment: Adjustment, shown: IntArray) -> None:
        """The fits are evaluated at the values that x has in the rows `shown`."""
        self.adjustment, self.shown, self.spline = adjustment, shown, None
        if numbers := Covariates([x], x.n).numbers:
            number = numbers[0]
            trends = [number.standard, *[number.normal] * (number.tamed is number.normal)]
            free = np.array(trends)[:, number.codes]
            pieces = min(x.n // _ROWS_PER_PIECE, len(number.shares) // 2, _MOST_PIECES)
            self.spline = number.spline(max(pieces, 2))
        else:
            free = (x.values == np.unique(x.values)[:, None]) * 1.0
        free -= free.mean(axis=1, keepdims=True)
        left = adjustment.residuals(free)
        sizes, axes = np.linalg.eigh(left @ left.T)
        kept = sizes > _COLLINEAR * x.n
        turn = (axes[:, kept] / np.sqrt(sizes[kept])).T
        self.free, self.left = turn @ free, turn @ left

    @lazy
    def _bends(self) -> Any:
        assert self.spline is not None
        basis = np.vstack([self.adjustment.basis, self.left])
        return _PenalisedTerms([self.spline], basis, self.adjustment.groups[:1])

    def _columns(self, errors: FloatArray, excess: float) -> tuple[FloatArray, ...]:
        """Return the centred columns, what the covariates leave of them, and their penalties.

        `errors` are those of the unpenalised columns, and `excess` rows are worth one.
        """
        if self.spline is None or not len(self._bends.gram):
            return self.free, self.left, np.zeros(len(self.free))
        bends, squares = self._bends, errors @ errors + 1e-300
        shrinkage = np.vstack([0 * bends.shrinkage[0], bends.shrinkage])
        unexplained = 1 - shrinkage @ np.square(bends._products(errors[None])[0]) / squares
        freedom = max(self.adjustment.freedom - len(self.free), 1)
        evidence = -freedom / (2 * excess) * np.log(unexplained.clip(1e-12))
        evidence -= np.r_[0, bends.costs[:, 0]]
        evidence[shrinkage.sum(axis=1) > freedom / 2] = -np.inf
        chances = np.exp(evidence - evidence.max())
        shares = chances @ shrinkage / chances.sum()
        kept = shares > _LEAST_KEPT
        curved = np.ascontiguousarray((self.spline.columns @ bends.turn[:, kept]).T)
        curved -= curved.mean(axis=1, keepdims=True)
        penalties = np.r_[np.zeros(len(self.free)), 1 / shares[kept] - 1]
        left = np.vstack([self.left, self.adjustment.residuals(curved)])
        return np.vstack([self.free, curved]), left, penalties

    def mean_of(self, y: FloatArray, excess: float = 1.0) -> Fit:
        """Fit the mean that y would have, if every row had one value of x and its own covariates.

        Where the covariates need more than their base, that part of their fit comes out of both y
        and the curve, as in Robinson (1988).
        """
        adjustment, n, centred = self.adjustment, len(y), y - y.mean()
        target = adjustment.residuals(centred[None])[0]
        columns, left, penalties = self._columns(target - self.left @ target @ self.left, excess)
        spent = 0.0
        if adjustment.covariates:
            curve = np.linalg.solve(left @ left.T + np.diag(penalties), left @ target) @ columns
            both = np.array([centred - curve, curve])
            refined, degrees = adjustment.refined(both)
            of_y, of_curve = adjustment.residuals(both) - refined
            target, spent = target - of_y, degrees[0]
            columns, left, penalties = self._columns(
                target - self.left @ target @ self.left, excess
            )
            if degrees[1]:
                left = np.vstack([left, of_curve / np.linalg.norm(of_curve)])
                penalties = np.r_[penalties, _COLLINEAR]
        inverse = np.linalg.inv(left @ left.T + np.diag(penalties))
        basis = np.vstack([adjustment.basis, np.linalg.cholesky(inverse).T @ left])
        coefficients = inverse @ (left @ target)
        errors = target - coefficients @ left
        leverages = np.einsum("kn,kn->n", basis, basis) + spent / n
        leverages += (n - adjustment.freedom - len(adjustment.basis)) / n
        noise = errors @ errors / max(n - leverages.sum(), 1)
        own = np.s_[: len(columns)]
        weights = np.vstack([np.full(n, 1 / n), inverse[own] @ left])
        # This is unbiased under even noise, as HC2 is, and is not 0 for a level whose rows agree.
        variances = errors**2 + leverages * noise
        return Fit(
            points=np.column_stack([np.ones(len(self.shown)), columns[:, self.shown].T]),
            coefficients=np.r_[y.mean(), coefficients[own]],
            weights=weights,
            errors=errors,
            covariance=(weights * variances) @ weights.T,
            bias=np.pad(excess * noise * ((inverse * penalties) @ inverse)[own, own], (1, 0)),
            basis=basis,
        )

    def hazard_of(self, times: FloatArray, events: BoolArray, excess: float = 1.0) -> Fit:
        """Fit Cox's model, for the log hazard against that of the average row."""
        adjustment, n = self.adjustment, len(times)
        absorbed = adjustment.covariates.absorbed
        sets = _RiskSets(times, events, absorbed[0] if absorbed else np.zeros(n, np.int64))
        order, back, seen = sets.order, sets.order.argsort(), sets.events
        base = adjustment.basis[:, order] * np.sqrt(n)

        def fit(left: FloatArray, penalties: FloatArray) -> tuple[FloatArray, ...]:
            """Columns are scaled so that Newton's one ridge gives each its own penalty."""
            scales = np.sqrt(_RIDGE / np.maximum(penalties * events.mean(), _RIDGE / n))
            design = np.vstack([left[:, order] * scales[:, None], base])
            risks = _cox_risks(sets, design)
            return design, scales, risks, risks * sets.until(seen / sets.at_risk(risks))

        expected = fit(self.left, np.zeros(len(self.left)))[3]
        errors = adjustment.residuals((seen - expected)[None, back])[0]
        columns, left, penalties = self._columns(errors - self.left @ errors @ self.left, excess)
        design, scales, risks, expected = fit(left, penalties)
        totals = sets.at_risk(risks)
        means = sets.at_risk(design * risks) / totals
        information = (design * expected) @ design.T - means[:, seen] @ means[:, seen].T
        inverse = np.linalg.inv(information + _RIDGE * np.eye(len(design)))[: len(left)]
        inverse *= scales[:, None]
        # Lin and Wei's (1989) score residuals.
        scores = seen * (design - means) - design * expected
        scores += risks * sets.until(means * seen / totals)
        coefficients = np.linalg.lstsq(design.T, np.log(risks))[0][: len(left)] * scales
        return Fit(
            points=columns[:, self.shown].T,
            coefficients=coefficients,
            weights=(inverse @ design)[:, back],
            errors=(seen - expected)[back],
            covariance=inverse @ information @ inverse.T,
            bias=excess * _RIDGE * inverse @ inverse.T,
            basis=np.vstack([adjustment.basis, self.left]),
            scores=(inverse @ scores)[:, back],
        )
