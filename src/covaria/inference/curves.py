"""A target's mean, rate or log hazard, as a function of one column beside the covariates.

The curve is the penalised spline that a covariate gets. The penalty is averaged over its marginal
likelihood, and the bias that it may cause counts as variance (Wahba, 1983).
"""

from dataclasses import dataclass

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray, lazy
from covaria.data.scaling import unit_rows
from covaria.data.variables import Kind, Variables
from covaria.inference.adjustment import Adjustment
from covaria.inference.covariates import _Number, side_by_side
from covaria.inference.survival import _RIDGE, _cox_risks, _RiskSets
from covaria.inference.terms import PenalisedTerms, Terms

_MOST_PIECES, _ROWS_PER_PIECE = 40, 8
_FEW_VALUES = 4
"""A number with no more values than this gets a mean for each."""
_LEAST_KEPT = 0.01
"""A bend that the penalty shrinks to less than this is left out."""
_COLLINEAR, _MOST_SITES, _MOST_STANDARD = 1e-9, 2048, 256
_PRIOR_ROWS, _LOGIT_RIDGE, _MOST_STEPS, _SETTLED = 2, 1e-3, 40, 1e-4


@dataclass(frozen=True)
class Fit:
    """A curve's values at the points that were asked for, and what their errors follow from."""

    values: FloatArray
    points: FloatArray
    """(points, coefficients): how each value changes with each coefficient."""
    inverse: FloatArray
    design: FloatArray
    """(columns, rows). An error moves the coefficients by `inverse` times its row of this."""
    errors: FloatArray
    covariance: FloatArray
    """That of the coefficients, if the rows are independent."""
    even: FloatArray
    """Their covariance, if every row's error had a variance of 1."""
    bias: FloatArray
    """The covariance that the penalty adds."""
    bases: list[FloatArray]
    """(columns, rows) arrays whose squares add up to each row's leverage."""
    scores: FloatArray | None = None
    """What each row adds to the coefficients, where that is not its weight times its error."""
    curve: FloatArray | None = None
    """A mean's fit at each row's own value."""

    @lazy
    def weights(self) -> FloatArray:
        return self.inverse @ self.design


