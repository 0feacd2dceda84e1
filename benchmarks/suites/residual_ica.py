"""The mean Amari error of `ica`, times 100, on two sources from each of Bach and Jordan's 18
densities, 20 runs each. scikit-learn's FastICA, with its defaults, gets the same mixtures."""

import warnings
from itertools import product

import numpy as np
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from benchmarks.harness import Figure
from covaria.tasks.modelling.ica import ica
from tests.oracles.regressions import DENSITIES, amari_error, random_mixing, sources, waves

RUNS = 20


def fast_ica(X):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return FastICA(random_state=0).fit(X).components_


def by_contrast(contrast):
    return lambda X: ica(X, contrast=contrast).unmixing


def mean_error(separate, draw, cases):
    errors = []
    for seed, (case, _) in enumerate(product(cases, range(RUNS))):
        rng = np.random.default_rng(seed)
        truth = draw(rng, case)
        mixing = random_mixing(rng, truth.shape[1])
        errors.append(amari_error(separate(truth @ mixing.T), mixing))
    return 100 * float(np.mean(errors))


def run():
    default = by_contrast("kernel_predictability")
    for n in (250, 1_000):

        def draw(rng, density, n=n):
            return sources(rng, density, n)

        peer = mean_error(fast_ica, draw, DENSITIES)
        contrasts = {"kernel_predictability": 0.6, "dcor": None}
        for contrast, aim in (contrasts | ({"predictability": None} if n == 250 else {})).items():
            ours = mean_error(by_contrast(contrast), draw, DENSITIES)
            detail = f"{ours:.3g} against {peer:.3g}"
            yield Figure(
                f"{contrast} over FastICA, n = {n:,}", ours / peer, at_most=aim, detail=detail
            )
    for label, draw in {
        "two uniform sources, n = 1,000": lambda rng, _: sources(rng, "c", 1_000),
        "sine, square and sawtooth, n = 2,000": lambda rng, _: waves(),
        "six sources of different densities, n = 2,000": lambda rng, _: np.hstack(
            [sources(rng, density, 2_000, 1) for density in rng.choice(DENSITIES, 6, replace=False)]
        ),
    }.items():
        ours, peer = (mean_error(separate, draw, [None]) for separate in (default, fast_ica))
        yield Figure(label, ours, "", detail=f"FastICA {peer:.3g}")
