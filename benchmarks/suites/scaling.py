"""`screen` of a 20,000 x 4,000 file of normal data, with p-values: two single-thread Dask workers
on loopback against two threads. The file is in the page cache, and the results must be equal bit
for bit. The last figures are the costs from which docs/scaling.md estimates a larger screen."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from distributed import Client, LocalCluster

import covaria as cv
from benchmarks.harness import Figure, duration, race
from covaria.executors.jobs import Job, map_job
from covaria.tasks.placement import place

LONG_ROWS, LONG_COLUMNS = 500_000, 64
"""One task of the screen that the docs estimate."""


class Nothing(Job):
    def __call__(self, item):
        return item

    def bundle(self, items, most_items, most_cells):
        return [[item] for item in items]


def against_threads(label, table, y, client):
    (workers, threads), answers = race(
        lambda: cv.screen(table, y, client=client), lambda: cv.screen(table, y, n_jobs=2)
    )
    np.testing.assert_equal(*map(vars, answers))
    detail = f"{duration(workers)} against {duration(threads)}"
    label = f"throughput of two workers over two threads, {label}"
    return Figure(label, 100 * threads / workers, "%", at_least=70, detail=detail)


def empty_tasks(client, count):
    with place(cv.measures.Pearson(), (), None, False, "cpu", client)[1]:
        return list(map_job(Nothing(), range(count), ""))


def run():
    rng = np.random.default_rng(0)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client, tempfile.TemporaryDirectory() as folder:
        npy, parquet = Path(folder, "x.npy"), Path(folder, "x.parquet")
        X = rng.normal(size=(20_000, 4_000))
        y = X[:, 0] ** 2 + rng.normal(size=len(X))
        np.save(npy, X)
        pl.from_numpy(X).write_parquet(parquet, compression="uncompressed")
        del X
        yield against_threads("row-major .npy", cv.scan(npy), y, client)
        yield against_threads("Parquet", cv.scan(parquet), y, client)

        np.save(npy, rng.normal(size=(LONG_COLUMNS, LONG_ROWS)))
        table, y = cv.scan(npy, transpose=True), rng.normal(size=LONG_ROWS)
        (block, tasks), _ = race(
            lambda: cv.screen(table, y, n_jobs=1), lambda: empty_tasks(client, 300), rounds=3
        )
    detail = f"{duration(block)} for {LONG_COLUMNS} columns"
    label = f"one column of {LONG_ROWS:,} rows, read and scored on one thread"
    yield Figure(label, 1e3 * block / LONG_COLUMNS, "ms", detail=detail)
    yield Figure("one empty task, through the scheduler and back", 1e3 * tasks / 300, "ms")
