"""Each adapter in its real host. `make test-hosts` installs all four."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import covaria as cv
from covaria import causal

ARROWS = [("a", "c"), ("b", "c"), ("c", "d")]


@pytest.fixture
def frame():
    """A correlation misses the links from a and b."""
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-2, 2, (2, 500))
    c = a**2 + 2 * np.cos(2 * b) + rng.normal(size=500)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": c + np.sin(c) + rng.normal(size=500)})


def direct(x, y, z=None):
    return cv.independence_test(x, y, given=z, serial=False, nan_policy="omit")


def test_no_host_is_imported_until_it_is_used():
    hosts = "{'causallearn', 'tigramite', 'pgmpy', 'dowhy'}"
    code = f"import sys, covaria; covaria.causal.for_dowhy(); assert not {hosts} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_variable_that_the_conditions_determine_is_independent_of_all(frame):
    test, copy = causal.for_dowhy(), 3 * frame.c + 1
    assert test(frame.d, copy, frame.c) == test(copy, frame.d, frame.c) == 1


def test_options_reach_the_test():
    x, y = np.random.default_rng(1).normal(size=(2, 400)).cumsum(axis=1)
    assert causal.for_dowhy()(x, y) < 1e-6 and causal.for_dowhy(serial=True)(x, y) > 0.05


def test_causal_learn(frame):
    pytest.importorskip("causallearn")
    from causallearn.search.ConstraintBased.FCI import fci
    from causallearn.search.ConstraintBased.PC import pc
    from causallearn.utils.cit import CIT

    data, name = frame.to_numpy(copy=True), causal.for_causal_learn()
    found = pickle.loads(pickle.dumps(pc(data, 0.01, name, show_progress=False)))
    assert sorted(found.find_fully_directed()) == [(0, 2), (1, 2), (2, 3)]
    assert fci(data, name, 0.01, show_progress=False)[0].get_num_edges() == 3

    data[::9, 2] = np.nan
    test = CIT(data, name)
    assert test(3, 0, [2]) == test(0, 3, (2,)) == direct(*data.T[[0, 3, 2]]).pvalue
    assert CIT(data, name, serial=True)(0, 1) != test(0, 1)


def test_a_cache_of_causal_learn_serves_only_the_same_test(frame, tmp_path):
    pytest.importorskip("causallearn")
    from causallearn.utils.cit import CIT

    def cached(data, name, **options):
        test = CIT(data, name, cache_path=str(tmp_path / "cache.json"), **options)
        found, test.last_time_cache_saved = test(0, 2), 0
        test.save_to_local_cache()
        return found

    data, name = frame.to_numpy(copy=True), causal.for_causal_learn()
    by_fisher, ours = cached(data, "fisherz"), direct(frame.a, frame.c).pvalue
    assert cached(data, name) == ours != by_fisher == cached(data, "fisherz")
    assert cached(data, name, measure="pearson") > 0.001 > ours
    data[10:-10, 0] = data[10:-10, 1]
    assert cached(data, name) == direct(data[:, 0], frame.c).pvalue != ours


def test_the_search_that_ends_with_fishers_z_is_refused(frame):
    pytest.importorskip("causallearn")
    from causallearn.search.ConstraintBased.PC import pc

    with pytest.raises(cv.InputError, match=r"mvpc=True.*Fisher's z"):
        pc(frame.to_numpy(), 0.01, causal.for_causal_learn(), mvpc=True, show_progress=False)


def test_an_unknown_option_is_refused_at_once(frame):
    for make in (causal.for_dowhy, lambda **options: causal.for_pgmpy(frame, **options)):
        with pytest.raises(cv.InputError, match="did you mean 'clusters'"):
            make(cluster=frame.a)


def test_tigramite_declares_categories():
    pytest.importorskip("tigramite")
    from tigramite.data_processing import DataFrame

    rng = np.random.default_rng(0)
    codes = rng.integers(0, 60, 600)
    x, y = 2 * rng.normal(size=60)[codes] + rng.normal(size=(2, 600))
    test, kinds = causal.for_tigramite(), np.tile([0, 0, 1], (600, 1))
    test.set_dataframe(DataFrame(np.c_[x, y, codes], data_type=kinds))
    found = test.run_test([(0, 0)], [(1, 0)], [(2, 0)])[1]
    assert found == pytest.approx(direct(x, y, codes.astype(str)).pvalue) and found > 0.05


@pytest.mark.parametrize("mode", ["single", "multiple"])
def test_clusters_follow_the_rows_that_tigramite_keeps(mode):
    pytest.importorskip("tigramite")
    from tigramite.data_processing import DataFrame
    from tigramite.pcmci import PCMCI

    rng, subjects = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    series = rng.normal(size=(400, 2)) + rng.normal(size=(40, 2))[subjects]
    series[55, 0] = 999
    data = series if mode == "single" else series.reshape(40, 10, 2)
    frame = DataFrame(data, analysis_mode=mode, missing_flag=999)
    test = causal.for_tigramite(clusters=subjects)
    assert PCMCI(frame, test).run_pcmci(tau_max=1, pc_alpha=0.05)["p_matrix"][0, 1, 1] > 0.01

    rows = np.setdiff1d(np.flatnonzero(np.arange(400) % data.shape[-2] >= 2), [56])
    pair = series[rows - 1, 0], series[rows, 1]
    expected = cv.independence_test(*pair, clusters=subjects[rows], serial=False).pvalue
    test.set_dataframe(frame)
    assert test.run_test([(0, -1)], [(1, 0)], tau_max=1)[1] == expected
    with pytest.raises(cv.InputError, match="clusters= has 40 rows and the data has 400"):
        PCMCI(frame, causal.for_tigramite(clusters=range(40))).run_pcmci(tau_max=1)


def test_the_options_of_tigramite_work_or_fail_at_once(frame, capsys):
    pytest.importorskip("tigramite")
    x, y = frame[["a"]].to_numpy(), frame[["c"]].to_numpy()
    test = causal.for_tigramite(verbosity=1, significance="fixed_thres")
    assert "covaria" in capsys.readouterr().out
    assert test.run_test_raw(x, y, alpha_or_thres=0.1)[1:] == (0, True)
    with pytest.raises(cv.InputError, match="sig_samples"):
        causal.for_tigramite(sig_samples=100)
    with pytest.raises(cv.InputError, match='must be "analytic"'):
        causal.for_tigramite(significance="shuffle_test")


def test_tigramite():
    pytest.importorskip("tigramite")
    from tigramite.data_processing import DataFrame
    from tigramite.pcmci import PCMCI

    series = np.random.default_rng(0).normal(size=(500, 3))
    for now, before in zip(series[1:], series, strict=False):
        now += [0.6 * before[0], 0.5 * before[0] ** 2, 0.5 * before[2] + np.cos(before[1])]
    search = PCMCI(DataFrame(series), causal.for_tigramite())
    for run in (search.run_pcmci, search.run_pcmciplus):
        links = run(tau_min=1, tau_max=2, pc_alpha=0.01)["p_matrix"] < 0.001
        assert np.argwhere(links).tolist() == [[0, 0, 1], [0, 1, 1], [1, 2, 1], [2, 2, 1]]

    x, y, z = series[:-1, :1], series[1:, 1:2], series[:-1, 1:]
    expected = direct(x, y, z)
    assert causal.for_tigramite().run_test_raw(x, y, z) == (expected.statistic, expected.pvalue)


def test_pgmpy(frame):
    pytest.importorskip("pgmpy")
    from pgmpy.base import DAG
    from pgmpy.causal_discovery import PC
    from pgmpy.metrics import ImpliedCIs

    frame["d"] = pd.cut(frame.d, [-99, 0, 2, 99], labels=["low", "middle", "high"]).astype(str)
    test = causal.for_pgmpy(frame)
    search = PC(ci_test=test, return_type="dag", show_progress=False).fit(frame)
    assert sorted(search.causal_graph_.edges()) == ARROWS

    assert test("d", "a", ["c"], significance_level=0.01) and not test("d", "c")
    assert test.p_value_ == direct(frame.c, frame.d).pvalue
    implied = ImpliedCIs(ci_test=test, show_progress=False).evaluate(frame, DAG(ARROWS))
    assert len(implied) == 3 and implied["p-value"].min() > 0.01
    assert min(DAG(ARROWS).edge_strength(frame, ci_test=test).values()) > 0.3


def test_dowhy(frame):
    pytest.importorskip("dowhy")
    import networkx as nx
    from dowhy import gcm
    from dowhy.gcm.falsify import FalsifyConst, validate_lmc

    # With a column of text, DoWhy hands over arrays of objects.
    frame["b"] = np.where(np.abs(frame.b) < 0.8, "near", "far")
    test, right, wrong = causal.for_dowhy(), nx.DiGraph(ARROWS), nx.DiGraph(ARROWS[:2])
    wrong.add_edge("a", "d")
    verdicts = [
        gcm.refute_causal_structure(graph, frame, test, test)[0] for graph in (right, wrong)
    ]
    assert [verdict.name for verdict in verdicts] == ["NOT_REJECTED", "REJECTED"]
    checked = validate_lmc(wrong, frame, independence_test=test, conditional_independence_test=test)
    assert checked[FalsifyConst.N_VIOLATIONS] > 0
