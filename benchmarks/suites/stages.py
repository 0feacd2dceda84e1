"""Where the time of a screen or a pair goes, on one thread, in nanoseconds a cell, from the
profiler. The floors are a plain copy of the same cells and NumPy's sort of them. A pair counts each
row as one cell, so its sort and fold cover both variables."""

import cProfile
import pstats

import numpy as np

import covaria as cv
from benchmarks.harness import Figure, race

STAGES = {
    "transposition": ["_transpose"],
    "checks": ["_find_validity_flags", "find_levels", "count_changes", "find_suspects"],
    "sort and repair": ["sort_in_lanes", "_sort_short", "_sort_buckets", "_scatter"],
    "fold": ["fold", "fold_long", "write_records", "write_keys"],
    "tree": ["cross_sums", "cross_directly", "scatter_chunk", "settle_buckets"],
    "moments": ["scalar_invariants", "pair_moments"],
    "tail": ["log_tails"],
}


def profile(label, task, columns, cells, repeats):
    task()
    profiler = cProfile.Profile()
    profiler.runcall(lambda: [task() for _ in range(repeats)])
    stats, scale = pstats.Stats(profiler), 1e9 / repeats / cells
    seconds = {name: own for (_, _, name), (_, _, own, *_) in stats.stats.items()}
    stages = {stage: sum(seconds.get(name, 0) for name in names) for stage, names in STAGES.items()}
    stages["Python and NumPy"] = stats.total_tt - sum(stages.values())
    (copy, sort), _ = race(columns.copy, lambda: np.sort(columns), rounds=3)
    floors = f"copy {1e9 * copy / cells:.1f}, NumPy's sort {1e9 * sort / cells:.1f}"
    parts = ", ".join(f"{stage} {scale * time:.1f}" for stage, time in stages.items() if time)
    return Figure(label, scale * stats.total_tt, "ns", detail=f"{parts}; floors: {floors}")


def screen(rng, n, p, repeats):
    X, y = rng.normal(size=(n, p)), rng.normal(size=n)
    label = f"screen with p-values, {n:,} x {p:,}"
    return profile(label, lambda: cv.screen(X, y, n_jobs=1), X.T.copy(), X.size, repeats)


def run():
    rng = np.random.default_rng(0)
    yield screen(rng, 200, 5_000, repeats=30)
    yield screen(rng, 20_000, 2_000, repeats=1)
    pair = rng.normal(size=(2, 1_000_000))
    yield profile("one pair, n = 1,000,000", lambda: cv.dcor(*pair, n_jobs=1), pair, 1e6, repeats=9)
