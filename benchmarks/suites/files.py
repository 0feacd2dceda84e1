"""Whole processes, from a CSV file to the printed ranking with p-values. The files hold normal
numbers with six decimals. Times are medians of interleaved runs, with both sides' caches
warm; the first run ever is timed once."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Figure, duration, peak_megabytes, python, race

EXAMPLE = Path(__file__).parents[2] / "examples" / "bakery.csv"


def screen(path, target, **environment):
    """The name of the leading column."""
    command = [sys.executable, "-m", "covaria", "screen", path, "--target", target]
    done = subprocess.run(
        [*command, "--format", "json"],
        env=os.environ | environment,
        capture_output=True,
        check=True,
    )
    return json.loads(done.stdout)["results"][0]["column"]


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def ratio(label, ours, theirs, at_most):
    detail = f"{duration(ours)} against {duration(theirs)}"
    return Figure(label, ours / theirs, at_most=at_most, detail=detail)


def against_pandas(folder, rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    values[:, 0] = values[:, 7] ** 2 + values[:, 0] / 10
    path = Path(folder) / "table.csv"
    pl.DataFrame(values.round(6), [f"x{at}" for at in range(columns)]).write_csv(path)
    del values
    times, answers = race(
        lambda: screen(path, "x0"),
        lambda: python(f"import pandas; print(pandas.read_csv({str(path)!r}).shape)").strip(),
        rounds=5,
    )
    if answers != ["x7", str((rows, columns))]:
        raise AssertionError(f"wrong answers: {answers}")
    return ratio(f"screening {rows:,} x {columns:,}, over only reading it with pandas", *times, 3)


def backed_cells(folder, rows=100_000, columns=20_000, step=20):
    """One entry in every `step` columns of each row, stored by row as single-cell files are."""
    import anndata
    import pandas as pd
    from scipy import sparse

    rng, path, filled = np.random.default_rng(0), Path(folder) / "cells.h5ad", columns // step
    places = np.arange(0, columns, step, np.int32) + rng.integers(0, step, (rows, filled), np.int32)
    counts = rng.integers(1, 9, places.size, np.int8).astype(np.float32)
    matrix = sparse.csr_matrix(
        (counts, places.ravel(), np.arange(rows + 1) * filled), (rows, columns)
    )
    with pd.option_context("future.infer_string", False):  # older AnnData cannot write those
        cells = anndata.AnnData(matrix)
        cells.obs["y"] = matrix[:, 7].toarray().ravel() + rng.normal(size=rows)
        cells.write_h5ad(path)
    peak = peak_megabytes(
        f"import anndata, covaria; cells = anndata.read_h5ad({str(path)!r}, backed='r')\n"
        "assert covaria.screen(cells, 'y').top(1) == ['7']"
    )
    label = f"peak memory, screening a backed .h5ad file of {rows:,} x {columns:,} at 5%"
    return Figure(label, peak, "MB", at_most=2000)


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield against_pandas(folder, 200, 20_000)
        yield against_pandas(folder, 2_000_000, 20)
        yield backed_cells(folder)
        (warm, peer), _ = race(
            lambda: screen(EXAMPLE, "sales"), lambda: python("import dcor"), rounds=3
        )
        yield ratio("screening the example, over `import dcor`", warm, peer, 0.25)
        empty = str(Path(folder) / "cache")
        cold = seconds(lambda: screen(EXAMPLE, "sales", NUMBA_CACHE_DIR=empty))
        yield ratio("the first run ever, which compiles, over `import dcor`", cold, peer, 2)
