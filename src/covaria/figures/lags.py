"""The lags that were selected, along an axis of lags."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from covaria.figures.canvas import FAINT, INK, STRONG, canvas, legend, letters
from covaria.figures.labels import labels

_LABELLED = 8


def lag_axis(title: str, series: Mapping[str, Mapping[int, float]]) -> Figure:
    """A panel for each series, which maps its lags to their importance, or to NaN if left out."""
    figure = canvas(title, 1.9 + 1.5 * len(series))
    panels = figure.subplots(len(series), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, name, by_lag in zip(
        panels, labels(series, letters(0.8)), series.values(), strict=True
    ):
        lags, heights = np.array(list(by_lag)), np.array(list(by_lag.values()))
        left_out, is_first = np.isnan(heights), axes is panels[0]
        kept, heights = lags[~left_out], heights[~left_out]
        axes.axhline(0, color=INK, linewidth=0.6)
        axes.vlines(kept, 0, heights, color=STRONG)
        axes.plot(kept, heights, "o", color=STRONG, ms=5, zorder=3, label="selected" * is_first)
        axes.plot(
            lags[left_out], 0 * lags[left_out], "o", color=FAINT, ms=3, label="tried" * is_first
        )
        for at in np.argsort(-heights)[:_LABELLED]:
            place = kept[at], heights[at]
            axes.annotate(str(kept[at]), place, (0, 5), textcoords="offset points", ha="center")
        axes.margins(y=0.2)
        axes.set(ylabel="importance", title=name if len(series) > 1 else "")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    panels[-1].set_xlabel("lag")
    legend(figure)
    return figure
