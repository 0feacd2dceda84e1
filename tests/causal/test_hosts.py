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
