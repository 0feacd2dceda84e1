"""P-values under independence, and their power. A rate is the worst, over the levels, of the real
false-positive rate over the nominal one, for the default, `dcor` or `dcor_bc`, with both variables
of one kind: a million pairs (1,000 columns against 1,000), or 200,000 at n = 10, where p-values
come from permutations. At 0.0001 a million pairs expect 100 false positives, so the Monte Carlo
error is some 10%. The permutation test's power is that of the same statistic against its null
quantile, from two million independent pairs with the same margins."""

from itertools import product

import numpy as np
from oracles import rare
from oracles.nulls import NULLS

import covaria as cv
from benchmarks.harness import Figure, false_positives
from covaria.data.variables import Kind, Variables
from covaria.measures import CATALOGUE, Pairs

LEVELS = np.array([0.05, 0.01, 0.001, 0.0001])
MEASURES = ("dcor", "dcor_bc")


def rates(rng, draw, n, measure):
    batches, width, options = (16, 250, {}) if n >= 30 else (1, 100, {"n_resamples": 49_999})
    found, tests = np.zeros(len(LEVELS)), 0
    for _ in range(batches):
        left, right = draw(rng, (n, 250 if n >= 30 else 2000)), draw(rng, (n, width))
        pvalues = cv.matrix(left, right, measure=measure, pvalues=True, **options).pvalues
        found += (pvalues[..., None] <= LEVELS).sum(axis=(0, 1))
        tests += pvalues.size
    return found / tests / LEVELS


def short_samples(rng, measure, n):
    for name, draw in NULLS.items():
        found = rates(rng, draw, n, measure)
        detail = ", ".join(f"{r:.2f} at {level:g}" for r, level in zip(found, LEVELS, strict=True))
        label = f"false positives, {measure or 'the default'}, {name}, n = {n}"
        yield Figure(label, found.max(), at_most=1.3, detail=detail)


def null_studies(rng):
    worst = {}
    for name, draw in NULLS.items():
        studies = 0
        for _ in range(20):
            result = cv.matrix(draw(rng, (200, 1000)), draw(rng, (200, 100)), pvalues=True)
            ordered = np.sort(result.pvalues, axis=0) * 1000 / np.arange(1, 1001)[:, None]
            studies += (ordered < 0.05).any(axis=0).sum()  # each column is a study of its own
        worst[name] = studies / 20
    name = max(worst, key=worst.get)
    label = "studies of 1,000 null columns with a q-value under 0.05, n = 200"
    return Figure(label, worst[name], "%", at_most=6, detail=f"worst kind: {name}; 2,000 studies")


def few_carriers():
    worst = {}
    for name, target in rare.TARGETS.items():
        for n, carriers in product((40, 200, 2000), (2, 3, 4, 5, 6, 8, 12, 18)):
            table, chances = rare.placements(target(n), carriers)
            rate = rare.worst_rate(cv.screen(table, target(n)).pvalues, chances)
            worst[f"{carriers} carriers in {n:,} against {name}"] = rate
    case, median = max(worst, key=worst.get), np.median(list(worst.values()))
    label = "false positives, a rare genotype against 2 or 3 levels, at the worst level"
    detail = f"exact, by enumeration; worst of {len(worst)} cases: {case}; median {median:.2f}"
    return Figure(label, worst[case], detail=detail)


def aligned(measure, x, y):
    xs, ys = (measure.prepare(Variables(Kind.NUMBER, values)) for values in (x, y))
    scores = measure.score(xs, ys, Pairs(len(x)))
    return scores, np.exp(measure.log_pvalues(xs, ys, Pairs(len(x)), scores))


def power(rng, name):
    for shape, level, effect in [
        ("linear", 0.05, 0.21),
        ("linear", 0.0001, 0.44),
        ("quadratic", 0.05, 0.3),
        ("quadratic", 0.0001, 0.85),
    ]:
        x, noise = rng.normal(size=(2, 10_000, 100))
        y = effect * (x if shape == "linear" else x * x) + noise
        scores, pvalues = aligned(CATALOGUE[name], x, y)
        batches = zip(np.split(x, 50), np.split(np.roll(y, 200, axis=0), 50), strict=True)
        null = np.ravel([cv.matrix(a.T, b.T, measure=name).values for a, b in batches])
        ours, best = (pvalues <= level).mean(), (scores >= np.quantile(null, 1 - level)).mean()
        yield Figure(
            f"power lost, {name}, {shape}, level {level:g}, n = 100",
            100 * (best - ours),
            "points",
            at_most=4 if level == 0.05 else 8,
            detail=f"{ours:.1%} against {best:.1%}",
        )


def long_and_dirty(rng):
    """The default, with its guard; fewer tests, as these are long."""

    def dirty(rng, shape):
        cells = rng.normal(size=shape) * np.where(rng.random(shape) < 2 / shape[0], 1e4, 1)
        return np.where(rng.random(shape) < 0.01, -999, cells)

    for n, width in [(200, 500), (2000, 250), (20_000, 100)]:
        for name, draw in (({} if n == 200 else NULLS) | {"dirty": dirty}).items():
            sides = ((draw(rng, (n, width)), draw(rng, (n, width))) for _ in range(2))
            found = [row for two in sides for row in cv.matrix(*two, pvalues=True).pvalues]
            yield false_positives(f"{name}, n = {n:,}", found, dict.fromkeys(LEVELS.tolist(), 1.3))


def run():
    rng = np.random.default_rng(0)
    for measure, n in product((None, *MEASURES), (10, 30, 200)):
        yield from short_samples(rng, measure, n)
    yield few_carriers()
    yield null_studies(rng)
    for name in MEASURES:
        yield from power(rng, name)
    yield from long_and_dirty(rng)
