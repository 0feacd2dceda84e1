"""Fits the constants of `structure/detection.py`: python -m benchmarks.fit_series_rule

Only pairs whose verdict turns on the rule count in full. The real tables are the fitting half of
`real_tables`; the suite `row_order` reports on the other half.
"""

import numpy as np
import pandas as pd
from oracles.series_models import SERIES, autoregressive, walk
from sklearn.linear_model import LogisticRegression

import covaria as cv
from benchmarks import order_examples, real_tables
from covaria.data.timeline import Timeline
from covaria.data.variables import Kind, Variables
from covaria.inference.features import features_of
from covaria.structure.detection import Signs, figures
from covaria.structure.independent import Shown

MORE_SERIES = [
    autoregressive(0.5),
    autoregressive(0.98),
    lambda rng, n, p: autoregressive(0.9)(rng, n, p).cumsum(axis=0),
    lambda rng, n, p: walk(rng, n, p).round(),
    lambda rng, n, p: rng.poisson(np.exp(1 + 0.3 * autoregressive(0.95)(rng, n, p))),
]


def groups(rng):
    """Yield whether a group's tables are series, its weight, and the tables."""
    tables = list(real_tables.cross_sections(for_fitting=True))
    yield False, 4, tables
    yield False, 6, [real_tables.sorted_by_two(table, rng) for table in 2 * tables]
    yield True, 4, [np.c_[pair] for pair in real_tables.unrelated_series(2000, for_fitting=True)]
    for model in [*(SERIES[name] for name in SERIES if "subjects" not in name), *MORE_SERIES]:
        yield True, 0.3, [model(rng, n, 10) for n in (60, 100, 300, 300, 1000, 3000)]
    for model, weight in order_examples.SORTED.items():
        yield False, weight, [model(rng, n) for n in (60, 200, 1000, 3000) * 6]


def signs_of(column):
    is_number = column.dtype.kind in "biuf"
    values = Variables(Kind.NUMBER, column.to_numpy(float)[None]) if is_number else None
    values = values or Variables.of_codes(column.factorize()[0])
    return Signs(Shown(values, features_of(values)), Timeline(np.arange(len(column))))


def pairs_of(table, is_series):
    """Yield the figures and the weight of each pair that counts towards an error rate."""
    options = {"duplicates": "keep", "guard": False, "method": "analytic"}
    plain, serial = (cv.matrix(table, serial=one, **options).pvalues for one in (False, True))
    signs = [signs_of(column) for _, column in pd.DataFrame(table).items()]
    for i, j in zip(*np.triu_indices(len(signs), 1), strict=True):
        if is_series or plain[i, j] < 1e-6:
            x, y, is_decided = signs[i], signs[j], plain[i, j] < 0.05 < serial[i, j]
            is_asked = all(one.has_memory[0] and not one.steps.is_formula[0] for one in (x, y))
            weight = 1.0 if is_decided else 0.1 * (not is_series)
            yield [*figures(x.steps, y.steps)[0, 0], is_asked * weight]


def main():
    parts = []
    for is_series, weight, tables in groups(np.random.default_rng(0)):
        pairs = np.array([pair for table in tables for pair in pairs_of(table, is_series)])
        pairs[:, -1] *= weight / len(pairs)
        parts.append(np.c_[pairs, np.full(len(pairs), is_series)])
    pairs = np.vstack(parts)
    X, (weights, is_series) = pairs[:, :-2], pairs[:, -2:].T
    scales = X[weights > 0].std(axis=0)
    fit = LogisticRegression(C=3000, max_iter=1000, tol=1e-8)
    fit.fit(X / scales, is_series, sample_weight=weights / weights.sum())
    print(f"INTERCEPT, WEIGHTS = {fit.intercept_[0]:.2f}, {(fit.coef_[0] / scales).round(2)}")


if __name__ == "__main__":
    main()
