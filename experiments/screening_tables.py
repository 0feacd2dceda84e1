"""How many columns SIS, SIRS and DC-SIS must keep to hold the four active ones.

Example 1 of Li, Zhong and Zhu (2012), as in Huo's talk. Give `n p replications` to run one case.
"""

import sys

import numpy as np
from scipy.signal import lfilter

import covaria as cv
from experiments.figures import grid, print_table, save

CASES = [(200, 2000, 500), (200, 5000, 500), (20_000, 2000, 50)]
METHODS = {"SIS": "pearson", "SIRS": "sirs", "DC-SIS": "dcor"}
ACTIVE = [0, 1, 11, 21]
QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
PUBLISHED = {  # Huo (2017): the quantiles for SIS, SIRS and DC-SIS
    (200, 2000): {
        "1.a": ["4 4 5 7 21.2", "4 4 5 7 45.1", "4 4 4 6 18"],
        "1.b": [
            "68 578.5 1180.5 1634.5 1938",
            "232.9 871.5 1386 1725.2 1942.4",
            "5 9 24.5 73 345.1",
        ],
        "1.c": ["395.9 1037.2 1438 1745 1945.1", "238.5 805 1320 1697 1946", "6 10 22 59 324.1"],
        "1.d": ["130.5 611.2 1166 1637 1936.5", "42 304.2 797 1432.2 1846.1", "4 5 9 41 336.2"],
    },
    (20_000, 2000): {
        "1.a": ["4 4 6 10 22", "4 5 6 10 20", "4 5 6 9 20"],
        "1.b": ["76 551 1180 1592 1918", "237 814 1269 1739 1959", "4 6 8 11 14"],
        "1.c": ["591 922 1364 1781 1941", "342 827 1354 1637 1930", "6 6 6 8 11"],
        "1.d": ["8 237 726 1310 1827", "58 273 919 1444 1878", "4 4 6 8 1001"],
    },
}


def draw(rng, n, p):
    """Normal columns with correlation 0.5 ** |i - j|, and a target for each model."""
    innovations = rng.standard_normal((n, p))
    innovations[:, 1:] *= np.sqrt(0.75)
    X = lfilter([1], [1, -0.5], innovations)
    x1, x2, x12, x22 = X[:, ACTIVE].T
    step, noise = x12 < 0, rng.normal(size=n)
    b = np.where(rng.random(4) < 0.4, -1, 1) * (4 * np.log(n) / n**0.5 + abs(rng.normal(size=4)))
    targets = {
        "1.b": 2 * b[0] * x1 * x2 + 3 * b[1] * step + 2 * b[2] * x22 + noise,
        "1.c": 2 * b[0] * x1 * x2 + 3 * b[1] * step * x22 + noise,
    }
    for signs, second in [("", np.copysign(b[1], b[0])), (", free signs", b[1])]:
        shared = 2 * b[0] * x1 + 0.5 * second * x2 + 3 * b[2] * step
        targets["1.a" + signs] = shared + 2 * b[3] * x22 + noise
        targets["1.d" + signs] = shared + np.exp(2 * abs(x22)) * noise
    return X, dict(sorted(targets.items()))


def model_sizes(X, targets):
    """(method, model): the worst rank of an active column. One matrix holds every screen."""
    strengths = np.abs([cv.matrix(X, targets, measure=name).values for name in METHODS.values()])
    return (strengths >= strengths[:, ACTIVE].min(axis=1, keepdims=True)).sum(axis=1)


def run_case(n, p, replications):
    rng = np.random.default_rng([n, p])
    models = list(draw(rng, 4, 22)[1])
    sizes = np.array([model_sizes(*draw(rng, n, p)) for _ in range(replications)])
    quantiles = np.quantile(sizes, QUANTILES, axis=0).T
    rows = []
    for model, ours in zip(models, quantiles, strict=True):
        if published := PUBLISHED.get((n, p), {}).get(model):
            rows.append([model, "published", *(cell.replace(" ", ", ") for cell in published)])
        rows.append([model, "ours", *(", ".join(f"{q:g}" for q in one.round(1)) for one in ours)])
    print(f"\nn = {n:,}, p = {p:,}, {replications} replications\n")
    print_table(["model", "", *METHODS], rows)
    return models, sizes


if __name__ == "__main__":
    cases = [tuple(map(int, sys.argv[1:]))] if sys.argv[1:] else CASES
    figure, axes = grid(len(cases), 4, (11, 2.6 * len(cases)), sharey=True)
    for case, row in zip(cases, axes, strict=True):
        models, sizes = run_case(*case)
        row[0].set_ylabel("columns needed\nn = {:,}, p = {:,}".format(*case))
        for panel, model in zip(row, ["1.a", "1.b", "1.c", "1.d"], strict=True):
            by_method = sizes[:, :, models.index(model)]
            panel.boxplot(by_method, whis=(5, 95), showfliers=False, tick_labels=list(METHODS))
            panel.set(title=model, yscale="log")
    if cases is CASES:
        save(figure, "screening")
