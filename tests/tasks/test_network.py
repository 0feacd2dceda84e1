"""`network` on graphs whose direct links are known."""

import json

import numpy as np
import pytest
from oracles.graphs import mixed_graph

import covaria as cv
from covaria.tasks.links import neighbourhoods


def links(result):
    return set(zip(result.left, result.right, strict=True))


def noise(count, n=400, seed=0):
    return np.random.default_rng(seed).normal(size=(count, n))


def test_a_mixed_graph_with_gaps_is_found():
    table, edges = mixed_graph(600, 12, np.random.default_rng(1), gaps=0.05)
    result = cv.network(table | {"same": np.ones(600)})
    assert len(links(result) - edges) <= 1 and len(edges - links(result)) <= 1
    np.testing.assert_array_equal(result.values, result.values.T)
    assert np.isnan(result.values[-1]).all() and list(result.skipped) == ["same"]
    assert (np.diff(result.strengths) <= 0).all() and (result.qvalues <= 0.1).all()


def test_a_strength_is_the_root_of_the_mean_share_that_either_end_explains():
    X = noise(3, 2000).cumsum(axis=0).T * [1, 1, -1]

    def share(source, target, given):
        left = [np.linalg.lstsq(X[:, some], X[:, target])[1] for some in (given, [*given, source])]
        return 1 - left[1].item() / left[0].item()

    partial = np.zeros((3, 3))
    for end, other in [(0, 2), (2, 0)]:
        both = share(1, end, []) + share(end, 1, [other])
        partial[1, end] = partial[end, 1] = np.sqrt(both / 2)
    result = cv.network(X)
    np.testing.assert_allclose(result.values, partial, atol=0.03)
    assert dict(zip(result.left, result.directions.tolist(), strict=True)) == {0: 1, 1: -1}


def test_two_causes_of_one_effect_are_not_linked():
    a, b, e = noise(3)
    assert links(cv.network({"a": a, "b": b, "sum": a + b + e / 2})) == {("a", "sum"), ("b", "sum")}


def test_a_product_links_its_factors():
    a, b, c, e = noise(4)
    found = links(cv.network({"a": a, "b": b, "c": c, "y": np.sign(a * b) + e / 3}))
    assert {("a", "y"), ("b", "y")} <= found and not any("c" in pair for pair in found)


def test_gaps_in_a_mediator_make_no_link():
    a, b, c = noise(3, 1500).cumsum(axis=0)
    b = np.where(np.arange(1500) % 3, b, np.nan)
    assert links(cv.network({"a": a, "b": b, "c": c})) == {("a", "b"), ("b", "c")}


def test_noise_has_no_link():
    result = cv.network(noise(25, 150).T)
    assert not result.left and len(result.to_pandas()) == 0
    with pytest.raises(cv.InputError, match="no link"):
        result.plot()


def test_the_row_options_remove_what_they_explain():
    z, a, b = noise(3)
    table = {"a": a + z, "b": b + z}
    assert links(cv.network(table)) and not links(cv.network(table, given=z))
    subjects = np.arange(400) % 10
    table = {"a": a + 3 * z[subjects], "b": b + 3 * z[subjects + 10]}
    assert links(cv.network(table)) and not links(cv.network(table, clusters=subjects))
    assert not links(cv.network(table, strata=subjects))
    walks = noise(5).cumsum(axis=1).T
    assert len(cv.network(walks, serial=False).left) > 3 and not cv.network(walks).left


def test_a_wide_table_takes_shortlists_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(neighbourhoods, "WHOLE_UP_TO", 10)
    monkeypatch.setattr(neighbourhoods, "SHORTLIST", 5)
    X = noise(16, 300).T
    X[:, 8:] += X[:, :8]
    one, two = (cv.network(X, n_jobs=count) for count in (1, 2))
    assert links(one) >= {(at, at + 8) for at in range(8)} and len(one.left) <= 9
    np.testing.assert_array_equal(one.values, two.values)


def test_the_export_is_plain_data():
    result = cv.network(dict(zip("abc", noise(3).cumsum(axis=0), strict=True)))
    graph = json.loads(json.dumps(result.node_link_data()))
    assert [node["id"] for node in graph["nodes"]] == list("abc")
    assert {(one["source"], one["target"]) for one in graph["edges"]} == links(result)
    assert [one["weight"] for one in graph["edges"]] == result.strengths.tolist()


def test_refusals_name_their_cause():
    with pytest.raises(cv.InputError, match="fdr must be"):
        cv.network(noise(3).T, fdr=2)
    with pytest.raises(cv.InputError, match="at least 2 usable columns"):
        cv.network({"a": noise(1)[0], "b": np.ones(400)})
