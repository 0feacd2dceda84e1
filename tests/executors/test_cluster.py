"""Two worker processes on loopback give the results of threads, whatever befalls them."""

import os
import socket
import sys
import threading
import time
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from distributed import Client, LocalCluster

import covaria as cv
from covaria.cli import main
from covaria.executors import cluster
from covaria.executors.cluster import ClusterError

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 400))
X[::7, ::50], X[:, 13] = np.nan, 1.0
Y = X[:, 1] ** 2 + rng.normal(size=3000)
Y[5] = np.nan
WORKER_BYTES = 700_000_000


def local_cluster(**options):
    return LocalCluster(
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        threads_per_worker=1,
        silence_logs=50,
        **options,
    )


@pytest.fixture(scope="module")
def client():
    with (
        local_cluster(n_workers=2, memory_limit=WORKER_BYTES) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


def assert_same(task, client, table, *data, like=None, **options):
    """Every field of the result is the same, bit for bit, but for the covariates that it keeps."""
    ours = task(table, *data, client=client, **options)
    local = task(table if like is None else like, *data, **options)
    np.testing.assert_equal(*(vars(one) | {"fitted_rows": None} for one in (ours, local)))
    return ours


def worker_ids(client):
    return set(client.run(os.getpid).values())


def mixed_frame():
    frame = pd.DataFrame(X[:, :200]).add_prefix("x")
    return frame.assign(kind=rng.choice(list("abc"), len(X)), count=rng.integers(0, 5, len(X)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: X,
        lambda: np.ma.masked_invalid(X),
        lambda: scipy.sparse.random_array(X.shape, density=0.1, rng=0),
        lambda: dict(enumerate(X.T[:200])),
        mixed_frame,
        lambda: pl.from_pandas(mixed_frame()),
        lambda: pa.table(mixed_frame()),
    ],
    ids=["array", "masked", "sparse", "dict", "pandas", "polars", "arrow"],
)
def test_screen_of_a_table_in_memory(client, make):
    assert_same(cv.screen, client, make(), Y)


@pytest.mark.parametrize(
    "options", [{"given": [1, 2]}, {"serial": True}, {"clusters": np.arange(len(X)) % 300}]
)
def test_covariates_series_and_subjects(client, options):
    assert_same(cv.screen, client, X[:, :200], Y, **options)


def test_screen_of_files_and_dask_arrays(client, tmp_path):
    np.save(tmp_path / "x.npy", X)
    assert_same(cv.screen, client, cv.scan(tmp_path / "x.npy"), 1, like=X)
    (frame := mixed_frame()).to_parquet(tmp_path / "x.parquet")
    assert_same(cv.screen, client, cv.scan(tmp_path / "x.parquet"), "kind", like=frame)
    lazy = da.from_array(X[:, :200], (1000, 70))
    assert_same(cv.screen, client, lazy, 1, like=X[:, :200])
    assert_same(cv.screen, client, client.persist(lazy), 1, like=X[:, :200])


@pytest.mark.parametrize(
    "options",
    [
        {"groups": {"both": [9, 2]}},
        {"method": "permutation", "groups": {"both": [9, 2]}, "n_resamples": 49},
        {"categorical": [13], "serial": True},
        {"given": 3},
        {"iterative": True},
    ],
    ids=lambda options: next(iter(options)),
)
def test_options_of_screen(client, options):
    assert_same(cv.screen, client, X[:40, :15], Y[:40], **options)


@pytest.mark.parametrize("measure", [*cv.measures.CATALOGUE, lambda x, y: np.ptp(x - y)])
def test_every_measure(client, measure):
    table, options = X[6:66, :4], {"measure": measure, "n_resamples": 9}
    assert_same(cv.screen, client, table, Y[6:66], method="permutation", **options)
    assert_same(cv.independence_test, client, *table.T[1:3], method="permutation", **options)
    assert_same(cv.matrix, client, table, measure=measure)


def test_all_pairs_and_permutations(client, tmp_path):
    table = X[:200, 1:]
    np.save(tmp_path / "x.npy", table)
    assert_same(cv.matrix, client, table, pvalues=True)
    assert_same(
        cv.matrix, client, da.from_array(table[:, :90], 40), X[:200, :7], like=table[:, :90]
    )
    assert_same(cv.top_pairs, client, cv.scan(tmp_path / "x.npy"), k=7, like=table)
    assert_same(cv.top_pairs, client, table, threshold=0.2, measure="pearson", pvalues=False)
    assert_same(cv.independence_test, client, X[:, 2], X[:, 3], method="permutation")


def test_what_passes_through_the_client(client, tmp_path, monkeypatch):
    sent, pickled = [], cluster._pickled
    monkeypatch.setattr(cluster, "_pickled", lambda *a: sent.append(pickled(*a)) or sent[-1])
    table = X[:500, 1:49].repeat(6, axis=1)
    for passes, options in [(1, {"threshold": 0.9}), (2, {"k": 100})]:  # k needs a bar first
        cv.top_pairs(table, pvalues=False, client=client, **options)
        assert table.nbytes < sum(map(len, sent)) / passes < 1.1 * table.nbytes
        sent.clear()

    np.save(tmp_path / "x.npy", X)
    cv.screen(cv.scan(tmp_path / "x.npy"), X[:, 1], client=client)
    assert sum(len(one) > X[:, 1].nbytes for one in sent) == 1  # the job, with its target
    assert sum(map(len, sent)) < X.nbytes / 50


def test_top_pairs_is_reduced_on_the_workers(client, monkeypatch):
    received, results = [], cluster._Submission.results

    def spy(submission):
        for bundle, some in zip(submission.bundles, results(submission), strict=True):
            received.append((len(bundle), [len(found) for found, *_ in some]))
            yield some

    monkeypatch.setattr(cluster._Submission, "results", spy)
    monkeypatch.setattr("covaria.tasks.tables.tiles._WIDEST", 8)
    assert_same(cv.top_pairs, client, X[:50, 100:300], k=3, pvalues=False)
    assert max(tiles for tiles, _ in received) > 1
    assert all(len(sizes) == 1 and sizes[0] <= 3 for _, sizes in received)


@pytest.mark.parametrize("kind", ["file", "dask"])
def test_a_table_much_larger_than_the_workers_memory(client, tmp_path, kind):
    """The file is mostly holes, and the array mostly constant, so that neither takes long."""
    shape, before = (20_000, 14_000), worker_ids(client)
    assert 8 * shape[0] * shape[1] > 3 * WORKER_BYTES
    cells = rng.normal(size=(shape[0], 14))
    if kind == "file":
        whole = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", float, shape, True)
        whole[:, ::1000] = cells
        whole.flush()
        table = cv.scan(tmp_path / "x.npy")
    else:
        blanks = [da.full((shape[0], 999), float(k), chunks=(-1, 333)) for k in range(14)]
        table = da.hstack([part for k in range(14) for part in (cells[:, [k]], blanks[k])])
    result, expected = (cv.screen(*a, client=c) for *a, c in [(table, 0, client), (cells, 0, None)])
    np.testing.assert_array_equal(result.scores[999::1000], expected.scores)
    assert len(result.ranking) == 13
    assert worker_ids(client) == before


def test_an_error_on_a_worker_is_explained(client, tmp_path):
    def broken(x, y):
        raise ZeroDivisionError("in a worker")

    with pytest.raises(ClusterError, match="failed with ZeroDivisionError: in a worker"):
        cv.screen(X, 1, measure=broken, client=client)
    lock = threading.Lock()
    with pytest.raises(cv.InputError, match="cannot be sent to the workers"):
        cv.screen(X, 1, measure=lambda x, y: lock.locked(), client=client)
    np.save(tmp_path / "x.npy", X[:, :3])
    table = cv.scan(tmp_path / "x.npy")
    (tmp_path / "x.npy").unlink()
    with pytest.raises(cv.InputError, match=r"No such file.*for every worker"):
        cv.screen(table, Y, client=client)


def test_an_interrupt_drops_the_queued_tasks(client, tmp_path, monkeypatch):
    gate = tmp_path / "gate"  # holds the running tasks, however slowly the interrupt travels

    def counted(x, y):
        (tmp_path / str(x[1])).touch()
        while not gate.exists():
            time.sleep(0.01)
        time.sleep(0.005)
        return 0.0

    def interrupt(future):
        while not any(tmp_path.iterdir()):
            time.sleep(0.01)
        raise KeyboardInterrupt

    monkeypatch.setattr(cluster, "_result_of", interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            cv.screen(X, Y, measure=counted, pvalues=False, client=client)
        for _ in range(3000):
            if not any(client.processing().values()):
                break
            time.sleep(0.01)
    finally:
        gate.touch()
    client.gather(client.map(abs, [1, 2], priority=-(10**9)))  # after whatever is still queued
    assert 1 < len(list(tmp_path.iterdir())) < X.shape[1] / 2


def test_an_address_will_do(client):
    assert_same(cv.screen, client.scheduler.address, X[:, :5], Y)


def test_the_commands_take_a_scheduler(client, tmp_path, capsys):
    np.save(tmp_path / "x.npy", X[:, :9])

    def run(*options):
        with pytest.raises(SystemExit) as exit:
            main(["screen", str(tmp_path / "x.npy"), "--target", "1", "--format", "csv", *options])
        return exit.value.code, *capsys.readouterr()

    status, out, err = run("--scheduler", client.scheduler.address)
    assert (status, out, "Scanned 3,000 rows" in err) == (0, run()[1], True)
    status, _, err = run("--device", "cuda", "--measure", "xi")
    assert (status, "xi has no GPU path; use --device cpu" in err) == (2, True)


def test_a_worker_that_dies_costs_no_result(client, tmp_path):
    marker, fatal, home = str(tmp_path / "died"), X[1, 201], os.getpid()

    def gap(x, y):
        if x[1] == fatal and os.getpid() != home and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return np.ptp(x - y)

    before = worker_ids(client)
    assert_same(cv.screen, client, X, Y, measure=gap, pvalues=False)
    client.wait_for_workers(2)
    assert Path(marker).exists()
    assert len(worker_ids(client) & before) == 1


def test_a_cluster_without_workers_says_so_and_waits(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.1)
    with (
        local_cluster(n_workers=0, processes=False, protocol="tcp") as workers,
        Client(workers) as client,
    ):
        heard = []
        monkeypatch.setattr(
            cluster, "warn", lambda message, **_: heard.append(message) or workers.scale(1)
        )
        assert_same(cv.screen, client, X[:, :5], Y)
    assert "waiting for a first worker" in heard[0]
    with pytest.raises(ClusterError, match="client is closed"):
        cv.screen(X, Y, client=client)


def test_an_adaptive_cluster_starts_its_first_worker(monkeypatch):
    monkeypatch.setattr(cluster, "warn", lambda message, **_: pytest.fail(message))
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 60)
    with (
        local_cluster(n_workers=0, processes=False, protocol="tcp") as workers,
        Client(workers, set_as_default=False) as client,
    ):
        workers.adapt(minimum=0, maximum=2, interval="50ms", wait_count=100)
        assert_same(cv.screen, client, X[:, :5], Y)


def test_other_dask_work_keeps_its_scheduler(client):
    before = dask.config.get("scheduler", None)
    with cluster.on_cluster(client):
        assert dask.config.get("scheduler", None) == before
        assert dask.delayed(os.getpid)().compute() == os.getpid()


def test_an_unreachable_scheduler(monkeypatch, tmp_path, capsys):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound.getsockname()[1]}"
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with pytest.raises(ClusterError, match=f"no Dask scheduler answers at {address}"):
        cv.screen(X, Y, client=address)
    np.save(tmp_path / "x.npy", X[:, :2])
    with pytest.raises(SystemExit) as exit:
        main(["matrix", str(tmp_path / "x.npy"), "--scheduler", address])
    assert (exit.value.code, "no Dask scheduler" in capsys.readouterr().err) == (2, True)


def test_what_is_no_client_and_a_missing_extra(monkeypatch):
    with pytest.raises(TypeError, match="Client or a scheduler's address, not int"):
        cv.screen(X, Y, client=2)
    with pytest.raises(cv.InputError, match="not a scheduler's address"):
        cv.screen(X, Y, client="nonsense://127.0.0.1")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(cv.InputError, match=r'pip install "covaria\[dask\]"'):
        cv.screen(X, Y, client=object())


def test_pruned_top_pairs(client):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(600, 10)) @ rng.normal(size=(10, 500)) + rng.normal(size=(600, 500))
    assert_same(cv.top_pairs, client, table, k=20)
