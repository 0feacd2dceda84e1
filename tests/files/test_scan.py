"""Files and Dask arrays, read by blocks of columns on threads."""

import json
import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest

import covaria as cv
from covaria.cli import main
from covaria.executors import jobs
from covaria.files import scanning
from covaria.kernels import scratch

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 400))
X[::7, ::50], X[:, 13] = np.nan, 1.0
Y = X[:, 1] ** 2 + rng.normal(size=3000)


def assert_same(ours, theirs):
    for name in ("scores", "pvalues", "n", "ranking"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert (ours.names, ours.skipped) == (theirs.names, theirs.skipped)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_npy_in_either_layout(tmp_path, monkeypatch, order, transpose):
    monkeypatch.setattr(scanning, "_SEEK_BYTES", 1 << 10)
    np.save(tmp_path / "x.npy", np.asarray(X.T if transpose else X, order=order))
    table = cv.scan(tmp_path / "x.npy", transpose=transpose)
    assert table.shape == X.shape
    assert_same(cv.screen(table, 1), cv.screen(X, 1))


@pytest.mark.parametrize("dtype", ["i1", ">f4", "?", "M8[ns]", "U4"])
def test_npy_of_any_type(tmp_path, dtype):
    cells = rng.integers(0, 3, (50, 4)).astype(dtype)
    for order in "CF":
        np.save(tmp_path / "x.npy", np.asarray(cells, order=order))
        assert_same(cv.screen(cv.scan(tmp_path / "x.npy"), Y[:50]), cv.screen(cells, Y[:50]))


def test_parquet_with_categories_gaps_and_an_index(tmp_path):
    frame = pd.DataFrame(X[:200, :20], index=rng.permutation(200)).add_prefix("x")
    frame["kind"], frame["count"] = rng.choice(["a", "b", None], 200), rng.integers(0, 4, 200)
    frame.to_parquet(tmp_path / "x[1].parquet")
    table = cv.scan(tmp_path / "x[1].parquet")
    options = {"categorical": ["count"], "groups": {"pair": ["x9", "x2"]}, "n_resamples": 19}
    assert_same(cv.screen(table, "x1", **options), cv.screen(frame, "x1", **options))
    np.testing.assert_allclose(cv.matrix(table).values, cv.matrix(frame).values, atol=1e-12)
    narrowed = cv.scan(tmp_path / "x[1].parquet", columns=["x3", "x1", "kind"], exclude="x3")
    assert narrowed.names == ["x1", "kind"]
    assert cv.dcor(narrowed, Y[:200], nan_policy="omit") == (
        cv.dcor(frame[["x1", "kind"]], Y[:200], nan_policy="omit")
    )


def test_all_pairs_of_a_file(tmp_path):
    np.save(tmp_path / "x.npy", X[:100])
    ours, theirs = cv.top_pairs(cv.scan(tmp_path / "x.npy"), k=9), cv.top_pairs(X[:100], k=9)
    assert (ours.left, ours.right, ours.examined) == (theirs.left, theirs.right, theirs.examined)
    np.testing.assert_array_equal(ours.pvalues, theirs.pvalues)


def test_a_dask_array_needs_no_cluster():
    assert_same(cv.screen(da.from_array(X, (1000, 150)), da.from_array(Y)), cv.screen(X, Y))
    unknown = da.from_array(X)[da.from_array(Y) > 0]
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        cv.screen(unknown, 0)


def test_a_file_larger_than_the_free_memory_streams(tmp_path, monkeypatch):
    table = rng.normal(size=(2000, 6000))
    np.save(tmp_path / "x.npy", table)
    expected = cv.screen(table, 0)
    monkeypatch.setattr(jobs, "available_bytes", lambda: table.nbytes // 2)
    # tracemalloc would count the addresses that only align a buffer, and are never touched.
    monkeypatch.setattr(scratch, "_paged", lambda size: np.empty(size, np.uint8))
    tracemalloc.start()
    try:
        result = cv.screen(cv.scan(tmp_path / "x.npy"), 0, n_jobs=2)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_same(result, expected)
    assert peak < table.nbytes / 4


@pytest.mark.parametrize("suffix", ["npy", "parquet"])
@pytest.mark.parametrize(
    "line",
    [
        "screen --target 1 --exclude 3 --categorical 4 --top 2 --reduced kept.csv",
        "screen --target 1 --report page.html",
        "matrix --against 1,2 --categorical 4",
        "test --x 0 --y 4 --categorical 4",
    ],
)
def test_commands_scan_a_file_that_does_not_fit(tmp_path, monkeypatch, capsys, suffix, line):
    monkeypatch.chdir(tmp_path)
    table = np.column_stack([X[:60, :4], np.floor(X[:60, 4])])
    np.save("x.npy", table)
    pl.from_numpy(table, schema=list("01234")).write_parquet("x.parquet")

    def run():
        with pytest.raises(SystemExit) as exit:
            main([*line.split(), f"x.{suffix}", "--format", "json"])
        out, err = capsys.readouterr()
        assert exit.value.code == 0, err
        rounded = json.loads(out, parse_float=lambda text: round(float(text), 10))
        return err.split()[0], rounded, [file.read_text() for file in tmp_path.glob("*.csv")]

    read = run()
    monkeypatch.setattr("covaria.files.large.available_bytes", lambda: 1000)
    assert read[0] == "Read"
    assert run() == ("Scanned", *read[1:])


def test_files_that_cannot_be_scanned(tmp_path):
    path = tmp_path / "x.npy"

    def refusal(**options):
        with pytest.raises(cv.InputError, match=r"cannot scan .*x\.npy") as caught:
            cv.scan(path, **options)
        return str(caught.value)

    assert "No such file" in refusal()
    path.write_text("PAR1,b\n1,2\n")
    assert "read_table reads other formats" in refusal()
    for array, fault in [
        (np.array([{}]), "pickled"),
        (np.zeros((2, 2, 2)), "(2, 2, 2)"),
        (np.zeros(3, complex), "complex"),
        (np.zeros(3, "f8,f8"), "records"),
    ]:
        np.save(path, array)
        assert fault in refusal()
    for save in (lambda: np.save(path, X[:50]), lambda: pl.from_numpy(X[:50]).write_parquet(path)):
        save()
        table = cv.scan(path)
        path.write_bytes(path.read_bytes()[:-100])
        assert "damaged or cut short" in refusal()
        with pytest.raises(cv.InputError, match="has changed since it was scanned"):
            cv.screen(table, Y[:50])
    assert "only read_table can transpose" in refusal(transpose=True)
