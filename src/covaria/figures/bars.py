"""Ranked scores, shares of variance, and a single p-value."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from covaria.basics import BoolArray, FloatArray
from covaria.figures.canvas import ACCENT, FAINT, INK, STRONG, canvas, is_narrow, legend, letters
from covaria.figures.labels import labels, wrapped

_CURVE_POINTS = 2_000


def ranked_bars(
    title: str,
    names: Sequence[Hashable],
    scores: FloatArray,
    axis: str,
    marked: BoolArray | None = None,
    meanings: tuple[str, str] = ("", ""),
    remarks: Sequence[str] | None = None,
) -> Figure:
    """A bar for each name. If there are more scores than names, a curve below shows them all.

    `meanings` says what it is to be marked, and not to be. `remarks` follow the scores.
    """
    shown, has_curve = len(names), len(scores) > len(names)
    heights = [row_height() * max(shown, 2) + 0.3] + [1.3] * has_curve
    figure = canvas(title, sum(heights) + 1.1 + 0.4 * has_curve)
    axes, *below = figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0]
    colours = STRONG if marked is None else np.where(marked[:shown], STRONG, FAINT).tolist()
    axes.barh(np.arange(shown), scores[:shown], _thickness(), color=colours)
    for row, (score, remark) in enumerate(zip(scores, remarks or [""] * shown, strict=False)):
        text, end = f"{score:z.3f} {remark.strip()}".strip(), (max(score, 0), row)
        axes.annotate(text, end, (3, 0), textcoords="offset points", va="center", size=8.5)
    name_rows(axes, names)
    if not is_narrow():
        axes.axvline(0, color=INK, linewidth=0.8)
    low, high = min([0, *scores[:shown].tolist()]), max([0, *scores[:shown].tolist()])
    if marked is not None and not marked.any():  # noise must not fill the frame
        high = max(high, min(4 * max(high, -low), 0.3))
    room = (7 + max(map(len, remarks or [""]))) / letters(1.1 if is_narrow() else 0.8)
    room /= 1 - min(room, 0.7)
    axes.set_xlim(1.02 * low, high + room * (high - low or 1))
    axes.set_xlabel(wrapped(axis, letters(0.8)))
    if not shown:
        axes.text(0.5, 0.5, "Nothing to show", ha="center", transform=axes.transAxes)
        axes.set_axis_off()
    if has_curve:
        _all_scores(below[0], scores, marked)
    if marked is not None and shown:
        count = int(marked.sum())
        texts = f"{meanings[0]} ({count:,})", f"{meanings[1]} ({len(marked) - count:,})"
        legend(figure, [Patch(color=STRONG), Patch(color=FAINT)], texts)
    return figure


def row_height() -> float:
    return 0.34 if is_narrow() else 0.24


def _thickness() -> float:
    return 0.42 if is_narrow() else 0.72


def name_rows(axes: Axes, names: Sequence[Hashable]) -> None:
    """Beside the rows, or where room is short, above them. A triple is two names and their link."""
    room = letters(0.87) if is_narrow() else 44
    pairs = [name for name in names if isinstance(name, tuple) and len(name) == 3]
    if pairs and len(pairs) == len(names):
        sides = labels([side for pair in pairs for side in pair[::2]], room // 2 - 1)
        texts = [f"{sides[2 * at]} {pair[1]} {sides[2 * at + 1]}" for at, pair in enumerate(pairs)]
    else:
        texts = labels(names, room)
    rows = np.arange(len(names))
    if is_narrow():
        axes.set_yticks(rows - 0.25, texts, ha="left", va="bottom", size=8.5)
        axes.tick_params(axis="y", length=0, pad=0)
    else:
        axes.set_yticks(rows, texts)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
    axes.set_ylim(max(len(names), 1) - 0.4, -0.8 if is_narrow() else -0.6)
    axes.spines["left"].set_visible(False)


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
    figure = canvas(title, 1.7 + (0.1 + row_height()) * len(names))
    axes, shares = figure.subplots(), np.clip(np.nan_to_num(predictable), 0, 1)
    rows = np.arange(len(names))
    for left, widths, colour, ink, meaning in [
        (0 * shares, shares, STRONG, "white", "predictable from the inputs"),
        (shares, 1 - shares, FAINT, INK, "noise"),
    ]:
        bars = axes.barh(rows, widths, _thickness(), left, color=colour, label=meaning)
        texts = [f"{width:.1%}" if width > 7 / letters() else "" for width in widths]
        axes.bar_label(bars, texts, label_type="center", color=ink)
    name_rows(axes, names)
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.set(xlim=(0, 1), xlabel="share of the variance")
    legend(figure)
    return figure


def pvalue_scale(title: str, log10_pvalue: float, caption: str, level: float) -> Figure:
    """A p-value on a logarithmic scale, beside the level."""
    figure = canvas(title, 2.0)
    axes, strength = figure.subplots(), -log10_pvalue
    bar = -np.log10(level)
    axes.barh(0, strength, 0.5, color=STRONG if strength >= bar else FAINT)
    axes.axvline(bar, color=ACCENT, linestyle="--", label=f"p = {level:g}")
    axes.set(xlim=(0, 1.05 * max(strength, bar, 4)), ylim=(-0.6, 0.6), yticks=[])
    axes.set_title(wrapped(caption, letters()), loc="left")
    axes.xaxis.get_major_locator().set_params(integer=True, nbins=letters(0.1))  # type: ignore[call-arg]
    axes.xaxis.set_major_formatter(lambda x, _: f"1e-{x:g}" if x > 3 else f"{10**-x:g}")
    axes.set_xlabel("p-value (further right is stronger evidence)")
    legend(figure)
    return figure
