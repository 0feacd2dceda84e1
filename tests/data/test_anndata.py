"""AnnData gives what its matrix gives, with names from var and the other variables from obs."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import covaria as cv
from covaria.cli import main

anndata = pytest.importorskip("anndata")
rng = np.random.default_rng(0)
N, GENES = 240, [f"g{at}" for at in range(30)]
OBS = pd.DataFrame(
    {
        "kind": pd.Categorical.from_codes(
            rng.integers(0, 3, N), pd.Index(["B", "NK", "T"], dtype=object)
        ),
        "batch": rng.integers(0, 3, N),
        "depth": rng.uniform(0.5, 2, N),
        "age": np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N)),
    },
    index=pd.Index([f"cell{at}" for at in range(N)], dtype=object),
)
RATES = np.outer(OBS["depth"], np.full(len(GENES), 0.2))
RATES[OBS["kind"] == "B", 0] *= 20
RATES[OBS["kind"] == "T", 1] *= 20
RATES[OBS["kind"] != "NK", 2] *= 30
COUNTS = rng.poisson(RATES).astype(np.float32)
FRAME = pd.DataFrame(COUNTS, OBS.index, GENES)
FORMS = {"dense": np.asarray, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}


def cells(form="csr"):
    var = pd.DataFrame(index=pd.Index(GENES, dtype=object))
    data = anndata.AnnData(FORMS[form](COUNTS), OBS.copy(), var)
    data.layers["log"] = FORMS[form](np.log1p(COUNTS))
    data.raw = anndata.AnnData(FORMS[form](COUNTS[:, :5] ** 2), var=var[:5])
    return data


def assert_same(ours, theirs):
    assert ours.names == theirs.names
    np.testing.assert_allclose(ours.scores, theirs.scores, atol=1e-7)
    np.testing.assert_array_equal(ours.n, theirs.n)


def command(capsys, *words):
    with pytest.raises(SystemExit) as exit:
        main([*map(str, words), "--format", "json"])
    out, err = capsys.readouterr()
    return json.loads(out) if exit.value.code == 0 else None, err


@pytest.fixture(scope="module", autouse=True)
def plain_strings():
    """Older releases of AnnData cannot write those of pandas 3."""
    with pd.option_context("future.infer_string", False):
        yield


@pytest.fixture(scope="module", params=FORMS)
def path(request, tmp_path_factory):
    cells(request.param).write_h5ad(path := tmp_path_factory.mktemp("cells") / "cells.h5ad")
    return path


@pytest.mark.parametrize("backed", [None, "r"])
def test_names_come_from_var_and_obs(path, backed, monkeypatch):
    monkeypatch.setattr("covaria.data.annotated._BAND_ENTRIES", 300)
    data = anndata.read_h5ad(path, backed=backed)
    result = cv.screen(data, "kind", given=["batch", "depth"], categorical="batch")
    whole = FRAME.join(OBS[["kind", "batch", "depth"]])
    assert_same(result, cv.screen(whole, "kind", given=["batch", "depth"], categorical="batch"))
    assert result.target == ["kind"] and set(result.top(3)) == {"g0", "g1", "g2"}
    assert_same(cv.screen(data, "age"), cv.screen(FRAME, OBS["age"]))
    tables = data, FRAME.join(OBS["depth"])
    assert_same(*(cv.screen(one, ["g3", "depth"], pvalues=False) for one in tables))
    assert_same(cv.screen(data, "kind", layer="log"), cv.screen(np.log1p(FRAME), OBS["kind"]))
    assert_same(cv.screen(data, "kind", layer="raw"), cv.screen(FRAME[GENES[:5]] ** 2, OBS["kind"]))


def test_pairs_views_and_plots():
    data = cells()
    logs = cv.matrix(np.log1p(FRAME)).values
    np.testing.assert_allclose(cv.matrix(data, layer="log").values, logs, atol=1e-7)
    assert cv.top_pairs(data, k=3, strata="batch").left[0] in GENES
    early = (OBS["batch"] < 2).to_numpy()
    assert_same(cv.screen(data[early], "depth"), cv.screen(FRAME[early], OBS["depth"][early]))
    figure = cv.screen(data, "depth", layer="log").plot("scatter", data=data, top=1)
    assert figure.axes[0].get_xlim()[1] < np.log1p(COUNTS.max()) * 1.3


@pytest.mark.parametrize("layer", [None, "raw", "log"])
def test_a_backed_view_is_read_from_its_file(path, layer, monkeypatch):
    rows, genes = (OBS["batch"] < 2).to_numpy(), ["g4", "g0", "g9"]
    view = anndata.read_h5ad(path, backed="r")[rows, genes]
    expected = cv.screen(cells()[rows, genes].copy(), "depth", layer=layer)
    for module in ("anndata", "raw"):  # These would load the view's matrix.
        monkeypatch.setattr(f"anndata._core.{module}._subset", None)
    assert_same(cv.screen(view, "depth", layer=layer), expected)


def test_a_sparse_dask_matrix():
    array = pytest.importorskip("dask.array")
    data = cells()
    data.X = array.from_array(data.X, chunks=(100, 12), asarray=False)
    assert_same(cv.screen(data, "depth"), cv.screen(FRAME, OBS["depth"]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", FORMS)
def test_a_zarr_store(form, tmp_path, capsys):
    cells(form).write_zarr(store := tmp_path / "cells.zarr")
    frame = cv.read_table(store, columns="g7,g2,kind", layer="log")
    assert frame.rows() == list(zip(*np.log1p(COUNTS[:, [2, 7]].T), OBS["kind"], strict=True))
    answer, _ = command(capsys, "screen", store, "--target=kind", "--top=3")
    assert {row["column"] for row in answer["results"]} == {"g0", "g1", "g2"}


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_repeated_gene_is_named_as_anndata_names_it(tmp_path):
    data = cells()
    data.var_names = ["g1", *GENES[1:]]
    data.write_h5ad(tmp_path / "x.h5ad")
    with pytest.raises(cv.InputError, match=r"called 'g1'.*var_names_make_unique"):
        cv.screen(data, "kind")
    data.var_names_make_unique()
    assert cv.screen(data, "kind").names == list(data.var_names)
    with pytest.warns(cv.ReadingWarning, match="repeats are called 'g1-1'"):
        assert cv.read_table(tmp_path / "x.h5ad").columns == list(data.var_names)


def test_mistakes_are_named():
    data = cells()
    with pytest.raises(cv.InputError, match="did you mean 'kind'"):
        cv.screen(data, "kinds")
    with pytest.raises(cv.InputError, match="no layer 'counts'; choose from log, raw"):
        cv.screen(data, "kind", layer="counts")
    with pytest.raises(cv.InputError, match="layer= applies to AnnData"):
        cv.screen(FRAME, "g0", layer="log")
    data.obs["g1"] = 1.0
    with pytest.raises(cv.InputError, match="'g1' is both"):
        cv.screen(data, "g1")


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_a_backed_matrix_stays_sparse(form, tmp_path, monkeypatch):
    monkeypatch.setattr("covaria.data.annotated._BAND_ENTRIES", 20_000)
    matrix = sparse.random(20_000, 4000, 0.005, form, np.float32, np.random.default_rng(0))
    data = anndata.AnnData(matrix)
    data.obs["y"] = np.where(np.arange(20_000) % 50, rng.normal(size=20_000), np.nan)
    data.write_h5ad(tmp_path / "x.h5ad")
    expected, backed = cv.screen(data, "y"), anndata.read_h5ad(tmp_path / "x.h5ad", backed="r")
    tracemalloc.start()
    try:
        result = cv.screen(backed, "y", n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert_same(result, expected)
    assert peak < 20_000 * 4000 * 4 / 4


def test_the_commands_read_the_file(path, tmp_path, capsys):
    options = "--target=kind --given=batch,depth --categorical=batch --layer=log --exclude=g9"
    kept = tmp_path / "kept.csv"
    answer, err = command(capsys, "screen", path, *options.split(), "--top=3", "--reduced", kept)
    data = cells()[:, [name for name in GENES if name != "g9"]]
    expected = cv.screen(data, "kind", given=["batch", "depth"], categorical="batch", layer="log")
    assert [row["column"] for row in answer["results"]] == expected.top(3)
    assert answer["results"][0]["score"] == pytest.approx(np.nanmax(expected.scores))
    assert "layer 'log'" in err and "'age'" in err
    assert list(pd.read_csv(kept)) == [*expected.top(3), "batch", "depth", "kind"]

    answer, _ = command(capsys, "test", path, "--x=g0", "--y=kind")
    expected = cv.independence_test(FRAME["g0"], OBS["kind"])
    assert answer["statistic"] == pytest.approx(expected.statistic)
    answer, _ = command(capsys, "matrix", path, "--against=depth", "--top=2")
    assert {row["right"] for row in answer["results"]} == {"depth"}
    assert "did you mean 'log'" in command(capsys, "screen", path, "--target=kind", "--layer=lg")[1]


@pytest.mark.filterwarnings("ignore::covaria.files.ReadingWarning")
def test_read_table_gives_the_genes_and_the_named_columns_of_obs(path):
    assert cv.read_table(path).columns == GENES
    frame = cv.read_table(path, columns="g7,kind")
    assert frame.rows() == list(zip(FRAME["g7"], OBS["kind"], strict=True))


def test_markers_are_each_class_against_the_rest():
    data = cells()
    data.obs.loc[data.obs.index[:5], "kind"] = np.nan
    result = cv.markers(data, "kind", given="depth", layer="log")
    best = result.top(2)
    assert list(best) == ["B", "NK", "T"] and (best["B"][0], best["T"][0]) == ("g0", "g1")
    assert "g2" not in result.top(30)["NK"]
    is_b, depth = (OBS["kind"] == "B")[5:].astype(float), OBS["depth"][5:]
    assert_same(result.screenings["B"], cv.screen(np.log1p(FRAME)[5:], is_b, given=depth))
    table = result.to_pandas().set_index(["class", "column"])
    assert table["rank"].is_monotonic_increasing and len(table) == 3 * len(GENES)
    assert table.loc[("NK", "g2"), "direction"] == -1 and table.loc[("NK", "g2"), "qvalue"] < 1e-9


def test_markers_of_a_frame_leave_out_its_classes():
    result = cv.markers(FRAME.join(OBS[["batch", "depth"]]), "batch", given="depth")
    assert list(result.screenings) == [0, 1, 2] and result.screenings[0].names == GENES
    with pytest.raises(cv.InputError, match="has 1 value; markers take 2 to"):
        cv.markers(FRAME, np.ones(N))


def test_the_command_for_markers(tmp_path, capsys):
    cells().write_h5ad(path := tmp_path / "cells.h5ad")
    options = "--target=kind", "--given=depth", "--top=1", "--report", tmp_path / "page.html"
    rows = {row["class"]: row for row in command(capsys, "markers", path, *options)[0]["results"]}
    assert list(rows) == ["B", "NK", "T"]
    assert (rows["B"]["column"], rows["B"]["direction"]) == ("g0", 1)
    assert "Higher in" in (tmp_path / "page.html").read_text()
