"""Both errors of the rule that tells a series, on the half of the real tables that it was not
fitted on. A finding is sure if p < 1e-6 on shuffled rows, and lost if p > 0.05 in another order."""

import numpy as np
import pandas as pd

import covaria as cv
from benchmarks import order_examples, real_tables
from benchmarks.harness import Figure


def screened(table):
    results = [cv.screen(table, target) for target in table]
    return (
        np.concatenate([getattr(one, name) for one in results]) for name in ("pvalues", "doubtful")
    )


def findings(rng):
    counts = {"as shipped": [], "sorted by two columns": []}
    for table in real_tables.cross_sections():
        is_sure = next(screened(table.sample(frac=1, random_state=0))) < 1e-6
        for order, rows in zip(counts, (table, real_tables.sorted_by_two(table, rng)), strict=True):
            pvalues, doubtful = (one[is_sure] for one in screened(rows))
            counts[order].append([is_sure.sum(), np.sum(~(pvalues <= 0.05)), doubtful.sum()])
    for order, rows in counts.items():
        sure, lost, doubtful = np.sum(rows, axis=0)
        detail = f"of {sure:,} in {len(rows)} tables"
        yield Figure(
            f"sure findings lost, {order}", 100 * lost / sure, "%", at_most=2, detail=detail
        )
        yield Figure(f"sure findings doubtful, {order}", 100 * doubtful / sure, "%", at_most=15)


def false_findings():
    undated, dated = [], []
    for x, y in real_tables.unrelated_series(1500):
        dates = pd.date_range("2000-01-01", periods=len(x))
        undated.append(cv.independence_test(x, y).pvalue)
        dated.append(cv.independence_test(pd.Series(x, dates), pd.Series(y, dates)).pvalue)
    for how, pvalues, limit in [("no dates", undated, 8), ("dates", dated, 5.5)]:
        share, detail = np.mean(np.less(pvalues, 0.05)), np.mean(np.less(pvalues, 0.001))
        label = f"unrelated series with {how}, p < 0.05"
        yield Figure(label, 100 * share, "%", at_most=limit, detail=f"{detail:.1%} below 0.001")


def made_up(rng):
    for model in order_examples.SORTED:
        kept = []
        for table in (model(rng, n) for n in (60, 200, 1000, 3000) * 10):
            plain, default = (cv.matrix(table, serial=one, pvalues=True) for one in (False, "auto"))
            kept += list(default.pvalues[plain.pvalues < 1e-6] <= 0.05)
        yield Figure(f"sure findings lost, {model.__name__}", 100 - 100 * np.mean(kept), "%")
    tables = (order_examples.subjects_in_blocks(rng, n) for n in (60, 200, 600, 2000) * 25)
    results = [cv.screen(table, target) for table in tables for target in (0, 1, 2, 3)]
    silent = np.concatenate([(one.qvalues <= 0.05) & ~one.doubtful for one in results])
    yield Figure("unnamed subjects in blocks: false and not doubtful", 100 * silent.mean(), "%")


def run():
    rng = np.random.default_rng(0)
    yield from findings(rng)
    yield from false_findings()
    yield from made_up(rng)
