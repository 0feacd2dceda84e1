"""`network` against GENIE3 on public data, its false links on simulated graphs, and a wide table.

COVARIA_DATA names a folder that holds dream4/ and sachs/, as CSV files of values and of edges.
GENIE3 is scikit-learn's forest of 100 trees, with the square root of the columns at each split.
"""

import os
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd
from oracles.graphs import mixed_graph
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import average_precision_score

import covaria as cv
from benchmarks.harness import Figure, duration

WIDE = int(os.environ.get("COVARIA_WIDTH", 5000))


def timed(function, *data, **options):
    start = time.process_time()
    return function(*data, **options), time.process_time() - start


def genie3(table):
    X = ((table - table.mean()) / table.std()).to_numpy()
    weights = np.zeros((X.shape[1],) * 2)
    for column in range(X.shape[1]):
        others = np.arange(X.shape[1]) != column
        forest = RandomForestRegressor(100, max_features="sqrt", random_state=0)
        weights[column, others] = forest.fit(X[:, others], X[:, column]).feature_importances_
    return weights + weights.T


def against_genie3(table, edges):
    """Give both areas under the precision-recall curve of undirected edges, and both times."""
    truth = np.zeros((table.shape[1],) * 2, bool)
    truth[*(table.columns.get_indexer(edges[end]) for end in ("source", "target"))] = True
    pairs = np.triu_indices(len(truth), 1)
    (ours, seconds), (theirs, slow) = timed(cv.network, table, n_jobs=1), timed(genie3, table)
    truth = (truth | truth.T)[pairs]
    areas = [average_precision_score(truth, one[pairs]) for one in (ours.values, theirs)]
    return *areas, seconds, slow


def public():
    folder = Path(os.environ["COVARIA_DATA"])
    read = lambda name: pd.read_csv(folder / f"{name}.csv")  # noqa: E731
    sets = [(read(f"dream4/{k}_expression"), read(f"dream4/{k}_edges")) for k in range(1, 6)]
    cv.network(sets[0][0], n_jobs=1)
    ours, theirs, seconds, slow = np.mean([against_genie3(*one) for one in sets], axis=0)
    yield Figure(
        "DREAM4, area", ours / theirs, at_least=1.1, detail=f"{ours:.3f} against {theirs:.3f}"
    )
    detail = f"{duration(seconds)} against {duration(slow)}"
    yield Figure("DREAM4, speed", slow / seconds, at_least=30, detail=detail)
    ours, theirs, seconds, slow = against_genie3(
        np.log(read("sachs/proteins")), read("sachs/edges")
    )
    detail = f"{ours:.3f} against {theirs:.3f}; {duration(seconds)} against {duration(slow)}"
    yield Figure("Sachs, area", ours / theirs, detail=detail)


def simulated(seeds=range(100, 108)):
    """A link is false unless one end is a parent of the other."""
    for n, width, gaps in [
        (200, 20, 0),
        (1000, 20, 0),
        (1000, 20, 0.1),
        (5000, 15, 0),
        (300, 80, 0),
    ]:
        counts = []
        for seed in seeds:
            table, edges = mixed_graph(n, width, np.random.default_rng(seed), gaps)
            found = cv.network(table, n_jobs=1)
            links = set(zip(found.left, found.right, strict=True))
            counts.append(
                [len(links - edges) / max(len(links), 1), len(links & edges) / len(edges)]
            )
        false, power = np.mean(counts, axis=0)
        label = f"false links, {n:,} x {width}" + f", {gaps:.0%} gaps" * bool(gaps)
        yield Figure(label, false, "", at_most=0.12, detail=f"{power:.0%} of the true ones found")


def wide():
    """The peak memory is that of this process, so run this first or alone."""
    X = np.random.default_rng(0).normal(size=(1000, WIDE))
    for at in range(1, WIDE):
        X[:, at] += np.tanh(X[:, at // 2])
    cv.network(X[:, :210], n_jobs=1)
    plain, ours = (timed(task, X, n_jobs=1)[1] for task in (cv.matrix, cv.network))
    detail = f"{duration(ours)} against {duration(plain)}"
    yield Figure(f"1,000 x {WIDE:,}, against matrix", ours / plain, at_most=3, detail=detail)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 977
    yield Figure("its peak memory", peak, "MB", at_most=4000)


def run():
    yield from wide()
    yield from public() if "COVARIA_DATA" in os.environ else ()
    yield from simulated()
