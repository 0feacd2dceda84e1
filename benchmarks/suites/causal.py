"""The conditional test in causal-learn, against its own KCI and RCIT. The graphs have ten nodes,
two links a node on average, a curve on each link and 1,000 rows. An error is a pair of nodes whose
link, or its direction, differs from that in the true graph's equivalence class."""

import time

import numpy as np
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT
from networkx import DiGraph

from benchmarks.harness import Figure, duration, speedup
from covaria import causal

GRAPHS, NODES, ROWS, LEVEL = 20, 10, 1_000, 0.01
CURVES = [np.tanh, np.square, np.abs, lambda x: np.sin(2 * x), lambda x: x**3, np.positive]


def model(seed):
    """A random graph, and rows from it: each node is a sum of curves of its parents, and noise."""
    rng = np.random.default_rng(seed)
    links = np.triu(rng.random((NODES, NODES)) < 2 / (NODES - 1), 1)
    data = rng.normal(size=(ROWS, NODES))
    for child in range(NODES):
        for parent in np.flatnonzero(links[:, child]):
            effect = CURVES[rng.integers(len(CURVES))](data[:, parent])
            data[:, child] += rng.choice([-1, 1]) * rng.uniform(0.5, 1.5) * effect / effect.std()
        data[:, child] = (data[:, child] - data[:, child].mean()) / data[:, child].std()
    order = rng.permutation(NODES)
    return DiGraph(links[np.ix_(order, order)]), data[:, order]


def search(data, test, **options):
    return pc(data, LEVEL, test, show_progress=False, **options).G.graph


def errors(found, true):
    """In the skeleton, and in all."""
    differs = found != true
    return np.triu((found != 0) != (true != 0)).sum(), np.triu(differs | differs.T).sum()


def one_test(name):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(2_000, 7))
    x, y = np.tanh(z.sum(axis=1)) + rng.normal(size=(2, 2_000)) + rng.normal(size=2_000)
    return lambda: CIT(np.column_stack([x, y, z]), name)(0, 1, range(2, 9))


def run():
    ours = causal.for_causal_learn()
    yield speedup(
        "one test, 2,000 rows and 7 covariates, against KCI",
        one_test(ours),
        one_test("kci"),
        agree=lambda *pvalues: max(pvalues) < 0.001,
        at_least=50,
        rounds=2,
    )
    np.random.seed(0)  # noqa: NPY002 (RCIT draws its features from the global generator)
    counts, seconds = {ours: [], "rcit": []}, {ours: 0.0, "rcit": 0.0}
    for graph, data in map(model, range(GRAPHS)):
        true = search(data, "d_separation", true_dag=graph)
        for test, record in counts.items():
            start = time.perf_counter()
            record.append(errors(search(data, test), true))
            seconds[test] += time.perf_counter() - start
    for label, mine, theirs in zip(
        ["missing or extra links", "errors"], *np.mean(list(counts.values()), axis=1), strict=True
    ):
        yield Figure(
            f"PC's {label} in a graph, over {GRAPHS} graphs, against RCIT",
            mine / theirs,
            at_most=1,
            detail=f"{mine:.2f} against {theirs:.2f}",
        )
    detail = " against ".join(duration(one / GRAPHS) for one in seconds.values())
    yield Figure("PC's speed against RCIT", seconds["rcit"] / seconds[ours], detail=detail)
