"""Formats that store their types, files that change, full disks and forks."""

import datetime as dt
import decimal
import gzip
import io
import json
import os
import pickle
import sqlite3
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter
from files.samples import lines_of, read, saved, told

import covaria as cv
from covaria import InputError
from covaria.cli import main
from covaria.files.formats import opening
from covaria.files.writing import write_table

rng = np.random.default_rng(0)
WRITERS = [pd.DataFrame.to_parquet, pd.DataFrame.to_feather]


def run(capsys, *words):
    with pytest.raises(SystemExit) as exit:
        main([*map(str, words), "--format", "json"])
    out, err = capsys.readouterr()
    assert exit.value.code == 0, err
    return json.loads(out, parse_float=lambda text: round(float(text), 10)), err


@pytest.mark.parametrize("write", WRITERS)
def test_a_pandas_index_is_left_out_unless_it_holds_times(write):
    frame = pd.DataFrame({"id": [7, 3, 9], "t": pd.date_range("2024", periods=3), "a": [1, 2, 4]})
    content = saved(lambda out: write(frame.set_index(["id", "t"]), out))
    found, remarks = told(content)
    assert found.columns == ["a", "t"] and 'columns="id,*"' in remarks
    assert read(content, columns="id,*").columns == ["a", "id", "t"]


def test_a_pandas_index_in_a_scan_and_in_an_arrow_table(tmp_path):
    frame = pd.DataFrame({"id": np.arange(50) ** 2, "a": rng.normal(size=50)}).set_index("id")
    frame.to_parquet(tmp_path / "t.parquet")
    assert cv.scan(tmp_path / "t.parquet").names == ["a"]
    assert cv.scan(tmp_path / "t.parquet", columns="id").names == ["id"]
    assert cv.screen(pa.Table.from_pandas(frame), np.arange(50)).names == ["a"]


@pytest.mark.parametrize("write", WRITERS)
def test_categories_stay_categories_in_their_order(write):
    frame = pd.DataFrame(
        {
            "codes": pd.Categorical([30, 4, None, 30]),
            "grades": pd.Categorical([10, 9, None, 10], ordered=True),
            "size": pd.Categorical(["low", "high", None, "mid"], ["low", "mid", "high"], True),
        }
    )
    found = read(saved(lambda out: write(frame, out)))
    assert found.dtypes == [pl.Categorical, pl.Enum(["9", "10"]), pl.Enum(["low", "mid", "high"])]
    assert found.rows()[1:3] == [("4", "9", "high"), (None, None, None)]


