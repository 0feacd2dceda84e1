"""A censored time as features: its martingale residuals (Therneau, Grambsch and Fleming, 1990).

They have mean 0 whatever the censoring depends on, if the hazard given the covariates is right.
Without covariates they are the log-rank scores.
"""

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.inference.adjustment import Adjustment
from covaria.inference.features import BEND, TREND, Features

_MOST_STEPS = 25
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
        """For each row, the sum over the rows that last at least as long."""
        sums = _running(values[..., ::-1])[..., ::-1]
        return sums[..., self.start] - sums[..., self.last]

    def until(self, values: FloatArray) -> FloatArray:
        """For each row, the sum over the rows that last at most as long."""
        sums = _running(values)
        return sums[..., self.stop] - sums[..., self.first]


def _running(values: FloatArray) -> FloatArray:
    return np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)


def martingale_features(times: FloatArray, events: BoolArray, adjustment: Adjustment) -> Features:
    """High for a long life, under Cox's model on the base. A second contrasts early and late."""
    absorbed, n = adjustment.covariates.absorbed, len(times)
    sets = _RiskSets(times, events, absorbed[0] if absorbed else np.zeros(n, np.int64))
    risks = _cox_risks(sets, adjustment.basis[:, sets.order] * np.sqrt(n))
    event_times = np.sort(times[events])
    passed = sum(event_times.searchsorted(times[sets.order], side) for side in ("left", "right"))
    weights = sets.events * np.array([np.ones(n), np.cos(np.pi * passed / (2 * len(event_times)))])
    values = np.empty((1, 2, n))
    values[0][:, sets.order] = risks * sets.until(weights / sets.at_risk(risks)) - weights
    return Features(values, np.array([TREND, BEND]))


def _cox_risks(sets: _RiskSets, columns: FloatArray) -> FloatArray:
    """By Newton's method, with its steps halved until the partial likelihood rises."""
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