class _Bends:
    """A number's spline, less its part in a basis. Rows with nearly one value share a site."""

    def __init__(
        self, number: _Number, sites: IntArray, codes: IntArray, fit: Adjustment, line: FloatArray
    ) -> None:
        """`sites` are rows of the sample that made `number`, and `codes` gives each row's site."""
        from scipy.sparse import csr_array, diags_array

        pieces = min(len(codes) // _ROWS_PER_PIECE, len(sites) - 1, _MOST_PIECES)
        columns = side_by_side([number.spline(max(pieces, 2))], len(number.codes))
        self.codes = codes
        # The penalty is on the second derivative, so a parabola costs the same all along.
        places = columns.T @ number.tamed[number.codes] / (columns.sum(axis=0) + 1e-300)
        places = np.maximum.accumulate(np.where(columns.sum(axis=0) > 0, places, places.min()))
        prior = np.subtract.outer(places, places).clip(0) * np.sqrt(np.gradient(places))
        roots, self.columns = np.sqrt(np.bincount(codes)), columns[sites]
        self.sums = csr_array((1 / roots[codes], codes, np.arange(len(codes) + 1))).T
        self.terms = PenalisedTerms(
            Terms((diags_array(roots) @ self.columns).tocsr(), np.empty((len(sites), 0)), [prior]),
            np.array([self.sums @ row for row in (*fit.basis, *line)]),
            [self.sums @ group for group in fit.groups[:1]],
        )

    def shares(self, errors: FloatArray, freedom: float, excess: float) -> FloatArray:
        """Find how much of each bend to keep, where `excess` rows are worth one."""
        terms, squares = self.terms, errors @ errors + 1e-300
        shrinkage = np.vstack([0 * terms.shrinkage[0], terms.shrinkage])
        products = terms.crossed((self.sums @ errors)[None])[0] @ terms.turns[0]
        unexplained = (1 - shrinkage @ np.square(products) / squares).clip(1e-12)
        evidence = -freedom / (2 * excess) * np.log(unexplained) - np.r_[0, terms.costs[:, 0]]
        evidence[shrinkage.sum(axis=1) > freedom / 2] = -np.inf
        chances = np.exp(evidence - evidence.max())
        return np.asarray(chances @ shrinkage / chances.sum())


class Design:
    """The columns that describe one complete variable: its levels, or a line and its bends."""

    def __init__(
        self, x: Variables, order: IntArray, adjustment: Adjustment, shown: IntArray
    ) -> None:
        """`order` sorts x. The fits are evaluated at the values that x has in the rows `shown`."""
        self.adjustment, self.shown, self.bends = adjustment, shown, None
        rising = x.values[0, order]
        distinct = rising[np.r_[True, rising[1:] > rising[:-1]]]
        if is_graded := x.kind is Kind.NUMBER and len(distinct) > _FEW_VALUES:
            sample = np.concatenate([_thinned(rising), _thinned(distinct)])
            values, sites, ranks, counts = np.unique(sample, True, True, True)
            number = _Number(values, ranks, counts)
            starts = rising.searchsorted(values[:-1] / 2 + values[1:] / 2, "right")
            codes = np.empty(x.n, np.int64)
            codes[order] = np.arange(len(values)).repeat(np.diff(np.r_[0, starts, x.n]))
            free = unit_rows(x.values) * np.sqrt(x.n)
            if number.tamed is number.normal:
                free = np.vstack([free, number.normal[codes]])
        else:
            free = (x.values == distinct[:, None]) * 1.0
        free -= free.mean(axis=1, keepdims=True)
        if is_graded and adjustment.covariates:
            # What the base misses of x's own dependence on the covariates would pass for bends.
            refined, degrees = adjustment.refined(free)
            if degrees.any():
                more = (free - refined)[degrees > 0]
                self.adjustment = adjustment = Adjustment(adjustment.covariates, more)
        left = adjustment.residuals(free)
        sizes, axes = np.linalg.eigh(left @ left.T)
        kept = sizes > _COLLINEAR * x.n
        turn = (axes[:, kept] / np.sqrt(sizes[kept])).T
        self.free, self.left = turn @ free, turn @ left
        """The columns that have no penalty, and what the covariates leave of them."""
        if is_graded and kept.any():
            self.bends = _Bends(number, sites, codes, adjustment, self.left)

    def _columns(self, errors: FloatArray, excess: float) -> tuple[FloatArray, FloatArray]:
        """Choose the bends that these errors call for. Return centred columns, and penalties."""
        if (bends := self.bends) is None:
            return self.free, np.zeros(len(self.free))
        freedom = max(self.adjustment.freedom - len(self.free), 1)
        shares = bends.shares(errors - self.left @ errors @ self.left, freedom, excess)
        kept, count = shares > _LEAST_KEPT, len(self.free)
        columns = np.empty((count + kept.sum(), len(errors)))
        curved = np.ascontiguousarray((bends.columns @ bends.terms.turns[0][:, kept]).T)
        curved -= (curved @ np.bincount(bends.codes) / len(errors))[:, None]
        columns[:count] = self.free
        curved.take(bends.codes, 1, columns[count:], "clip")
        return columns, np.r_[np.zeros(count), 1 / shares[kept] - 1]

    def _left_of(self, columns: FloatArray) -> FloatArray:
        return self.adjustment.residuals(columns) if self.adjustment.covariates else columns

    def mean_of(self, y: FloatArray, excess: float = 1.0) -> Fit:
        """Fit the mean that y would have, if every row had one value of x and its own covariates.

        Where the covariates need more than their base, that part of their fit comes out of both y
        and the curve, as in Robinson (1988).
        """
        adjustment, n, centred = self.adjustment, len(y), y - y.mean()
        target, spent = self._left_of(centred[None])[0], 0.0
        columns, penalties = self._columns(target, excess)
        left, controls = self._left_of(columns), []
        if adjustment.covariates:
            curve = np.linalg.solve(left @ left.T + np.diag(penalties), left @ target) @ columns
            both = np.array([centred - curve, curve])
            refined, degrees = adjustment.refined(both)
            of_y, of_curve = adjustment.residuals(both) - refined
            if spent := degrees[0]:
                columns, penalties = self._columns(target := target - of_y, excess)
                left = self._left_of(columns)
            if degrees[1] and (length := np.linalg.norm(of_curve)):
                controls, penalties = [of_curve / length], np.r_[penalties, _COLLINEAR]
        # The mean comes first, as a column that is at right angles to the rest.
        design, penalties = np.vstack([np.full(n, n**-0.5), left, *controls]), np.r_[0, penalties]
        gram = design @ design.T
        inverse = np.linalg.inv(gram + np.diag(penalties))
        coefficients = inverse @ (design @ target)
        errors = target - coefficients @ design
        coefficients[0] = y.mean() * np.sqrt(n)
        bases = [adjustment.basis, np.linalg.cholesky(inverse[1:, 1:]).T @ design[1:]]
        leverages = sum(np.einsum("kn,kn->n", one, one) for one in bases)
        leverages += (n - adjustment.freedom - len(adjustment.basis) + spent) / n
        noise = errors @ errors / max(n - np.sum(leverages), 1)
        # This is unbiased under even noise, as HC2 is, and is not 0 for a level whose rows agree.
        scaled = design * np.sqrt(errors**2 + leverages * noise)
        points = np.zeros((len(self.shown), len(design)))
        points[:, 0], points[:, 1 : len(columns) + 1] = n**-0.5, columns[:, self.shown].T
        return Fit(
            points @ coefficients,
            points,
            inverse,
            design,
            errors,
            covariance=inverse @ (scaled @ scaled.T) @ inverse,
            even=inverse @ gram @ inverse,
            bias=excess * noise * (inverse * penalties) @ inverse,
            bases=bases,
            curve=y.mean() + coefficients[1 : len(columns) + 1] @ columns,
        )

    def rate_of(self, y: FloatArray, excess: float = 1.0) -> Fit:
        """Fit the rate that `mean_of` would, on the logit scale, where an S-curve is a line.

        Levels gain nothing by that, and a category of very many levels has no logistic fit.
        """
        from scipy.special import expit

        adjustment, n = self.adjustment, len(y)
        if self.bends is None or adjustment.groups:
            return self.mean_of(y, excess)
        base = adjustment.basis
        # A few more rows at the mean rate keep separated classes finite (Clogg and others, 1991).
        flattened = (n * y + _PRIOR_ROWS * y.mean()) / (n + _PRIOR_ROWS)
        line = np.vstack([base, self.left])
        rates = expit(_logistic(line, flattened, np.full(len(line), _LOGIT_RIDGE / n)) @ line)
        columns, penalties = self._columns(adjustment.residuals((y - rates)[None])[0], excess)
        penalties = np.r_[np.zeros(len(base)), penalties * np.mean(rates * (1 - rates))]
        design, penalties = np.vstack([base, columns]), penalties + _LOGIT_RIDGE / n
        coefficients = _logistic(design, flattened, penalties)
        rates = expit(logits := coefficients @ design)
        information = (design * (weights := rates * (1 - rates))) @ design.T
        inverse = np.linalg.inv(information + np.diag(penalties))
        own = coefficients[len(base) :] @ columns
        # Rows at even steps of what their covariates give stand for them all.
        ranks = (np.arange(_MOST_STANDARD) * 2 + 1) * n // (2 * _MOST_STANDARD)
        rows = np.argsort(logits - own)[ranks]
        given, steps = (logits - own)[rows], np.linspace(own.min(), own.max(), _MOST_STANDARD)
        each = expit(own[self.shown, None] + given)
        slopes = each * (1 - each) / len(rows)
        return Fit(
            each.mean(axis=1),
            np.hstack([slopes @ base[:, rows].T, (slopes.sum(axis=1) * columns[:, self.shown]).T]),
            inverse,
            design,
            y - rates,
            covariance=inverse @ information @ inverse,
            even=inverse @ (design @ design.T) @ inverse,
            bias=excess * (inverse * penalties) @ inverse,
            bases=[np.linalg.cholesky(inverse).T @ design * np.sqrt(weights)],
            curve=np.interp(own, steps, expit(steps[:, None] + given).mean(axis=1)),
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
        columns, penalties = self._columns(errors, excess)
        design, scales, risks, expected = fit(left := self._left_of(columns), penalties)
        totals = sets.at_risk(risks)
        means = sets.at_risk(design * risks) / totals
        information = (design * expected) @ design.T - means[:, seen] @ means[:, seen].T
        inverse = np.linalg.inv(information + _RIDGE * np.eye(len(design)))[: len(left)]
        inverse *= scales[:, None]
        # Lin and Wei's (1989) score residuals.
        scores = seen * (design - means) - design * expected
        scores += risks * sets.until(means * seen / totals)
        coefficients = np.linalg.lstsq(design.T, np.log(risks))[0][: len(left)] * scales
        crowding = 1 + (len(base) + len(self.left)) / seen.sum()
        return Fit(
            values=coefficients @ columns[:, self.shown],
            points=columns[:, self.shown].T,
            inverse=np.asarray(inverse, np.float64),
            design=design[:, back],
            errors=(seen - expected)[back],
            covariance=inverse @ information @ inverse.T * crowding,
            bias=excess * _RIDGE * inverse @ inverse.T,
            even=inverse @ (design @ design.T) @ inverse.T,
            bases=[adjustment.basis, self.left],
            scores=(inverse @ scores)[:, back],
        )


def _logistic(design: FloatArray, y: FloatArray, penalties: FloatArray) -> FloatArray:
    """Fit a penalised logistic regression by Newton's method, and halve steps that overshoot."""
    from scipy.special import expit

    found, logits, loss = np.zeros(len(design)), np.zeros(len(y)), np.log(2) * len(y)
    for _ in range(_MOST_STEPS):
        rates = expit(logits)
        gradient = design @ (y - rates) - penalties * found
        hessian = (design * (rates * (1 - rates))) @ design.T + np.diag(penalties)
        step, before = np.linalg.solve(hessian, gradient), loss
        if step @ gradient < _SETTLED:
            break
        for tried in (found + step / 2**halvings for halvings in range(_MOST_STEPS)):
            logits = tried @ design
            loss = np.logaddexp(0, logits).sum() - y @ logits + penalties @ tried**2 / 2
            if loss < before:
                break
        found = tried
    return found


def _thinned(rising: FloatArray) -> FloatArray:
    places = np.linspace(0, len(rising) - 1, min(len(rising), _MOST_SITES))
    return rising[places.round().astype(np.int64)]
