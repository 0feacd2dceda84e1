"""Agreement with other packages. peers/values.json holds their values, and the call behind each."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import covaria as cv
from covaria.measures import HSIC, MCN, MIC, TICe
from covaria.tasks.pairs.two_sample import two_sample_test

STORED = json.loads((Path(__file__).parent / "peers" / "values.json").read_text())
CASES = [(sample, name) for sample, entry in STORED["samples"].items() for name in entry["values"]]


def ours(name, x, y, z, w):
    if name == "energy":
        return two_sample_test(x, y, statistic="energy").statistic
    if name == "hsic":  # hyppo gives both variables the bandwidth of x
        return cv.dependence(x, y, measure=HSIC(bandwidth=np.median(pdist(x[:, None]))))
    *pair, measure = {
        "mcn epsilon=0": (x, y, MCN(epsilon=0)),
        "mic alpha=0.7 c=2": (x, y, MIC(alpha=0.7, c=2)),
        "tic": (x, y, TICe(estimator="approx")),
        "cca of vectors": (np.column_stack([x, z]), np.column_stack([y, w]), "cca"),
        "ace of a vector": (np.column_stack([x, z]), y, "ace"),
        "mi of classes": (x, (y > 1).astype(str), "mi"),
        "mi of categories": ((x > 0).astype(str), (y > 1).astype(str), "mi"),
    }.get(name, (x, y, name))
    return cv.dependence(*pair, measure=measure)


@pytest.mark.parametrize(("sample", "name"), CASES)
def test_matches_the_peer(sample, name):
    entry = STORED["samples"][sample]
    found = ours(name, *(np.array(entry[column]) for column in "xyzw"))
    assert found == pytest.approx(entry["values"][name], rel=0, abs=1e-8), STORED["sources"][name]
