"""The oracle of each measure in the catalogue, and the changes of scale that must not matter."""

from collections.abc import Callable
from typing import NamedTuple

from oracles import ace, grid_measures, information, matrix_measures, predictability, rank_measures


class Oracle(NamedTuple):
    value: Callable
    ranks_only: bool = False
    """Any rising function of a variable keeps the score. For the rest, a shift and a stretch do."""
    mirrors: bool = True
    """Negating an untied variable keeps the score, or for a signed measure negates it."""
    tolerance: float = 1e-10


def _grid(value):
    return Oracle(value, ranks_only=True, mirrors=False)  # bins are filled from the low end


ORACLES = {
    "dcor": Oracle(matrix_measures.dcor),
    "dcor_bc": Oracle(matrix_measures.dcor_bc),
    "pearson": Oracle(rank_measures.pearson),
    "spearman": Oracle(rank_measures.spearman, ranks_only=True),
    "kendall": Oracle(rank_measures.kendall, ranks_only=True),
    "cca": Oracle(matrix_measures.cca),
    # Their factorisation stops once it is within 1e-9 of each correlation.
    "kcca": Oracle(matrix_measures.kcca, tolerance=1e-8),
    "kgv": Oracle(matrix_measures.kgv, tolerance=1e-8),
    "ace": Oracle(ace.ace),
    "mic": _grid(grid_measures.mic),
    "mic_e": _grid(grid_measures.mic_e),
    "tic_e": _grid(grid_measures.tic_e),
    "mas": _grid(grid_measures.mas),
    "mev": _grid(grid_measures.mev),
    "mcn": _grid(grid_measures.mcn),
    "hsic": Oracle(matrix_measures.hsic),
    "cmmd": Oracle(matrix_measures.cmmd, ranks_only=True, mirrors=False),
    # It keeps directions 1e-10 as long as the longest, which rounding turns by 1e-16 / 1e-10.
    "rdc": Oracle(matrix_measures.rdc, ranks_only=True, mirrors=False, tolerance=1e-6),
    "sirs": Oracle(rank_measures.sirs),
    "xi": Oracle(rank_measures.xi, ranks_only=True),
    "hoeffding": Oracle(rank_measures.hoeffding, ranks_only=True),
    "mi": Oracle(information.mi),
    "predictability": Oracle(predictability.predictability),
    "kernel_predictability": Oracle(predictability.kernel_predictability),
}
