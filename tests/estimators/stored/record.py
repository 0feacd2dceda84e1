"""Pickles the fitted estimators of the installed release: python record.py version_2.pickle"""

import pickle
import sys
from pathlib import Path

import numpy as np

from covaria.estimators import DependenceICA, DependenceSelector, InputSelector
from covaria.measures import HSIC

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (120, 5))
y = X[:, 1] ** 2 + X[:, 3] + 0.1 * rng.normal(size=120)
estimators = [
    DependenceSelector(2),
    DependenceSelector(fdr=0.05, measure=HSIC(bandwidth=0.5)),
    DependenceSelector(2, iterative=True),
    InputSelector(),
    DependenceICA(3),
]
if "given" in DependenceSelector().get_params():  # from version 2 on
    X[0, 2] = -999
    estimators += [DependenceSelector(fdr=0.05, given=[0]), DependenceSelector(2, serial=True)]
fitted = [(one.fit(X, y), one.transform(X), one.get_params()) for one in estimators]
Path(sys.argv[1]).write_bytes(pickle.dumps({"X": X, "y": y, "fitted": fitted}, protocol=5))