@pytest.mark.parametrize("write", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_a_polars_enum_keeps_its_order(write):
    frame = pl.DataFrame({"a": ["mid", None, "low"]}, {"a": pl.Enum(["low", "mid", "high"])})
    found = read(saved(getattr(frame, write)))
    assert found.equals(frame) and found.schema == frame.schema


def test_intervals_offsets_and_views():
    bins = pd.DataFrame({"a": pd.cut([5, 1, 20, 9], [0, 2, 6, 10])})
    found = read(saved(bins.to_feather))["a"]
    assert found.to_list() == ["2 to 6", "0 to 2", None, "6 to 10"]
    assert found.dtype == pl.Enum(["0 to 2", "2 to 6", "6 to 10"])
    for zone, hours in (("+05:30", 5.5), ("-09:30", -9.5)):
        times = pd.DataFrame({"a": pd.date_range("2024-01-02", periods=2, tz=zone)})
        midnight = dt.datetime(2024, 1, 2, tzinfo=dt.UTC)
        assert read(saved(times.to_parquet))["a"][0] == midnight - dt.timedelta(hours=hours)

    labels, y = ["u", "v", None] * 20, np.arange(60) % 3
    views = pa.table({"a": pa.array(labels, pa.string_view())})
    expected = cv.screen({"a": labels}, y).scores
    assert cv.screen(views, y).scores == cv.screen(views["a"], y).scores == expected
    assert cv.screen(pa.Table.from_pandas(pd.DataFrame({"a": pd.cut(y, 3)})), y).scores[0] > 0.8


@pytest.mark.parametrize(("step", "second"), [("M", "2024-02-01"), ("Q", "2024-04-01")])
def test_periods_are_their_first_days(step, second, tmp_path, capsys):
    periods = pd.period_range("2024", periods=40, freq=step)
    pd.DataFrame({"when": periods, "y": np.arange(40.0)}).to_parquet(tmp_path / "t.parquet")
    run(capsys, "screen", tmp_path / "t.parquet", "--target=y", "--reduced", tmp_path / "x.csv")
    assert (tmp_path / "x.csv").read_text().splitlines()[2] == f"{second},1.0"


@pytest.mark.parametrize("options", [[], ["--missing=-9", "--categorical=code"]])
def test_parquet_reads_the_same_however_much_memory_is_free(options, tmp_path, monkeypatch, capsys):
    y = rng.normal(size=60)
    columns = {
        "text": [*(f"{one:.2f}" for one in y[1:] ** 2), "lost"],
        "code": ["1", "2", "3"] * 20,
    }
    frame = pl.DataFrame({**columns, "x": np.where(y > 1, -9, y), "y": np.roll(y, -1)})
    frame.write_parquet(path := tmp_path / "t.parquet")
    whole, said = run(capsys, "screen", path, "--target=y", *options)
    monkeypatch.setattr("covaria.files.large.available_bytes", lambda: 1000)
    scanned, said_too = run(capsys, "screen", path, "--target=y", *options)
    assert said.startswith("Read") and said_too.startswith("Scanned")
    assert scanned == whole and said_too.splitlines()[1:] == said.splitlines()[1:]
    assert {row["column"]: row["n"] for row in whole["results"]}["text"] == 59


def test_a_folder_of_parts(tmp_path):
    frame = pl.DataFrame({"a": np.arange(60.0), "b": rng.normal(size=60)})
    for at, part in enumerate(frame.iter_slices(5)):
        (folder := tmp_path / f"year={2020 + at // 11}").mkdir(exist_ok=True)
        part.write_parquet(folder / f"part-{at}.parquet")
    (tmp_path / "_SUCCESS").touch()
    whole = frame.with_columns(year=pl.Series([2020] * 55 + [2021] * 5))
    assert read(tmp_path).equals(whole)
    table = cv.scan(tmp_path)
    np.testing.assert_array_equal(cv.screen(table, "a").scores, cv.screen(whole, "a").scores)

    pl.DataFrame({"a": ["x"]}).write_parquet(folder / "other.parquet")
    with pytest.raises(InputError, match="has changed since it was scanned"):
        cv.screen(table, "a")
    with pytest.raises(InputError, match="not of one table"):
        read(tmp_path)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="folder with no Parquet files"):
        read(tmp_path / "empty")


@pytest.mark.parametrize("key", [[2023, 2024], ["a b", "c/d"], [dt.date(2024, 1, 1), None]])
def test_a_folder_that_polars_partitioned(key, tmp_path):
    frame = pl.DataFrame({"key": sorted(key * 3, key=key.index), "a": np.arange(6.0)})
    frame.write_parquet(tmp_path / "t", partition_by="key")
    assert read(tmp_path / "t").sort("a").equals(frame) and cv.scan(tmp_path / "t").shape == (6, 2)


def test_parts_as_hive_names_them(tmp_path):
    (folder := tmp_path / "_day=1").mkdir()
    for at, name in enumerate(["000000_0", "part-1.c000", "000000_0.bak", "_metadata"]):
        pl.DataFrame({"a": [at]}).write_parquet(folder / name)
    (tmp_path / "README").write_text("Two parts.")
    assert read(tmp_path).rows() == [(0, 1), (1, 1)]


@pytest.mark.parametrize(
    ("name", "mark"),
    [
        ("Delta Lake", "_delta_log/00000000000000000000.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/hoodie.properties"),
    ],
)
def test_a_table_that_keeps_superseded_files_is_refused(name, mark, tmp_path):
    table = tmp_path / "table"
    for folder in (table / "data", (table / mark).parent):
        folder.mkdir(parents=True)
    (table / mark).touch()
    pl.DataFrame({"a": [1.5]}).write_parquet(table / "data/part-0.parquet")
    for folder in (table, table / "data", tmp_path):
        for reader in (read, cv.scan):
            with pytest.raises(InputError, match=name):
                reader(folder)


