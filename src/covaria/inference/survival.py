"""A censored time as features: its martingale residuals (Therneau, Grambsch and Fleming, 1990).

They have mean 0 whatever the censoring depends on, if the hazard given the covariates is right.
Without covariates they are the log-rank scores.
"""

from dataclasses import replace

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.inference.adjustment import Adjustment
from covaria.inference.features import BEND, LEVEL, TREND, Features, crossed
from covaria.inference.products import RowTerms, combined, either, row_deviates, scores
from covaria.inference.stored import StoredFeatures

_MOST_STEPS, _TRUST = 25, 1.25
_LEAST_EXCESS, _MOST_DRIFT = -0.5, 0.5
_ROUNDING = 1e-10
_RIDGE = 0.1
"""Keeps a coefficient finite where a level has no event."""


class _RiskSets:
    """Rows sorted by stratum and time. Tied times share a risk set, as Breslow has it."""

    def __init__(self, times: FloatArray, events: BoolArray, strata: IntArray) -> None:
        self.order = np.lexsort((times, strata))
        times, strata, self.events = times[self.order], strata[self.order], events[self.order]
        self.first, self.last = strata.searchsorted(strata), strata.searchsorted(strata, "right")
        ties = np.cumsum(np.r_[0, (np.diff(times) != 0) | (np.diff(strata) != 0)])
        self.start, self.stop = ties.searchsorted(ties), ties.searchsorted(ties, "right")

    def at_risk(self, values: FloatArray) -> FloatArray:
        """For each row, sum over the rows that last at least as long."""
        sums = _running(values[..., ::-1])[..., ::-1]
        return sums[..., self.start] - sums[..., self.last]

    def until(self, values: FloatArray) -> FloatArray:
        """For each row, sum over the rows that last at most as long."""
        sums = _running(values)
        return sums[..., self.stop] - sums[..., self.first]


def _running(values: FloatArray) -> FloatArray:
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)


class CensoredTime:
    """A time under Cox's model on the base of an adjustment."""

    def __init__(self, times: FloatArray, events: BoolArray, adjustment: Adjustment) -> None:
        absorbed, n = adjustment.covariates.absorbed, len(times)
        self.sets = sets = _RiskSets(
            times, events, absorbed[0] if absorbed else np.zeros(n, np.int64)
        )
        self.risks = risks = _cox_risks(sets, adjustment.basis[:, sets.order] * np.sqrt(n))
        event_times = np.sort(times[events])
        passed = sum(
            event_times.searchsorted(times[sets.order], side) for side in ("left", "right")
        )
        jumps = (
            -1.0
            * sets.events
            * np.array([np.ones(n), np.cos(np.pi * passed / (2 * len(event_times)))])
        )
        powers = np.array([jumps, jumps**2, jumps**3])
        self.expected = np.empty((3, 2, n))
        """The first three powers of each feature's jump, as each row's time at risk predicts."""
        self.expected[..., sets.order] = risks * sets.until(powers / sets.at_risk(risks))
        self.features = Features(
            jumps[None, :, sets.order.argsort()] - self.expected[0], np.array([TREND, BEND])
        )
        """High for a long life. The second contrasts early and late events."""
        weighted = adjustment.basis * self.expected[1, TREND]
        self.projection = np.linalg.pinv(weighted @ adjustment.basis.T, 1e-10) @ weighted

    def test(self, x: Features, y: RowTerms, quick: bool) -> tuple[FloatArray, FloatArray]:
        """Do as `row_test` does, with the variance of the log-rank test and of Cox's score test.

        The tail is that of a Poisson count, since a normal one is far too light for a small group.
        """
        adjustment, sums, sets = y.adjustment, x.crossed(y.values), self.sets
        expected = [y.extended(self.expected[power - 1 : power], power) for power in (2, 3)]
        if isinstance(x, StoredFeatures):
            return scores(x, y.features, sums), self._quick_test(x, y, sums, expected)
        # The model's fit has used up whatever the base says of x, where the events are expected.
        left = x.values - x.values @ self.projection.T @ adjustment.basis
        squares = np.square(left) * (adjustment.n / adjustment.freedom)
        variances = _informative(crossed(squares, expected[0]), x, expected[0])
        jumps = crossed(squares * left, expected[1]) / variances
        means = (
            sets.at_risk(left[..., sets.order] * self.risks)[..., sets.events]
            / sets.at_risk(self.risks)[sets.events]
        )
        variances[:, :, 0, TREND] -= np.minimum(
            np.vecdot(means, means), _MOST_DRIFT * (squares @ self.expected[1, TREND])
        )
        deviates = _poisson_deviates(sums, variances, jumps)
        if adjustment.covariates and not quick:
            # The model may be wrong, so the spread that was seen must bear out most of this.
            seen = np.abs(row_deviates(RowTerms(x, adjustment), y, sums))
            deviates = deviates.clip(-_TRUST * seen, _TRUST * seen)
        log_p = combined(deviates, y.weights(x), x.squares, y.totals)
        if LEVEL in x.shapes:
            covariances = left * self.expected[1, TREND] @ left.mT - means @ means.mT
            # Bartlett's correction: a count that expects m has a mean deviance of 1 + 1 / 6m.
            deviates /= np.sqrt(1 + np.minimum(jumps**2 / variances, 1) / 6)
            together = _chi_square(deviates[..., TREND], covariances, x.squares > 0)
            log_p = either([log_p, together, together], log_p.shape)
        return scores(x, y.features, sums), log_p

    def _quick_test(
        self, x: StoredFeatures, y: RowTerms, sums: FloatArray, expected: list[FloatArray]
    ) -> FloatArray:
        """Test from the stored entries alone, as if the base took as much from every row."""
        weights, whole = self.expected[1, TREND], replace(x, fit=x.fit.of_mean).squares
        variances, cubes = map(x.powers_crossed, (2, 3), [weights] * 2, expected)
        variances = _informative(variances, x, expected[0])
        shares = (np.maximum(x.squares, 1e-300) / np.maximum(whole, 1e-300))[..., None, None]
        deviates = _poisson_deviates(sums, variances * shares, cubes / variances)
        return combined(deviates, y.weights(x), x.squares, y.totals)


