"""Dependence against the lag."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from covaria.figures.canvas import FAINT, INK, STRONG, canvas, legend
from covaria.tasks.tables.lag_profile import LagProfile


def lag_stems(result: LagProfile, level: float) -> Figure:
    figure = canvas(
        "Dependence on its own past" if result.is_auto else "Dependence at each lag", 3.6
    )
    axes = figure.subplots()
    marked = (
        np.zeros(len(result.lags), np.bool_) if result.qvalues is None else result.qvalues <= level
    )
    for rows, colour, meaning in [
        (marked, STRONG, f"significant, q ≤ {level:g}"),
        (~marked, FAINT, "not significant"),
    ]:
        axes.vlines(result.lags[rows], 0, result.scores[rows], color=colour)
        axes.plot(result.lags[rows], result.scores[rows], "o", color=colour, ms=4, label=meaning)
    axes.axhline(0, color=INK, linewidth=0.6)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="lag" if result.is_auto else "lag (above 0, x leads y)", ylabel="score")
    legend(figure)
    return figure
