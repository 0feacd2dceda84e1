"""The commands, their output and their mistakes."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from rich.cells import cell_len

import covaria as cv
from covaria.cli import main
from covaria.files.writing import replacing
from covaria.tasks.modelling.ica import ica
from covaria.tasks.modelling.noise import gamma_test, residual_variance

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(cv.__file__).parents[1])}
HOSTILE = [
    "speed [m/s] [/bold]",
    "cost $ per $ \\frac{",
    "\x1b[31mred\x1b]0;title\x07\x9b",
    "=HYPERLINK(1)",
    "@SUM(A1)",
    "^a.*$",
    "*",
    "長い名前" * 30,
]


@dataclass
class Run:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def column(self, name):
        return [row[name] for row in self.json()["results"]]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table().write_csv("t.csv")

    def run(line, *more):
        with pytest.raises(SystemExit) as exit:
            main([*line.split(), *more])
        return Run(exit.value.code, *capsys.readouterr())

    return run


def table():
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.uniform(-1, 1, (4, 200))
    kind = rng.choice(["u", "v", "w"], 200)
    return pl.DataFrame(
        {"y": a**2 + b + noise / 20, "a": a, "b": b, "c": c, "kind": kind, "one": 1}
    )


def hostile_file():
    values = np.random.default_rng(0).normal(size=(60, 40))
    names = ["y", *HOSTILE, *(f"x{k}" for k in range(39 - len(HOSTILE)))]
    values[:, 1 : len(HOSTILE) + 1] += 3 * values[:, :1]
    pl.DataFrame(values, names).write_csv("hostile.csv")


def test_screen_prints_what_the_library_finds(run):
    printed, expected = run("screen t.csv --format json --target", " Y "), cv.screen(table(), "y")
    assert printed.json()["results"] == expected.to_polars().to_dicts()
    assert printed.json()["skipped"] == {"one": "is constant"}
    assert "200 rows and 6 columns (5 numeric, 1 text)" in printed.err


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--measure dcor:exponent=0.5", {"measure": cv.measures.DistanceCorrelation(exponent=0.5)}),
        ("--given b", {"given": "b"}),
        ("--group both=a,b", {"groups": {"both": ["a", "b"]}}),
        ("--iterative", {"iterative": True}),
        ("--fdr by", {"fdr": "by"}),
        ("--serial", {"serial": True}),
        ("--strata kind --resamples 99 --seed 3", {"strata": "kind", "n_resamples": 99, "rng": 3}),
        ("--no-pvalues --jobs 1", {"pvalues": False}),
    ],
)
def test_screen_passes_on_its_options(run, options, arguments):
    rows = run(f"screen t.csv --target y --format json {options}").json()["results"]
    expected = cv.screen(table(), "y", **arguments).to_polars().to_dicts()
    assert rows == [{"pvalue": None, "qvalue": None} | row for row in expected]


@pytest.mark.parametrize("name", ["codes.csv", "codes.parquet"])
def test_categorical_columns(run, name):
    frame = table().select("y", code=(pl.col("b") * 3).cast(pl.Int64))
    (frame.write_csv if name.endswith("csv") else frame.write_parquet)(name)
    scores = run(f"screen {name} --target y --categorical code --format json").column("score")
    assert scores == pytest.approx(cv.screen(frame, "y", categorical=["code"]).scores)


def test_the_reduced_table(run):
    run("screen t.csv --target y --exclude kind --max-qvalue 0.01 --reduced r.csv.gz")
    assert cv.read_table("r.csv.gz").equals(table().select("b", "a", "y"))
    run("screen t.csv --target y --group both=a,b --top 1 --reduced r.tsv")
    assert cv.read_table("r.tsv").equals(table().select("a", "b", "y"))
    assert run("select t.csv --target y --reduced r.parquet --format json").column("column")
    assert pl.read_parquet("r.parquet").equals(table().select("a", "b", "y"))


def test_matrix(run):
    expected = cv.matrix(table())
    assert run("matrix t.csv --format json").json()["results"] == expected.to_polars().to_dicts()
    square = pl.read_csv(io.StringIO(run("matrix t.csv --square --format csv").out))
    np.testing.assert_array_equal(square[:, 1:].cast(pl.Float64).to_numpy(), expected.values)
    top = run("matrix t.csv --top 2 --format json").json()["results"]
    assert top == cv.top_pairs(table(), k=2).to_polars().to_dicts()
    assert set(run("matrix t.csv --against y --pvalues --format json").column("right")) == {"y"}
    assert run("matrix t.csv --threshold 2 --format json").json()["results"] == []


def test_a_test_leaves_out_rows_with_gaps_and_says_so(run):
    frame = table().with_columns(pl.when(pl.col("c") < 0.9).then("a"))
    frame.write_csv("t.csv")
    printed, kept = run("test t.csv --x a,b --y y --format json"), frame.drop_nulls()
    expected = cv.independence_test(kept["a", "b"], kept["y"])
    assert (printed.json()["statistic"], printed.json()["n"]) == (expected.statistic, len(kept))
    assert printed.json()["pvalue"] == expected.pvalue
    assert f"Left out {200 - len(kept)} rows" in printed.err


def test_noise(run):
    X, y = table()["a", "b"], table()["y"]
    printed = run("noise t.csv --target y --exclude c,kind --method delta --format json")
    assert printed.column("residual_variance") == [residual_variance(X, y, method="delta")]
    assert printed.json()["skipped"] == {"one": "is constant"}
    printed = run("noise t.csv --target y --columns a,b --method gamma --format json")
    assert printed.column("v_ratio") == [gamma_test(X, y).v_ratio]


def test_weights(run):
    assert run("select t.csv --target y --weights --format json").json()["selected"] == ["a", "b"]


@pytest.mark.parametrize("name", ["^a$", "*"])
@pytest.mark.parametrize("form", ["2024-01-{:02}", "k{}", "{}", "{}.5", "{}:00"])
def test_a_name_that_polars_takes_for_a_pattern(run, name, form):
    rows = [f"{form.format(9 - i % 9)},{i * i % 17}" for i in range(40)]
    Path("odd.csv").write_text("\n".join([f"{name},y", *rows]))
    for command in (
        "screen odd.csv --target y --reduced kept.csv",
        f"test odd.csv --x {name} --y y",
    ):
        assert run(f"{command} --format json").column("n") == [40]
    assert Path("kept.csv").read_text().startswith(f"{name},y")


def test_lags_whichever_way_the_dates_run(run):
    logistic = [0.3]
    for _ in range(299):
        logistic.append(3.9 * logistic[-1] * (1 - logistic[-1]))
    frame = pl.DataFrame({"day": np.arange(300).astype("M8[D]"), "x": logistic})
    frame.write_csv("up.csv")
    frame.reverse().write_csv("down.csv")
    up, down = (
        run(f"lags {way}.csv --column x --max-lag 3 --format json") for way in ("up", "down")
    )
    assert up.json()["results"] == down.json()["results"] and up.json()["selected"] == [1]
    frame.sample(fraction=1, shuffle=True, seed=0).write_csv("mixed.csv")
    mixed = run("lags mixed.csv --column x --lags 1,2,3 --format json --lagged out.csv")
    assert mixed.json()["results"] == up.json()["results"]
    table = pl.read_csv("out.csv").sort("day")
    assert table.columns == ["day", "x", "lag 1"] and table["lag 1"][1:].equals(table["x"][:-1])
    other = frame.with_columns(x=pl.col("x").reverse(), shop=pl.lit("b"))
    pl.concat([frame.with_columns(shop=pl.lit("a")), other]).sort("day").write_csv("two.csv")
    assert "--clusters" in run("lags two.csv --column x --max-lag 1").err
    assert run("lags two.csv --column x --max-lag 1 --clusters shop --format json").json()[
        "selected"
    ]


def test_select_and_noise_take_subjects(run):
    rng, subjects = np.random.default_rng(0), np.arange(300) % 50
    traits = rng.normal(size=(50, 3))[subjects] + rng.normal(0, 0.01, (300, 3))
    pl.DataFrame(traits, ["a", "b", "y"]).with_columns(id=subjects).write_csv("s.csv")
    assert run("select s.csv --target y --exclude id --format json").json()["selected"]
    assert not run("select s.csv --target y --clusters id --format json").json()["selected"]
    noise = run("noise s.csv --target y --clusters id --format json").json()
    assert noise["results"][0]["predictability"] < 0.1


def test_ica_writes_a_row_of_sources_for_each_row(run):
    frame = table().select(p=pl.col("a") + pl.col("b"), q=pl.col("a") - 2 * pl.col("b"), k="kind")
    frame[5, "p"] = None
    frame.write_csv("t.csv")
    assert run("ica t.csv --sources s.csv --format json").json()["skipped"] == {
        "k": "is not numeric"
    }
    sources = pl.read_csv("s.csv")
    assert sources.row(5) == (None, None)
    np.testing.assert_allclose(sources.drop_nulls(), ica(frame["p", "q"].drop_nulls()).sources)


def test_measures_lists_the_catalogue(run):
    assert run("measures --format json").column("name") == list(cv.measures.CATALOGUE)


def test_standard_input_and_output_files(run, monkeypatch):
    expected = run("screen t.csv --target y --format csv").out
    packed = io.BytesIO(gzip.compress(Path("t.csv").read_bytes()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(packed))
    assert run("screen - --target y --output out.csv").out == ""
    assert Path("out.csv").read_text() == expected
    run("screen t.csv --target y -o out.json")
    run("screen t.csv --target y -o out.parquet")
    assert (
        json.loads(Path("out.json").read_text())["results"]
        == pl.read_parquet("out.parquet").to_dicts()
    )


@pytest.mark.parametrize(
    "command",
    [
        "screen hostile.csv --target y",
        "matrix hostile.csv",
        "matrix hostile.csv --square",
        "measures",
    ],
)
def test_a_terminal_gets_80_columns_and_no_escape_codes(run, monkeypatch, command):
    hostile_file()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    lines = run(command).out.split("\n")
    assert max(map(cell_len, lines)) <= 80 and all(line.isprintable() for line in lines)
    if command.startswith("screen"):
        assert any(line.startswith(HOSTILE[0]) for line in lines)
        assert "... and 19 more (--all shows them)" in lines
        assert run(command + " --all").out.count("\n") == len(lines) + 17


def test_a_pipe_gets_every_row_and_whole_names_as_text(run):
    hostile_file()
    printed = {
        format: run(f"screen hostile.csv --target y --format {format}")
        for format in ("table", "csv", "json")
    }
    assert all(one.out.replace("\n", "").isprintable() for one in printed.values())
    assert printed["table"].out.count("\n") == 44 and HOSTILE[-1] in printed["table"].out
    assert set(printed["json"].column("column")) >= set(HOSTILE)
    names = [row[0] for row in csv.reader(io.StringIO(printed["csv"].out))]
    assert "'=HYPERLINK(1)" in names and "'@SUM(A1)" in names


def test_long_results_are_written_in_pieces(run, monkeypatch):
    lines = [f"matrix t.csv --format {format}" for format in ("csv", "json", "table")]
    whole = [run(line).out.split() for line in lines]
    monkeypatch.setattr("covaria.cli.formats._PIECE_CELLS", 12)
    assert [run(line).out.split() for line in lines] == whole


def test_no_formula_reaches_a_reduced_table(run):
    labels = ["=1+1", "-2+3", "+A1", "-5", "ok"] * 40
    table().select("y", pl.Series("=name", labels), pl.col("a").alias("*")).write_csv("t.csv")
    run("screen t.csv --target y --categorical =name --reduced r.csv")
    reduced = pl.read_csv("r.csv")
    assert reduced.columns == ["*", "'=name", "y"]
    assert reduced.to_series(1)[:5].to_list() == ["'=1+1", "'-2+3", "'+A1", "-5", "ok"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("screen none.csv --target y", "no such file"),
        ("screen . --target y", "folder with no Parquet"),
        ("screen t.csv --target kinds", "did you mean 'kind'"),
        ("screen t.csv --target one", "target is constant"),
        ("screen t.csv --target y --measure dcorr", "did you mean 'dcor'"),
        ("screen t.csv --target y --measure dcor:power=1", "exponent"),
        ("screen t.csv --target y --measure xi --given a", "takes no measure but dcor_bc"),
        ("screen t.csv --target y --group a,b", "--group"),
        ("screen t.csv --target y --encoding klingon", "encoding"),
        ("screen t.csv --target y --sheet 2", "not a workbook"),
        ("screen t.csv --target y --output ./t.csv", "is the input"),
        ("screen t.csv --target y --reduced link.csv", "is the input"),
        ("screen t.csv --target y --output o.csv --reduced o.csv", "both name"),
        ("screen t.csv --target y --output no/o.csv", "no folder"),
        ("screen t.csv --target y --output o.xlsx", "format"),
        ("screen t.csv --target y --plot p.doc", ".png"),
        ("screen t.csv --target y --plot p.png --plot-kind pie", "ranking, scatter, pearson"),
        ("matrix t.csv --columns a", "no pair"),
        ("noise t.csv --target y --method rice", "input"),
        ("select t.csv --target y --threshold 0.2", "--weights"),
        ("lags t.csv --column y --max-lag 190", "--max-lag 190"),
        ("ica t.csv --components 9", "--components is 9"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(run, line, cause):
    Path("link.csv").hardlink_to("t.csv")
    printed = run(line)
    (message,) = [line for line in printed.err.splitlines() if not line.startswith("Read ")]
    assert (printed.status, printed.out) == (2, "") and cause in message
    assert sorted(os.listdir()) == ["link.csv", "t.csv"] and pl.read_csv("t.csv").height == 200


@pytest.mark.parametrize(
    "content", [b"", b"y,a\n", b"y,a\n1,2\n1,2,3\n1,2\n", b"y,a\n1,2\n3", bytes(99)]
)
def test_a_broken_file_gets_one_line_and_status_2(run, content):
    Path("t.csv").write_bytes(content)
    printed = run("screen t.csv --target y")
    assert (printed.status, printed.out, printed.err.count("\n")) == (2, "", 1)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path, link = tmp_path / "old.csv", tmp_path / "link.csv"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)
    with pytest.raises(KeyboardInterrupt), replacing(link) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and len(os.listdir(tmp_path)) == 2
    with replacing(link) as file:
        file.write(b"new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


def process(line, **options):
    command = [sys.executable, "-m", "covaria", *line.split()]
    return subprocess.run(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True, **options)


def test_a_closed_pipe_is_no_traceback_and_files_are_still_written(run):
    reader, writer = os.pipe()
    os.close(reader)
    done = process("screen t.csv --target y --reduced r.csv", stdout=writer)
    os.close(writer)
    assert done.returncode == 0 and "Error" not in done.stderr and Path("r.csv").exists()


def test_the_file_behind_standard_input_is_no_output(run, monkeypatch):
    with open("t.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "is the input" in run("screen - --target y --output t.csv").err


def test_help_loads_nothing_heavy():
    code = """