def _informative(variances: FloatArray, x: Features, expected: FloatArray) -> FloatArray:
    """Make a variance infinite if it is mere rounding, as where no carrier is ever at risk."""
    usual = np.multiply.outer(x.squares, expected.mean(axis=2))
    return np.where(variances > _ROUNDING * usual, variances, np.inf)


def _poisson_deviates(sums: FloatArray, variances: FloatArray, jumps: FloatArray) -> FloatArray:
    """Turn sums into normal deviates, as if each were a Poisson count of such jumps."""
    excess = (sums * jumps / variances).clip(_LEAST_EXCESS)
    excess[np.abs(excess) < 1e-4] = 1e-4
    entropies = (1 + excess) * np.log1p(excess) - excess
    return sums / np.abs(excess) * np.sqrt(2 * entropies / variances)


def _chi_square(deviates: FloatArray, covariances: FloatArray, are_used: BoolArray) -> FloatArray:
    """Return the log p-value of the sum of each category's (levels, 1) squared deviates.

    Its law is Satterthwaite's. To invert the covariances, as the log-rank test does, would double
    the false positives of many small levels.
    """
    from scipy.special import chdtrc

    scales = are_used / np.sqrt(np.diagonal(covariances, 0, 1, 2).clip(1e-12))
    correlations = covariances * scales[:, None] * scales[..., None]
    count, squares = are_used.sum(axis=1), np.vecdot(np.square(deviates[..., 0]), are_used)
    scale = count / np.square(correlations).sum(axis=(1, 2)).clip(1.0)
    return np.log(chdtrc(count * scale, squares * scale).clip(1e-300))[:, None]


def martingale_features(times: FloatArray, events: BoolArray, adjustment: Adjustment) -> Features:
    return CensoredTime(times, events, adjustment).features


def _cox_risks(sets: _RiskSets, columns: FloatArray) -> FloatArray:
    """Fit by Newton's method, and halve its steps until the partial likelihood rises."""
    events, ridge = sets.events, _RIDGE * np.eye(len(columns))

    def fit(beta: FloatArray) -> tuple[float, FloatArray]:
        risks = np.exp(np.clip(beta @ columns, -12, 12))
        likelihood = np.log(risks / sets.at_risk(risks))[events].sum()
        return likelihood - _RIDGE * beta @ beta / 2, risks

    beta = np.zeros(len(columns))
    likelihood, risks = fit(beta)
    for _ in range(_MOST_STEPS):
        totals = sets.at_risk(risks)
        expected = risks * sets.until(events / totals)
        means = sets.at_risk(columns * risks)[:, events] / totals[events]
        gradient = columns @ (events - expected) - _RIDGE * beta
        step = np.linalg.solve((columns * expected) @ columns.T - means @ means.T + ridge, gradient)
        while gradient @ step > 1e-10 and (tried := fit(beta + step))[0] < likelihood:
            step /= 2
        if gradient @ step <= 1e-10:
            break
        beta, (likelihood, risks) = beta + step, tried
    return risks
