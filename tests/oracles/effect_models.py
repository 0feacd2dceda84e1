"""Simulated studies whose true curve is known: a relation, seen through one kind of trouble."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit, ndtr

CURVES = {
    "line": ("rising", lambda x: 0.6 * x),
    "valley": ("valley", lambda x: 0.6 * x**2),
    "flag": ("rising", lambda x: 1.2 * x),
    "rate": ("falling", lambda x: -1.2 * x),
    "hazard": ("rising", lambda x: 0.6 * x),
    "peak": ("peak", lambda x: 2 * np.exp(-((x - 0.3) ** 2))),
    "wave": ("wave", lambda x: np.sin(2.5 * x)),
    "plateau": ("rising", lambda x: np.tanh(2 * x)),
}
TROUBLES = ["plain", "covariates", "uneven noise", "series", "subjects"]


@dataclass
class Study:
    x: np.ndarray
    y: np.ndarray
    options: dict
    shape: str
    truth: object
    """The curve, up to a constant: a mean, a rate or a log hazard."""

    def covers(self, effect):
        true = self.truth(np.float64(effect.at)) - self.truth(np.float64(effect.against))
        return effect.low <= (np.exp(true) if "event" in self.options else true) <= effect.high


def study(rng, relation, trouble, n, is_uniform=False):
    """The column and the noise are each standard normal, however their rows depend."""
    (shape, curve), options = CURVES[relation], {}
    x, noise, z = rng.normal(size=(3, n))
    others = np.zeros(n)
    if trouble == "covariates":
        site = rng.integers(0, 3, n)
        x, others = 0.8 * x + 0.6 * z, 0.4 * z + 0.5 * np.cos(2 * z) + 0.3 * (site == 1)
        options["given"] = {"z": z, "site": site.astype(str)}
    elif trouble == "series":
        x, noise = lfilter([0.6], [1, -0.8], rng.normal(size=(2, n + 50)))[:, 50:]
    elif trouble == "subjects":
        options["clusters"] = subjects = np.arange(n) // 5
        x, noise = 0.6 * np.array([x, noise]) + 0.8 * rng.normal(size=(2, n))[:, subjects]
    if relation == "flag":
        x = (x > 0.5) * 1.0
    elif is_uniform:
        x = 4 * ndtr(x) - 2
    if relation == "rate":
        y = (ndtr(noise) < expit(curve(x) + others)) * 1.0
        return Study(x, y, options, shape, lambda v: expit(curve(v)[..., None] + others).mean(-1))
    if relation == "hazard":
        times = -np.log(ndtr(noise)) / np.exp(curve(x) + others)
        ends = rng.exponential(3, n) / (np.exp(x / 2) if trouble == "uneven noise" else 1)
        return Study(x, np.minimum(times, ends), options | {"event": times < ends}, shape, curve)
    if trouble == "uneven noise":
        noise = noise * (0.5 + 1.5 * x if relation == "flag" else 0.8 * np.exp(0.4 * x))
    return Study(x, curve(x) + others + noise, options, shape, curve)
