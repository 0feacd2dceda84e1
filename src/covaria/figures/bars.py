"""Ranked scores, shares of variance, and a single p-value."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from covaria.basics import BoolArray, FloatArray
from covaria.figures.canvas import ACCENT, FAINT, INK, STRONG, canvas, label

_CURVE_POINTS = 2_000


def ranked_bars(
    title: str,
    names: Sequence[Hashable],
    scores: FloatArray,
    axis: str,
    marked: BoolArray | None = None,
    meanings: tuple[str, str] = ("", ""),
) -> Figure:
    """A bar for each name. If there are more scores than names, a curve below shows them all.

    `meanings` says what it is to be marked, and not to be.
    """
    shown, has_curve = len(names), len(scores) > len(names)
    heights = [0.24 * max(shown, 2) + 0.4] + [1.3] * has_curve
    figure = canvas(title, sum(heights) + 1.1 + 0.4 * has_curve)
    axes, *below = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    colours = STRONG if marked is None else np.where(marked[:shown], STRONG, FAINT).tolist()
    bars = axes.barh(np.arange(shown), scores[:shown], 0.72, color=colours)
    axes.bar_label(bars, fmt="{:.3f}", padding=3, size=8, color=INK)
    _name_rows(axes, names)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.margins(x=0.1)
    axes.set_xlabel(label(axis, 70))
    if not shown:
        axes.text(0.5, 0.5, "Nothing to show", ha="center", transform=axes.transAxes)
        axes.set_axis_off()
    if has_curve:
        _all_scores(below[0], scores, marked)
    if marked is not None and shown:
        count = int(marked.sum())
        texts = f"{meanings[0]} ({count:,})", f"{meanings[1]} ({len(marked) - count:,})"
        handles = [Patch(color=STRONG), Patch(color=FAINT)]
        figure.legend(handles, texts, loc="outside lower right", ncols=2)
    return figure


def _name_rows(axes: Axes, names: Sequence[Hashable]) -> None:
    def text(name: Hashable) -> str:
        if isinstance(name, tuple) and len(name) == 3:  # two names, and what joins them
            return f"{label(name[0], 22)} {name[1]} {label(name[2], 22)}"
        return label(name, 40)

    axes.set_yticks(np.arange(len(names)), [text(name) for name in names])
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _all_scores(axes: Axes, scores: FloatArray, marked: BoolArray | None) -> None:
    ranks = np.unique(np.geomspace(1, len(scores), _CURVE_POINTS).round().astype(np.int64))
    colours = STRONG if marked is None else np.where(marked[ranks - 1], STRONG, FAINT).tolist()
    axes.scatter(ranks, scores[ranks - 1], s=7, c=colours, linewidths=0, rasterized=True)
    if len(scores) > 200:
        axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel=f"rank, among all {len(scores):,}", ylabel="score")
    axes.grid()


def variance_shares(title: str, names: Sequence[Hashable], predictable: FloatArray) -> Figure:
    """Each output's variance, split into what the inputs could predict and noise."""
    figure = canvas(title, 1.7 + 0.35 * len(names))
    axes, shares = figure.subplots(), np.clip(np.nan_to_num(predictable), 0, 1)
    rows = np.arange(len(names))
    for left, widths, colour, ink, meaning in [
        (0 * shares, shares, STRONG, "white", "predictable from the inputs"),
        (shares, 1 - shares, FAINT, INK, "noise"),
    ]:
        bars = axes.barh(rows, widths, 0.7, left, color=colour, label=meaning)
        texts = [f"{width:.1%}" if width > 0.08 else "" for width in widths]
        axes.bar_label(bars, texts, label_type="center", color=ink)
    _name_rows(axes, names)
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.set(xlim=(0, 1), xlabel="share of the variance")
    figure.legend(loc="outside lower right", ncols=2)
    return figure


def pvalue_scale(title: str, log10_pvalue: float, caption: str, level: float) -> Figure:
    """A p-value on a logarithmic scale, beside the level."""
    figure = canvas(title, 2.0)
    axes, strength = figure.subplots(), -log10_pvalue
    bar = -np.log10(level)
    axes.barh(0, strength, 0.5, color=STRONG if strength >= bar else FAINT)
    axes.axvline(bar, color=ACCENT, linestyle="--", label=f"p = {level:g}")
    axes.set(xlim=(0, 1.05 * max(strength, bar, 4)), ylim=(-0.6, 0.6), yticks=[], title=caption)
    axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    axes.xaxis.set_major_formatter(lambda x, _: f"$10^{{-{x:g}}}$" if x else "1")
    axes.set_xlabel("p-value (further right is stronger evidence)")
    figure.legend(loc="outside lower right")
    return figure
