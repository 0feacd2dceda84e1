"""Every measure's power against eight kinds of dependence, and what a screen with it costs.

Power is at level 0.05 and n = 100, from 400 samples of each kind. The critical value comes from
800 samples of the same margins made independent, so every measure is held to the same level.
"""

import time

import numpy as np

import covaria as cv
from covaria.data.variables import Kind, Variables
from covaria.executors.threads import running
from covaria.measures import CATALOGUE, Pairs
from experiments.figures import grid, print_table, save

N, SAMPLES = 100, 400
COST_SHAPE = (1000, 40)


def relationships(rng):
    x, (e, f) = rng.uniform(-1, 1, (SAMPLES, N)), rng.normal(size=(2, SAMPLES, N))
    return {
        "line": (x, x + 1.9 * e),
        "line, outliers": (x, x + 0.8 * e / f),
        "parabola": (x, x**2 + 0.65 * e),
        "wave": (x, np.sin(2 * np.pi * x) + 1.4 * e),
        "fast wave": (x, np.sin(8 * np.pi * x) + 1.1 * e),
        "circle": (np.cos(np.pi * x) + 0.2 * f, np.sin(np.pi * x) + 0.2 * e),
        "spread": (x, (1 + 0.55 * x) * e),
        "local bump": (x, 2.2 * (np.abs(x - 0.3) < 0.08) + e),
    }


def power(measure, x, y):
    with running(progress=False):
        xs = measure.prepare(Variables(Kind.NUMBER, x))
        dependent, *null = (
            measure.strength(
                measure.score(
                    xs,
                    measure.prepare(Variables(Kind.NUMBER, np.roll(y, shift, 0))),
                    Pairs(SAMPLES),
                )
            )
            for shift in range(3)
        )
    return np.mean(dependent > np.quantile(null, 0.95))


def seconds_per_column(name, X, y):
    times = []
    for _ in range(3):
        start = time.process_time()
        cv.screen(X, y, measure=name, pvalues=False, n_jobs=1)
        times.append(time.process_time() - start)
    return min(times) / X.shape[1]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    kinds, X, y = relationships(rng), rng.normal(size=COST_SHAPE), rng.normal(size=COST_SHAPE[0])
    powers = {name: [power(m, *xy) for xy in kinds.values()] for name, m in CATALOGUE.items()}
    costs = {name: seconds_per_column(name, X, y) for name in CATALOGUE}
    names = sorted(CATALOGUE, key=costs.get)

    figure, ((heat, cost),) = grid(1, 2, (9.5, 7.5), sharey=True, width_ratios=[2.2, 1])
    heat.imshow([powers[name] for name in names], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate([powers[name] for name in names]):
        colour = "white" if value > 0.6 else "black"
        heat.text(column, row, f"{value:.0%}", ha="center", va="center", color=colour, size=8)
    heat.set_xticks(range(len(kinds)), kinds, rotation=35, ha="right")
    heat.set_yticks(range(len(names)), names)
    heat.set_title(f"Power at level 0.05, n = {N}")
    cost.barh(range(len(names)), [1e3 * costs[name] for name in names], log=True, color="grey")
    cost.set(title=f"Cost, n = {COST_SHAPE[0]:,}", xlabel="CPU ms a column")
    save(figure, "power_and_cost")
    print_table(
        ["measure", *kinds, "mean", "ms"],
        [
            [
                name,
                *(f"{100 * v:.0f}" for v in [*powers[name], np.mean(powers[name])]),
                f"{1e3 * costs[name]:.2g}",
            ]
            for name in names
        ],
    )