import atexit, gc, sys, numba
from covaria.cli import main

@atexit.register
def check():
    heavy = {"matplotlib", "sklearn", "scipy.stats", "polars", "jinja2"} & set(sys.modules)
    kernels = [one for one in gc.get_objects() if type(one) is numba.core.registry.CPUDispatcher]
    print("loaded:", [*heavy, *(one for one in kernels if one.signatures)], bool(kernels))

main(["screen", "--help"])
"""
    printed = subprocess.check_output([sys.executable, "-c", code], env=ENVIRONMENT, text=True)
    assert "--transpose" in printed and printed.endswith("loaded: [] True\n")


def test_a_lag_profile_follows_the_dates(run):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 300))
    days = np.datetime64("2020-01-01") + np.arange(300)
    frame = pl.DataFrame({"day": days, "x": x, "y": np.roll(x, 3) ** 2 + noise / 2, "z": noise})
    frame.sample(fraction=1, shuffle=True, seed=0).write_csv("s.csv")
    line = "lags s.csv --column y --profile --max-lag 5 --format json"
    printed = run(line + " --others x --report s.html")
    expected = cv.lag_profile(frame["x"], frame["y"], max_lag=5)
    assert printed.column("lag")[0] == 3
    assert printed.column("pvalue") == pytest.approx(list(expected.table()["pvalue"]))
    page = Path("s.html").read_text("utf-8")
    assert "strongest at lag 3" in page and "independent observation" not in page
    assert sorted(run(line).column("lag")) == [1, 2, 3, 4, 5]
    assert "at most one of --others" in run(line + " --others x,z").err
    assert "--max-inputs does not apply" in run(line + " --max-inputs 2").err
    frame.with_columns(y=frame["y"].scatter(7, 1e6)).write_csv("s.csv")
    assert "pass --no-guard" in run(line).out and "Pulled in" not in run(line + " --no-guard").out


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--given age,site", {"given": ["age", "site"]}),
        ("--strata site", {"strata": "site"}),
        ("--event seen --given age", {"event": "seen", "given": "age"}),
        ("--clusters subject", {"clusters": "subject"}),
        ("--time visit", {"time": "visit"}),
        ("--serial", {"serial": True}),
        ("--no-serial", {"serial": False}),
    ],
)
def test_what_belongs_to_the_rows_reaches_the_library(run, flags, options):
    rng = np.random.default_rng(0)
    walk, age, noise = rng.normal(size=(3, 300))
    frame = pl.DataFrame(
        {
            "y": np.exp(walk.cumsum() / 9 + age / 9),
            "walk": noise.cumsum(),
            "age": age,
            "site": rng.choice(list("abc"), 300),
            "seen": rng.integers(0, 2, 300),
            "subject": np.arange(300) % 60,
            "visit": np.roll(np.arange(300), 100),
        }
    )
    frame.write_csv("s.csv")
    printed = run(f"screen s.csv --target y --format json {flags}")
    assert printed.json()["results"] == cv.screen(frame, "y", **options).to_polars().to_dicts()
    assert "serial=" not in printed.out + printed.err
