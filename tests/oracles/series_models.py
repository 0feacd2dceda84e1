"""Kinds of series. Each takes (rng, n, p) and returns p independent ones as columns."""

import numpy as np
from scipy.signal import lfilter


def autoregressive(*coefficients):
    def model(rng, n, p):
        noise = rng.normal(size=(n + 200, p))
        return lfilter([1], [1, *-np.array(coefficients)], noise, axis=0)[200:]

    return model


def walk(rng, n, p):
    return rng.normal(size=(n, p)).cumsum(axis=0)


def volatile(rng, n, p):
    """GARCH(1, 1): no autocorrelation, but large values come together."""
    values, variance = rng.normal(size=(n + 100, p)), np.ones(p)
    for row in values:
        row *= np.sqrt(variance)
        variance = 0.05 + 0.15 * row**2 + 0.8 * variance
    return values[100:]


def seasonal(rng, n, p):
    phases = 2 * np.pi * np.arange(n)[:, None] / 12 + rng.uniform(0, 2 * np.pi, p)
    return 2 * np.sin(phases) + rng.normal(size=(n, p))


def subjects(share):
    """Five rows each, lying together. `share` of the variance is between subjects."""

    def model(rng, n, p):
        own = rng.normal(size=(n // 5, p)).repeat(5, axis=0)
        return share**0.5 * own + (1 - share) ** 0.5 * rng.normal(size=(n, p))

    return model


def _time(n):
    return np.linspace(0, 1, n)[:, None]


SERIES = {
    "AR(0.9)": autoregressive(0.9),
    "random walk": walk,
    "AR(2) cycle": autoregressive(1.6, -0.9),
    "walk and noise": lambda rng, n, p: walk(rng, n, p) + 2 * rng.normal(size=(n, p)),
    "clustered volatility": volatile,
    "two regimes": lambda rng, n, p: np.sign(autoregressive(0.9)(rng, n, p)),
    "walk with drift": lambda rng, n, p: walk(rng, n, p) + 0.3 * n * _time(n),
    "season of 12": seasonal,
    "subjects, half between": subjects(0.5),
    "subjects, all between": subjects(1.0),
}
TRENDS = {
    "trend and noise": lambda rng, n, p: 4 * _time(n) + rng.normal(size=(n, p)),
    "exponential growth": lambda rng, n, p: np.exp(5 * _time(n) + 0.1 * rng.normal(size=(n, p))),
}
"""Only a time order tells these from a sorted table."""
