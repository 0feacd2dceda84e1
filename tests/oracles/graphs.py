"""Tables drawn from a random acyclic graph, whose direct links are therefore known."""

import numpy as np

CURVES = (lambda x: x, lambda x: np.tanh(2 * x), np.abs, lambda x: np.sin(2 * x), np.square)


def mixed_graph(n, width, rng, gaps=0.0):
    """Return columns of numbers, counts, flags and labels, and the pairs of parent and child.

    A child sees its parents as they are recorded, so no hidden variable links two columns.
    """
    table, drivers, edges = {}, [], set()
    for child in range(width):
        parents = rng.choice(child, min(child, rng.choice(3, p=[0.15, 0.5, 0.35])), replace=False)
        parts = [_standard(drivers[at](rng)) * rng.uniform(0.5, 1.2) for at in parents]
        if len(parts) == 2 and rng.random() < 0.3:
            parts.append(0.5 * np.tanh(parts[0]) * parts[1])
        edges |= {(f"x{at}", f"x{child}") for at in parents}
        z = _standard(sum(parts) + rng.normal(size=n)).clip(-3, 3)
        kind = rng.choice(["number", "skewed", "count", "flag", "label"], p=[0.4] + [0.15] * 4)
        if kind == "label":
            codes = rng.permutation(4)[np.digitize(z, [-0.7, 0, 0.7])]
            cells = np.array(list("abcd"), object)[codes]
            drivers.append(lambda rng, codes=codes: rng.normal(size=4)[codes])
        elif kind == "flag":
            cells = (z > 0.3) * 1.0
            drivers.append(lambda rng, cells=cells: cells)
        else:
            cells = {"number": z, "skewed": np.exp(z), "count": rng.poisson(np.exp(1 + z)) * 1.0}[
                kind
            ]
            seen = _standard(np.log1p(cells)) if kind == "count" else z
            drivers.append(lambda rng, seen=seen: CURVES[rng.integers(len(CURVES))](seen))
        table[f"x{child}"] = np.where(
            rng.random(n) < gaps, None if kind == "label" else np.nan, cells
        )
    return table, edges


def _standard(x):
    return (x - x.mean()) / x.std()
