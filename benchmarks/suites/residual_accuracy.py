"""How well each method estimates the noise. The first rows are the paper's toy problem at
n = 2,000: the median error against the noise as drawn, at the worst of three distributions and
three variances. The rest give n MSE / (2 sigma^4), which is 1 for an efficient estimator, as a
geometric mean over a gentle and a rough function on uniform and on normal inputs. "grid" is left
out, as the inputs are scattered."""

from itertools import product

import numpy as np
from oracles.regressions import NOISES, SINC_VARIANCES, noisy_sinc

from benchmarks.harness import Figure
from covaria.noise.methods import METHODS
from covaria.tasks.modelling.noise import estimate_noise, residual_variance

SIGMA = 0.3
DESIGNS, DRAWS = 3, 20


def toy_problem(method):
    medians = {}
    for noise, variance in product(NOISES, SINC_VARIANCES):
        draws = (noisy_sinc(np.random.default_rng(seed), noise, variance) for seed in range(21))
        errors = [residual_variance(x, y, method=method) / true - 1 for x, y, true in draws]
        medians[f"{noise} noise of variance {variance}"] = 100 * float(np.median(np.abs(errors)))
    worst = max(medians, key=medians.get)
    return Figure(f"sinc, {method}: median error", medians[worst], "%", at_most=3, detail=worst)


def inefficiency(method, dimension, n):
    logs = []
    for inputs, frequency in product(("uniform", "normal"), (1, 4)):
        rng, errors = np.random.default_rng(0), []
        for _ in range(DESIGNS):
            shape = n, dimension
            X = rng.uniform(-1.73, 1.73, shape) if inputs == "uniform" else rng.normal(size=shape)
            signal = np.sin(frequency * X / np.sqrt(dimension)).sum(axis=1) / np.sqrt(dimension)
            Y = signal[:, None] + rng.normal(0, SIGMA, (n, DRAWS))
            errors.append(residual_variance(X, Y, method=method) - SIGMA**2)
        logs.append(np.log(n * np.mean(np.square(errors)) / (2 * SIGMA**4)))
    return float(np.exp(np.mean(logs)))


def run():
    yield from map(toy_problem, ("auto", "muller"))
    for dimension, n in product((1, 2, 5), (30, 100, 500, 5_000)):
        names = [
            name
            for name, method in METHODS.items()
            if name != "grid" and (dimension == 1 or not method.one_input)
        ]
        errors = {name: inefficiency(name, dimension, n) for name in names}
        chosen = estimate_noise(np.random.default_rng(0).random((n, dimension)), range(n)).method
        listed = ", ".join(f"{name} {errors[name]:.3g}" for name in sorted(names, key=errors.get))
        yield Figure(
            f"{dimension}-D, n = {n:,}: auto ({chosen}) over the best",
            inefficiency("auto", dimension, n) / min(errors.values()),
            at_most=1.5,
            detail=listed,
        )
