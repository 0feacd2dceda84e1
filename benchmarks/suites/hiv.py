"""Mutations of HIV that are needed for the log resistance to each of 16 drugs (Rhee and others,
2006), counted as positions on and off the list that treatment is known to select. COVARIA_DATA
names a folder that holds hiv/. Mutations seen under three times, and exact copies, are left out."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

import covaria as cv
from benchmarks.harness import Figure


def positions(mutations, resistance):
    """Give the positions that are needed at each false-discovery rate."""
    X = mutations[resistance.notna()]
    X = X.loc[:, X.sum() >= 3]
    X = X.loc[:, ~X.T.duplicated(keep=False)]
    result = cv.screen(X, np.log(resistance.dropna()), iterative=True, pvalues=False)
    return {
        rate: {int(name[1:].split(".")[0]) for name in result.needed(rate)} for rate in (0.05, 0.2)
    }


def run():
    if "COVARIA_DATA" not in os.environ:
        return
    folder, found = Path(os.environ["COVARIA_DATA"]) / "hiv", []
    for kind, known in json.loads((folder / "known_positions.json").read_text()).items():
        mutations = pd.read_csv(folder / f"{kind}_mutations.csv.gz")
        drugs = pd.read_csv(folder / f"{kind}_resistances.csv")
        found += [(positions(mutations, drugs[drug]), set(known)) for drug in drugs]
    for rate, least, most in [(0.05, 155, 27), (0.2, None, None)]:
        on = sum(len(ours[rate] & known) for ours, known in found)
        off = sum(len(ours[rate] - known) for ours, known in found)
        yield Figure(f"known positions at {rate}", on, "", at_least=least)
        yield Figure(f"other positions at {rate}", off, "", at_most=most)
