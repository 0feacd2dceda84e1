"""Problems with known answers, for the tests and benchmarks of residual variance."""

import numpy as np

NOISES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "t": lambda rng, n: rng.standard_t(5, n) / np.sqrt(5 / 3),
    "chi-square": lambda rng, n: (rng.chisquare(3, n) - 3) / np.sqrt(6),
}
"""Each with variance 1."""
SINC_VARIANCES = 8.4e-4, 0.0855, 11.19


def noisy_sinc(rng, noise, variance, n=2000):
    """x, y and the variance of the noise as drawn."""
    x, errors = rng.uniform(size=n), np.sqrt(variance) * NOISES[noise](rng, n)
    return x, np.sinc(5 * x) + errors, errors.var()


def friedman(rng, n=1000, inputs=10):
    X = rng.uniform(size=(n, inputs))
    a, b, c, d, e = X.T[:5]
    return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=n)


def interaction(rng, n=1000, inputs=10):
    X = rng.uniform(-1, 1, (n, inputs))
    return X, X[:, 0] * X[:, 1] + rng.normal(0, 0.1, n)


def pure_noise(rng, n=1000, inputs=10):
    return rng.uniform(size=(n, inputs)), rng.normal(size=n)


TRUE_INPUTS = {friedman: [0, 1, 2, 3, 4], interaction: [0, 1], pure_noise: []}


def henon(rng, n=1000):
    x = list(rng.uniform(0, 0.2, 2))
    for _ in range(n + 100):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[-n:])


# Bach and Jordan's normal mixtures: relative weights, means and standard deviations.
_MIXTURES = {
    "g": ([1, 1], [-0.5, 0.5], 0.15),
    "h": ([1, 1], [-0.5, 0.5], 0.4),
    "i": ([1, 1], [-0.5, 0.5], 0.5),
    "j": ([1, 3], [-0.5, 0.5], 0.15),
    "k": ([1, 2], [-0.7, 0.5], 0.4),
    "l": ([1, 2], [-0.7, 0.5], 0.5),
    "m": ([1, 2, 2, 1], [-1, -0.33, 0.33, 1], 0.16),
    "n": ([1, 2, 2, 1], [-1, -0.2, 0.2, 1], [0.2, 0.3, 0.3, 0.2]),
    "o": ([1, 2, 2, 1], [-0.7, -0.2, 0.2, 0.7], [0.2, 0.3, 0.3, 0.2]),
    "p": ([1, 1, 2, 1], [-1, 0.3, -0.3, 1.1], 0.2),
    "q": ([1, 3, 2, 0.5], [-1, -0.2, 0.3, 1], [0.2, 0.3, 0.2, 0.2]),
    "r": ([1, 2, 2, 1], [-0.8, -0.2, 0.2, 0.5], [0.22, 0.3, 0.3, 0.2]),
}
_OTHERS = {
    "a": lambda rng, size: rng.standard_t(3, size),
    "b": lambda rng, size: rng.laplace(size=size),
    "c": lambda rng, size: rng.uniform(size=size),
    "d": lambda rng, size: rng.standard_t(5, size),
    "e": lambda rng, size: rng.exponential(size=size),
    "f": lambda rng, size: rng.choice([-1, 1], size) + rng.laplace(0, 0.5 / np.sqrt(2), size),
}
DENSITIES = [*_OTHERS, *_MIXTURES]


def sources(rng, density, n, count=2):
    """Standardised draws from one of Bach and Jordan's (2002) 18 densities."""
    if density in _OTHERS:
        draws = _OTHERS[density](rng, (n, count))
    else:
        weights, means, deviations = np.broadcast_arrays(*_MIXTURES[density])
        part = rng.choice(len(weights), (n, count), p=weights / weights.sum())
        draws = rng.normal(means[part], deviations[part])
    return (draws - draws.mean(axis=0)) / draws.std(axis=0)


def waves(n=2000):
    """A sine, a square wave and a sawtooth, standardised."""
    t = np.arange(n)
    signals = np.column_stack([np.sin(t / 13), np.sign(np.sin(t / 21 + 1)), t / 47.3 % 1])
    return (signals - signals.mean(axis=0)) / signals.std(axis=0)


def random_mixing(rng, count):
    """With a condition number of at most 2."""
    left, _, right = np.linalg.svd(rng.normal(size=(count, count)))
    return left * rng.uniform(1, 2, count) @ right


def amari_error(unmixing, mixing):
    """0 for a perfect separation; for two sources, about the tangent of the angle missed by."""
    p = np.abs(unmixing @ mixing)
    return sum((p.sum(axis) / p.max(axis) - 1).sum() for axis in (0, 1)) / (2 * len(p))
