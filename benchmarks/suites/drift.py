"""`compare` on real tables: random halves, halves with one injected change, and a true drift."""

import numpy as np

import covaria as cv
from benchmarks import real_tables
from benchmarks.harness import Figure

SPLITS, LEAST_ROWS = 6, 600


def halves(table, rng):
    """A random share from a fifth to a half goes to the second table."""
    rows, cut = rng.permutation(len(table)), int(len(table) * rng.uniform(0.5, 0.8))
    return table.iloc[rows[:cut]], table.iloc[rows[cut:]].copy()


def injections(b, rng):
    """Give each change's name, the changed table, and a check of the comparison."""
    numbers = [k for k in b.select_dtypes("number") if b[k].nunique() > max(25, len(b) / 20)]
    numbers = [k for k in numbers if b[k].value_counts(normalize=True).max() < 0.2]
    labels = [k for k in b.select_dtypes("object") if b[k].nunique() <= 10]
    hit = rng.random(len(b)) < 0.15

    def first(name, *changes):
        return lambda found: found.top()[:1] == [name] and found.shifts[name].change in changes

    for name in numbers[-1:]:
        x, middle = b[name], b[name].median()
        reach = (x.quantile(0.75) - x.quantile(0.25)) / 1.35
        apart = np.sign(x - middle) * x.std() + rng.normal(0, x.std() / 5, len(x))
        yield "level, by half a spread", b.assign(**{name: x + reach / 2}), first(name, "higher")
        wider = middle + 2 * (x - middle)
        yield "spread, doubled", b.assign(**{name: wider}), first(name, "wider")
        yield "shape, to two humps", b.assign(**{name: x.mean() + apart}), first(name, "shape")
        yield "gaps, in 15%", b.assign(**{name: x.mask(hit)}), first(name, "more gaps")
    for name in labels[:1]:
        new = b[name].mask(hit, "new")
        yield "a new level, in 15%", b.assign(**{name: new}), first(name, "new levels")
    closest = (b[numbers].corr("spearman").abs() - np.eye(len(numbers))).max()
    if closest.max() > 0.4:
        name = closest.idxmax()
        yield (
            "correlation alone, by a shuffle",
            b.assign(**{name: rng.permutation(b[name])}),
            lambda found: any(name in (one.left, one.right) for one in found.pairs[:1]),
        )


def run():
    rng, pvalues, found = np.random.default_rng(0), [], {}
    for name in real_tables.names("cross_sections", None):
        table = real_tables.load(name).iloc[:3000, :30]
        pvalues += [cv.compare(*halves(table, rng)).pvalue for _ in range(SPLITS)]
        if len(table) >= LEAST_ROWS:
            a, b = halves(table.drop(columns=list(cv.compare(table, table).skipped)), rng)
            for change, changed, check in injections(b, rng):
                found.setdefault(change, []).append(check(cv.compare(a, changed)))
    for level in (0.05, 0.01):
        rate, most = (
            np.mean(np.less_equal(pvalues, level)),
            level + 2 * (level / len(pvalues)) ** 0.5,
        )
        detail = f"{len(pvalues):,} splits"
        yield Figure(f"false alarms at {level}", rate, "", at_most=round(most, 3), detail=detail)
    for change, hits in found.items():
        detail = f"{len(hits)} tables"
        yield Figure(f"first and rightly named: {change}", np.mean(hits), "", detail=detail)
    hotel = real_tables.load("modeldata::hotel_rates")
    cut = int(0.7 * len(hotel))
    price = cv.compare(hotel[:cut], hotel[cut:]).shifts["avg_price_per_room"]
    yield Figure("hotel_rates: the price rose by", price.shift, "", 0, detail=price.in_words())
