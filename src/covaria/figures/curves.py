"""Lines: the path of a search, the curves of the Gamma test, and signals."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter

from covaria.basics import FloatArray, IntArray
from covaria.figures.canvas import ACCENT, FAINT, INK, STRONG, canvas, label

_SIGNAL_ROWS = 1_000


def search_path(
    title: str, steps: Sequence[str], training: FloatArray, held_out: FloatArray, best: int
) -> Figure:
    """The score after each step, top to bottom, so that long names can be read."""
    figure = canvas(title, 1.9 + 0.3 * len(steps))
    axes, rows = figure.subplots(), np.arange(len(steps))
    axes.axhspan(best - 0.4, best + 0.4, color=FAINT, alpha=0.3, linewidth=0, label="best subset")
    axes.plot(training, rows, "o-", color=STRONG, label="rows searched")
    axes.plot(held_out, rows, "s--", color=ACCENT, label="rows held out")
    axes.set_yticks(rows, [label(step, 44) for step in steps])
    axes.set(ylim=(len(steps) - 0.4, -0.6), xlabel="predictability")
    axes.grid(axis="x")
    figure.legend(loc="outside lower right", ncols=3)
    return figure


def weight_paths(title: str, names: Sequence[Hashable], weights: FloatArray, bar: float) -> Figure:
    """`weights` has a row for each iteration. The heaviest few inputs are named."""
    figure = canvas(title, 4.2)
    axes = figure.subplots()
    heaviest = [at for at in np.argsort(-weights[-1], kind="stable")[:8] if weights[-1, at] >= bar]
    axes.plot(weights[:, weights.any(axis=0)], color=FAINT, linewidth=0.7)
    lines = [axes.plot(weights[:, at], marker=".")[0] for at in heaviest]
    lines.append(axes.axhline(bar, color=INK, linestyle=":"))
    texts = [" " + label(names[at], 28) for at in heaviest]  # a leading _ would hide an entry
    axes.legend(lines, [*texts, " threshold"], loc="upper left", bbox_to_anchor=(1, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="iteration", ylabel="weight")
    return figure


def m_test(title: str, names: Sequence[Hashable], sizes: IntArray, gammas: FloatArray) -> Figure:
    """`gammas` has a row for each size and a column for each name."""
    figure = canvas(title, 1.2 + 2.4 * len(names))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    for axes, name, curve in zip(panels, names, gammas.T, strict=True):
        axes.axhline(curve[-1], color=ACCENT, linestyle="--", label=f"all rows: {curve[-1]:.4g}")
        axes.plot(sizes, curve, "o-", color=STRONG)
        axes.set(xscale="log", ylabel=f"noise variance of\n{label(name, 28)}")
        axes.legend()
    ticks = sizes[:: -max(1, len(sizes) // 5)]
    panels[-1].set_xticks(ticks, [f"{size:,}" for size in ticks])
    panels[-1].xaxis.set_minor_formatter(NullFormatter())
    panels[-1].set_xlabel("rows used (a curve that levels off has enough)")
    return figure


def gamma_line(
    title: str, names: Sequence[Hashable], deltas: FloatArray, gammas: FloatArray, fits: FloatArray
) -> Figure:
    """The neighbours' points and the line through them. `fits` holds (intercept, slope) rows."""
    figure = canvas(title, 1.2 + 2.4 * len(names))
    panels = figure.subplots(len(names), sharex=True, squeeze=False)[:, 0]
    ends = np.array([0, deltas.max()])
    for axes, name, points, (gamma, slope) in zip(panels, names, gammas.T, fits, strict=True):
        axes.plot(deltas, points, "o", color=STRONG, label="1st, 2nd, ... neighbour")
        line = gamma + np.nan_to_num(slope) * ends
        axes.plot(ends, line, color=ACCENT, label=f"meets the axis at {gamma:.4g}")
        axes.set_ylabel(f"half the squared gap in\n{label(name, 28)}")
        axes.set_xlim(left=0)
        axes.legend()
    panels[-1].set_xlabel("squared distance between the standardised inputs")
    return figure


def signals(title: str, names: Sequence[Hashable], values: FloatArray) -> Figure:
    """Each column's first rows as a line, and all its rows as a histogram."""
    figure = canvas(title, 1.1 + 1.05 * len(names))
    grid = figure.subplots(
        len(names), 2, sharex="col", sharey="row", squeeze=False, width_ratios=[6, 1]
    )
    for (line, bars), name, signal in zip(grid, names, values.T, strict=True):
        start = signal[:_SIGNAL_ROWS]
        line.plot(np.arange(1, len(start) + 1), start, color=STRONG, linewidth=0.7)
        line.set_ylabel(label(name, 14))
        line.margins(x=0)
        low, high = np.quantile(signal, [0.0005, 0.9995])
        counts, edges = np.histogram(signal, 40, (min(low, start.min()), max(high, start.max())))
        bars.stairs(counts / counts.max(), edges, orientation="horizontal", fill=True, color=FAINT)
        bars.set_axis_off()
    first = f" (the first {_SIGNAL_ROWS:,} of {len(values):,})" * (len(values) > _SIGNAL_ROWS)
    grid[-1, 0].set_xlabel("row" + first)
    return figure
