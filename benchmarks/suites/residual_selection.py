"""In how many of 20 seeds the selected inputs are exactly the true ones. The tables have 1,000
rows and 10 inputs; the Henon map has 1,000 steps and 10 candidate lags. Series and subjects
have 300 rows and 5 inputs."""

import time
from functools import partial

import numpy as np
from oracles.regressions import TRUE_INPUTS, henon
from scipy.signal import lfilter

from benchmarks.harness import Figure, duration
from covaria.tasks.modelling.lags import select_lags
from covaria.tasks.modelling.selection import select_inputs
from covaria.tasks.modelling.weighting import weight_inputs
from covaria.tasks.tables.screening import screen

SEEDS = 20


def recoveries(label, select, draw, truth, at_least):
    start = time.perf_counter()
    found = [select(*draw(np.random.default_rng(seed))) for seed in range(SEEDS)]
    found = [getattr(one, "selected", one) for one in found]
    detail = f"{duration((time.perf_counter() - start) / SEEDS)} each"
    return Figure(label, found.count(truth), f"of {SEEDS}", at_least=at_least, detail=detail)


def iteratively(X, y):
    result = screen(X, y, iterative=5, pvalues=False)
    return sorted(result.top(result.n_worthwhile))


def wide(shape, rng):
    """The pairs of Passemiers et al. (arXiv 2304.02383), among 2,048 columns."""
    X = rng.uniform(-0.5, 0.5, (1000, 2048))
    u, v = X[:, 5], X[:, 1900]
    targets = {"XOR": u * v > 0, "RING": np.abs(np.hypot(u, v) - 0.35) <= 0.1151}
    return X, targets.get(shape, rng.random(1000) < 0.5)


def series(memory, effect, rng):
    both = lfilter([1], [1, -memory], rng.normal(size=(300, 6)), axis=0)
    return both[:, :5], both[:, 5] + effect * both[:, 2]


def subjects(effect, rng):
    """Sixty, whose rows lie in no order."""
    labels = rng.permutation(300) % 60
    traits = rng.normal(size=(60, 6))[labels]
    return traits[:, :5], traits[:, 5] + effect * traits[:, 2], labels


def by_subject(X, y, labels):
    return select_inputs(X, y, clusters=labels)


def run():
    for shape, truth in [("XOR", [5, 1900]), ("RING", [5, 1900]), ("noise", [])]:
        label = f"iterative, {shape} among 2,048 columns"
        yield recoveries(label, iteratively, partial(wide, shape), truth, 18)
    for effect, truth, what in [(0, [], "no driver"), (2, [2], "one driver")]:
        for name, select, draw in [
            ("walks", select_inputs, partial(series, 1.0, effect)),
            ("AR(0.95) series", select_inputs, partial(series, 0.95, effect)),
            ("subjects", by_subject, partial(subjects, effect)),
        ]:
            yield recoveries(f"select_inputs, {name}, {what}", select, draw, truth, 18)
    for select, at_least in [(select_inputs, 18), (weight_inputs, None)]:
        for problem, truth in TRUE_INPUTS.items():
            label = f"{select.__name__}, {problem.__name__.replace('_', ' ')}"
            yield recoveries(label, select, problem, truth, at_least)
    yield recoveries("select_lags, Henon map", select_lags, lambda rng: [henon(rng)], [1, 2], SEEDS)
