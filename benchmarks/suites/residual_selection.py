"""In how many of 20 seeds the selected inputs are exactly the true ones. The tables have 1,000
rows and 10 inputs; the Henon map has 1,000 steps and 10 candidate lags."""

import time

import numpy as np

from benchmarks.harness import Figure, duration
from covaria.tasks.modelling.lags import select_lags
from covaria.tasks.modelling.selection import select_inputs
from covaria.tasks.modelling.weighting import weight_inputs
from tests.oracles.regressions import TRUE_INPUTS, henon

SEEDS = 20


def recoveries(label, select, draw, truth, at_least):
    start = time.perf_counter()
    found = [select(*draw(np.random.default_rng(seed))).selected for seed in range(SEEDS)]
    detail = f"{duration((time.perf_counter() - start) / SEEDS)} each"
    return Figure(label, found.count(truth), f"of {SEEDS}", at_least=at_least, detail=detail)


def run():
    for select, at_least in [(select_inputs, 18), (weight_inputs, None)]:
        for problem, truth in TRUE_INPUTS.items():
            label = f"{select.__name__}, {problem.__name__.replace('_', ' ')}"
            yield recoveries(label, select, problem, truth, at_least)
    yield recoveries("select_lags, Henon map", select_lags, lambda rng: [henon(rng)], [1, 2], SEEDS)