def test_the_timestamps_of_spark_and_wide_decimals(tmp_path):
    moments = [dt.datetime(9999, 12, 31), dt.datetime(1500, 1, 2)]
    wide = pa.array([decimal.Decimal("1.25"), decimal.Decimal(10**45)], pa.decimal256(60, 2))
    table = pa.table({"t": moments, "d": wide})
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
    for path in (tmp_path / "t.parquet", tmp_path):
        frame = read(path)
        assert frame["t"].to_list() == moments
        assert frame["d"].to_list() == pytest.approx([1.25, 1e45])


def test_json_records():
    records = [{"a": 1, "size": {"w": 2.5}}, {"a": float("nan"), "size": {"w": 1}, "k": "u"}]
    lines = "\n".join(map(json.dumps, records))
    for content in (
        lines,
        "# remark\n" + lines,
        gzip.compress(lines.encode()),
        json.dumps(records),
    ):
        frame = read(content)
        assert frame.to_dict(as_series=False) == {
            "a": [1, None],
            "size.w": [2.5, 1],
            "k": [None, "u"],
        }
    with pytest.raises(InputError, match="line 3 is not JSON"):
        read(lines + '\n{"a": 3, "si')


def test_arff_keeps_its_declared_kinds():
    header = ["@RELATION r", "@ATTRIBUTE 'a b' REAL", "@attribute k {1, 2,  3}", "@DATA"]
    frame = read(lines_of(*header, "1.5,3", "?,1", "2,?"))
    assert frame.to_dict(as_series=False) == {"a b": [1.5, None, 2], "k": ["3", "1", None]}
    with pytest.raises(InputError, match="sparse ARFF"):
        read(lines_of(*header, "{0 1.5}"))


@pytest.mark.parametrize("format", ["dta", "sav"])
def test_value_labels(format, tmp_path):
    frame = pd.DataFrame({"health": [2.0, 1, 3, np.nan], "age": [30.0, 99, 41, 52]})
    labels = {"health": {1: "poor", 2: "fair", 3: "good"}, "age": {99: "refused"}}
    path = tmp_path / "survey"
    getattr(pyreadstat, f"write_{format}")(frame, str(path), variable_value_labels=labels)
    found, remarks = told(path)
    assert found["health"].to_list() == ["fair", "poor", "good", None]
    assert found["health"].dtype == pl.Enum(["poor", "fair", "good"])
    assert found["age"].to_list() == [30, 99, 41, 52] and "'refused'" in remarks
    assert told(path, missing=99, numeric="health")[0].row(1) == (1, None)
    with pytest.raises(InputError, match="damaged or cut short"):
        read(path.read_bytes()[:300])


@pytest.mark.parametrize(
    ("format", "display", "number", "value"),
    [
        ("sav", "TIME8", 30 * 3600, dt.timedelta(hours=30)),
        ("sav", "DTIME11", -90.5, dt.timedelta(seconds=-90.5)),
        ("sav", "TIME8", 3600, dt.time(1)),
        ("sav", "QYR8", 13_931_308_800, dt.date(2024, 4, 1)),
        ("sav", "MOYR8", 13_931_308_800, dt.date(2024, 4, 1)),
        ("sav", "WKYR10", 13_931_308_800, dt.date(2024, 4, 1)),
        ("sav", "DATETIME20", 13_931_308_860, dt.datetime(2024, 4, 1, 0, 1)),
        ("por", "F8.2", 1.5, 1.5),
        ("xport", "TIME8", 30 * 3600, dt.timedelta(hours=30)),
        ("xport", "MONYY7", 366, dt.date(1961, 1, 1)),
        ("xport", "DATETIME20", -1, dt.datetime(1959, 12, 31, 23, 59, 59)),
        ("xport", "BEST12", 366, 366),
        ("dta", "%tm", -1, dt.date(1959, 12, 1)),
        ("dta", "%tq", 257, dt.date(2024, 4, 1)),
        ("dta", "%th", 129, dt.date(2024, 7, 1)),
        ("dta", "%tw", 52 * 64 + 51, dt.date(2024, 12, 23)),
        ("dta", "%tdDD/NN/CCYY", 366, dt.date(1961, 1, 1)),
        ("dta", "%tc", 1500, dt.datetime(1960, 1, 1, 0, 0, 1, 500_000)),
        ("dta", "%ty", 2024, 2024),
    ],
)
def test_display_formats(format, display, number, value, tmp_path):
    frame = pd.DataFrame({"A": [number, np.nan], "B": [1.0, 2]})
    write = getattr(pyreadstat, f"write_{format}")
    write(frame, str(tmp_path / "t"), variable_format={"A": display})
    assert read(tmp_path / "t")["A"].to_list() == [value, None]
    assert read(tmp_path / "t", numeric="A")["A"][0] == number


