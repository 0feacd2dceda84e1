"""How many columns the default screen must keep on Huo's models, beside DC-SIS.

The samples are those of `screening_tables`. Give `n p replications` to run another case.
"""

import sys

import numpy as np

import covaria as cv
from experiments.figures import print_table
from experiments.screening_tables import ACTIVE, CASES, PUBLISHED, QUANTILES, draw


def model_sizes(X, targets):
    """Return (method, model): the worst rank of an active column, by DC-SIS and by default."""
    scores = cv.matrix(X, targets, measure="dcor").values
    rankings = [cv.screen(X, y).ranking for y in targets.values()]
    default = [np.argsort(ranking)[ACTIVE].max() + 1 for ranking in rankings]
    return (scores >= scores[ACTIVE].min(axis=0)).sum(axis=0), default


if __name__ == "__main__":
    n, p, replications = map(int, sys.argv[1:] or CASES[0])
    rng = np.random.default_rng([n, p])
    models = list(draw(rng, 4, 22)[1])
    sizes = np.array([model_sizes(*draw(rng, n, p)) for _ in range(replications)])
    rows = []
    for model, ours in zip(models, np.quantile(sizes, QUANTILES, axis=0).T, strict=True):
        published = PUBLISHED.get((n, p), {}).get(model, [""])[-1].replace(" ", ", ")
        rows.append(
            [model, published, *(", ".join(f"{q:g}" for q in one.round(1)) for one in ours)]
        )
    print_table(["model", "DC-SIS, published", "DC-SIS, ours", "the default"], rows)
