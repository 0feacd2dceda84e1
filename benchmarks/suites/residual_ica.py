"""The mean Amari error of `ica`, times 100, on two sources from each of Bach and Jordan's 18
densities, 20 runs each. scikit-learn's FastICA, with its defaults, gets the same mixtures.
Then many sources on 5,000 rows, beside python-picard with its defaults."""

import warnings
from itertools import product

import numpy as np
from oracles.regressions import DENSITIES, amari_error, random_mixing, sources, waves
from picard import picard
from sklearn.datasets import load_sample_image
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.image import extract_patches_2d

from benchmarks.harness import Figure, duration, race
from covaria.tasks.modelling.ica import ica

RUNS = 20


def fast_ica(X):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return FastICA(random_state=0).fit(X).components_


def by_picard(X):
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # did not converge
        whitening, rotation, _ = picard(X.T, random_state=0)
    return rotation @ whitening


def by_contrast(contrast):
    return lambda X: ica(X, contrast=contrast).unmixing


def mean_error(separate, draw, cases, runs=RUNS):
    errors = []
    for seed, (case, _) in enumerate(product(cases, range(runs))):
        rng = np.random.default_rng(seed)
        truth = draw(rng, case)
        mixing = random_mixing(rng, truth.shape[1])
        errors.append(amari_error(separate(truth @ mixing.T), mixing))
    return 100 * float(np.mean(errors))


MANY = {
    "Laplace": lambda rng, count: sources(rng, "b", 5_000, count),
    "t with 5 degrees of freedom": lambda rng, count: sources(rng, "d", 5_000, count),
    "any of the 18 densities": lambda rng, count: np.hstack(
        [sources(rng, density, 5_000, 1) for density in rng.choice(DENSITIES, count)]
    ),
}


def many_sources():
    for (label, draw), count in product(MANY.items(), (8, 16, 32)):
        ours, peer = (
            mean_error(separate, draw, [count], runs=64 // count)
            for separate in (lambda X: ica(X).unmixing, by_picard)
        )
        detail = f"{ours:.3g} against {peer:.3g}"
        yield Figure(
            f"over Picard, {count} sources, {label}", ours / peer, at_most=1, detail=detail
        )

    rng = np.random.default_rng(0)
    photograph = load_sample_image("china.jpg").mean(axis=2)
    patches = extract_patches_2d(photograph, (4, 8), max_patches=5_000, random_state=0)
    for label, X in {
        "Laplace sources": MANY["Laplace"](rng, 32) @ random_mixing(rng, 32),
        "patches of scikit-learn's photograph": patches.reshape(-1, 32),
    }.items():
        (ours, peer), _ = race(lambda X=X: ica(X), lambda X=X: by_picard(X), rounds=1)
        detail = f"{duration(ours)} against {duration(peer)}"
        yield Figure(f"time over Picard's, 32 x 5,000, {label}", ours / peer, "x", None, 10, detail)


def run():
    yield from many_sources()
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
