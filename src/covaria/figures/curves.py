"""Lines: the path of a search, the curves of the Gamma test, and signals."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from covaria.basics import FloatArray, IntArray
from covaria.figures.bars import name_rows
from covaria.figures.canvas import ACCENT, FAINT, INK, STRONG, canvas, is_narrow, legend, letters
from covaria.figures.labels import labels, wrapped

_SIGNAL_ROWS = 1_000


def search_path(
    title: str, steps: Sequence[str], training: FloatArray, held_out: FloatArray, best: int
) -> Figure:
    """The score after each step, top to bottom, so that long names can be read."""
    figure = canvas(title, 1.7 + 0.36 * len(steps))
    axes, rows = figure.subplots(), np.arange(len(steps))
    axes.axhspan(
        best - 0.65 + 0.2 * (not is_narrow()),
        best + 0.4,
        color=FAINT,
        alpha=0.3,
        linewidth=0,
        label="best subset",
    )
    axes.plot(training, rows, "o-", color=STRONG, label="rows searched")
    axes.plot(held_out, rows, "s--", color=ACCENT, label="rows held out")
    name_rows(axes, steps)
    axes.set_xlabel("predictability")
    legend(figure)
    return figure


def weight_paths(title: str, names: Sequence[Hashable], weights: FloatArray, bar: float) -> Figure:
    """`weights` has a row for each iteration. The heaviest few inputs are named."""
    figure = canvas(title, 3.8)
    axes = figure.subplots()
    heaviest = [at for at in np.argsort(-weights[-1], kind="stable")[:8] if weights[-1, at] >= bar]
    axes.plot(weights[:, weights.any(axis=0)], color=FAINT, linewidth=0.7)
    lines = [axes.plot(weights[:, at], marker=".")[0] for at in heaviest]
    lines.append(axes.axhline(bar, color=INK, linestyle=":"))
    texts = labels([names[at] for at in heaviest], 28)
    legend(figure, lines, [f" {text}" for text in [*texts, "threshold"]])  # a leading _ hides one
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="iteration", ylabel="weight")
    return figure


def m_test(title: str, names: Sequence[Hashable], sizes: IntArray, gammas: FloatArray) -> Figure:
    """`gammas` has a row for each size and a column for each name."""
    figure = canvas(title, 1.2 + 2.4 * len(names))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for axes, name, curve in zip(panels, labels(names, 28), gammas.T, strict=True):
        axes.axhline(curve[-1], color=ACCENT, linestyle="--", label=f"all rows: {curve[-1]:.4g}")
        axes.plot(sizes, curve, "o-", color=STRONG)
        axes.set(xscale="log", ylabel=f"noise variance of\n{name}")
        axes.legend()
    ticks = sizes[:: -max(1, -(-len(sizes) // min(6, letters(0.1))))]
    panels[-1].set_xticks(ticks, [f"{size:,}" for size in ticks])
    panels[-1].xaxis.set_minor_formatter(NullFormatter())
    panels[-1].set_xlabel(wrapped("rows used (a curve that levels off has enough)", letters(0.7)))
    return figure


def gamma_line(
    title: str, names: Sequence[Hashable], deltas: FloatArray, gammas: FloatArray, fits: FloatArray
) -> Figure:
    """The neighbours' points and the line through them. `fits` holds (intercept, slope) rows."""
    figure = canvas(title, 1.2 + 2.4 * len(names))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    ends = np.array([0, deltas.max()])
    for axes, name, points, (gamma, slope) in zip(
        panels, labels(names, 28), gammas.T, fits, strict=True
    ):
        axes.plot(deltas, points, "o", color=STRONG, label="1st, 2nd, ... neighbour")
        line = gamma + np.nan_to_num(slope) * ends
        axes.plot(ends, line, color=ACCENT, label=f"meets the axis at {gamma:.4g}")
        axes.set_ylabel(f"half the squared gap in\n{name}")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_locator(MaxNLocator(letters(0.08)))
        axes.legend(loc="lower right")
    panels[-1].set_xlabel(wrapped("squared distance between the standardised inputs", letters(0.7)))
    return figure


def signals(title: str, names: Sequence[Hashable], values: FloatArray) -> Figure:
    """Each column's first rows as a line, and all its rows as a histogram."""
    figure = canvas(title, 1.1 + 1.05 * len(names))
    grid = figure.subplots(
        len(names), 2, sharex="col", sharey="row", squeeze=False, width_ratios=[6, 1]
    )
    for (line, bars), name, signal in zip(grid, labels(names, 14), values.T, strict=True):
        start = signal[:_SIGNAL_ROWS]
        line.plot(np.arange(1, len(start) + 1), start, color=STRONG, linewidth=0.7)
        line.set_ylabel(name)
        line.margins(x=0)
        low, high = np.quantile(signal, [0.0005, 0.9995])
        counts, edges = np.histogram(signal, 40, (min(low, start.min()), max(high, start.max())))
        bars.stairs(counts / counts.max(), edges, orientation="horizontal", fill=True, color=FAINT)
        bars.set_axis_off()
    first = f" (the first {_SIGNAL_ROWS:,} of {len(values):,})" * (len(values) > _SIGNAL_ROWS)
    grid[-1, 0].set_xlabel("row" + first)
    return figure
