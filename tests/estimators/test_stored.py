"""Estimators that a release pickled open whole. Version 1 is from commit da14eff, and
version 2 from 084ac19.
"""

import pickle
from dataclasses import fields
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(("version", "index"), [*product([1, 2], range(5)), (2, 5), (2, 6)])
def test_it_loads_prints_transforms_and_refits(version, index):
    stored = pickle.loads((Path(__file__).parent / f"stored/version_{version}.pickle").read_bytes())
    estimator, transformed, parameters = stored["fitted"][index]
    np.testing.assert_allclose(estimator.transform(stored["X"]), transformed, rtol=0, atol=1e-12)
    assert parameters.items() <= estimator.get_params().items()
    assert type(estimator).__name__ in repr(estimator)
    if result := getattr(estimator, "result_", None):
        assert all(hasattr(result, field.name) for field in fields(result))
        assert set(result.to_polars()["column"][:2]) == {1, 3}
        assert result.headline() in repr(result)
        if index == 5:
            assert result.pulled_in == {2: 1} and "outliers" in " ".join(result.notes)
        assert result.plot().axes
    assert clone(estimator).fit(stored["X"], stored["y"]).transform(stored["X"]).shape[0] == 120