def test_sas_and_the_missing_extra(tmp_path, monkeypatch):
    pyreadstat.write_xport(pd.DataFrame({"A": [1.5, 2.5]}), str(tmp_path / "t"))
    assert read(tmp_path / "t")["A"].to_list() == [1.5, 2.5]
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match="extra 'stats'"):
        read(tmp_path / "t")


def test_excel_durations_merged_labels_and_far_formats():
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet, hours = book.add_worksheet(), book.add_format({"num_format": "[h]:mm"})
        sheet.merge_range(0, 0, 0, 1, "Shifts")
        sheet.write_row(1, 0, ["team", "worked"])
        sheet.merge_range(2, 0, 3, 0, "Red")
        sheet.merge_range(4, 0, 5, 0, "Blue")
        sheet.write_column(2, 1, [7.5 / 24, 1, 25.5 / 24, 2000 / 24], hours)
        sheet.write_blank(1_000_000, 16_000, None, hours)
    frame, remarks = told(out.getvalue())
    assert frame["team"].to_list() == ["Red", "Red", "Blue", "Blue"] and "merged" in remarks
    assert frame["worked"].to_list() == [dt.timedelta(hours=one) for one in (7.5, 24, 25.5, 2000)]


def database():
    with sqlite3.connect(":memory:") as connection:
        connection.execute("create table t (a)")
        return connection.serialize()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (database(), "SQLite"),
        (pickle.dumps([1]), "pickle"),
        (gzip.compress(b"X\n\0\0\0\x03\0\x04"), "R data"),
        (saved(lambda out: np.savez(out, a=[1], b=[2])), "npz"),
        (b"%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 2\n", "Matrix Market"),
        (b"\x28\xb5\x2f\xfd\0\0", "Zstandard"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(content, name):
    with pytest.raises(InputError, match=name):
        read(content)


def test_a_file_that_is_rewritten_while_it_is_read(tmp_path, monkeypatch):
    (path := tmp_path / "t.csv").write_text("a,b\n" + "1,2\n" * 9000)
    stamp_of = opening.stamp_of

    def rewritten_next(path):
        stamp = stamp_of(path)
        path.write_text("a,b\n1,2\n")
        return stamp

    monkeypatch.setattr(opening, "stamp_of", rewritten_next)
    with pytest.raises(InputError, match="changed while it was being read"):
        read(path)


@pytest.mark.parametrize("suffix", ["npy", "parquet"])
def test_a_scan_notices_a_rewrite_of_the_same_size(suffix, tmp_path):
    path, x = tmp_path / f"x.{suffix}", rng.normal(size=(50, 2))

    def write(table):
        frame = pl.from_numpy(table)
        np.save(path, table) if suffix == "npy" else frame.write_parquet(
            path, compression="uncompressed"
        )

    write(x)
    os.utime(path, (0, 0))
    table, size = cv.scan(path), path.stat().st_size
    write(x[:, ::-1].copy())
    assert path.stat().st_size == size
    with pytest.raises(InputError, match="has changed since it was scanned"):
        cv.screen(table, x[:, 0])


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
@pytest.mark.parametrize("name", ["x.parquet", "x.arrow", "x.csv"])
def test_a_full_disk_is_one_message(name, tmp_path):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(InputError, match="No space left"):
        write_table(pl.DataFrame({"a": rng.normal(size=50_000)}), tmp_path / name)


FORKS = """
import io, multiprocessing, polars, covaria

def work(_):
    answers = []
    file = io.BytesIO(b"a,b\\n1,2\\n")
    for call in (lambda: covaria.read_table(file), lambda: covaria.dcor(x, x)):
        try:
            answers.append(call() is not None)
        except RuntimeError as error:
            answers.append("spawn" in str(error) and "refused")
    return answers

x = polars.DataFrame({"a": [1.0, 2, 4, 8]})
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.apply_async(work, [0]).get(100))
    work(0)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_worker_works_or_says_why_not():
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", FORKS], env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == ["True", "True", "refused", "refused"], done.stderr
