"""One variable against another: points, densities, strips or counts, as the data calls for."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from covaria.basics import FloatArray
from covaria.figures.canvas import ACCENT, FAINT, INK, STRONG, canvas, is_narrow, legend, letters
from covaria.figures.labels import labels, wrapped

MOST_POINTS = 5_000
MOST_LEVELS = 10
_BINS, _LEVEL_LETTERS = 80, 22
_LINE: Any = {
    "color": ACCENT,
    "lw": 1.8,
    "path_effects": [withStroke(linewidth=3.4, foreground="w")],
}
_DENSITY = ListedColormap(colormaps["Blues"](np.linspace(0.15, 1, 256)))


@dataclass(frozen=True)
class Axis:
    """A variable to draw. NaN marks a missing cell."""

    name: Hashable
    values: FloatArray
    levels: Sequence[str] | None = None
    """A category has a label for each code."""
    is_date: bool = False
    """The values are days since 1970."""
    remark: str = ""
    """What was done to the values, to follow the name."""
    is_residual: bool = False
    """A fit took out means, so a trend must follow the mean, and not the median."""
    is_moved: Any = False
    """Marks the outliers that were pulled in."""


def panel_grid(title: str, count: int, shares_y: bool) -> tuple[Figure, list[Axes], int]:
    """Return a figure, its panels, and how many letters fit across one."""
    columns = 1 if is_narrow() else min(count, 2 if count == 4 else 3)
    rows = -(-count // columns)
    figure = canvas(title, 0.5 + rows * (2.6 if is_narrow() else {1: 4.4, 2: 3.0, 3: 2.6}[columns]))
    figure.set_layout_engine("constrained", h_pad=0.08)  # parts a caption from the axis above
    for place in range(count):
        shared = figure.axes[0] if shares_y and place else None
        axes = figure.add_subplot(rows, columns, place + 1, sharey=shared)
        axes.tick_params(labelsize=8, labelleft=not (shares_y and place % columns))
    return figure, figure.axes, letters(0.8) // columns


def scatter_panels(title: str, pairs: Sequence[tuple[Axis, Axis]], captions: list[str]) -> Figure:
    one_y = all(y is pairs[0][1] for _, y in pairs)
    figure, panels, room = panel_grid(title, len(pairs), one_y)
    names = iter(labels([one.name for pair in pairs for one in pair], min(room + 6, 36)))
    for axes, (x, y), caption in zip(panels, pairs, captions, strict=True):
        _panel(axes, _commonest(x), _commonest(y), room)
        for axis, variable in [(axes.xaxis, x), (axes.yaxis, y)]:
            axis.set_label_text("\n".join(filter(None, [next(names), variable.remark])))
        axes.set_title(caption, loc="left", color=INK, size=8.5)
        if one_y and not axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel("")
    return figure


def _panel(axes: Axes, x: Axis, y: Axis, room: int) -> None:
    both = np.isfinite(x.values) & np.isfinite(y.values)
    is_moved = (x.is_moved | y.is_moved) & both
    if is_moved.any():
        axes.scatter(
            x.values[is_moved], y.values[is_moved], 34, "none", marker="D", ec=INK, zorder=3
        )
    x, y = (replace(one, values=one.values[both]) for one in (x, y))
    if x.levels is not None and y.levels is not None:
        _counts(axes, x, y)
    elif x.levels is not None:
        _strips(axes, x, y, upright=True)
    elif y.levels is not None:
        _strips(axes, y, x, upright=False)
    elif both.any():
        cloud(axes, x.values, y.values)
        _trend(axes, x.values, y.values, np.mean if y.is_residual else np.median)
    mark_axis(axes.xaxis, x, room)
    mark_axis(axes.yaxis, y, room)


def mark_axis(axis: Any, variable: Axis, room: int) -> None:
    if variable.levels is not None:
        names = labels(variable.levels, _LEVEL_LETTERS)
        longest = max(map(len, names), default=0)
        crowded = axis.axis_name == "x" and len(names) * (longest + 1.5) > room + 10
        angle = 40 if len(names) <= room // 4 else 90
        slant: Any = {"rotation": angle, "ha": "right", "va": "center_baseline"}
        axis.set_ticks(
            np.arange(len(names)), names, rotation_mode="anchor", **slant if crowded else {}
        )
    elif variable.is_date:
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        axis.set_major_locator(MaxNLocator(max(5, room // 10), steps=[1, 2, 5, 10]))


def cloud(axes: Axes, x: FloatArray, y: FloatArray) -> None:
    (_points if len(x) <= MOST_POINTS else _density)(axes, x, y)


def jittered(place: int, values: FloatArray, levels: int) -> tuple[FloatArray, FloatArray]:
    """Spread one level's share of the points across its strip."""
    rng = np.random.default_rng(place)
    shown = rng.choice(values, min(len(values), MOST_POINTS // levels), replace=False)
    if len(shown) < len(values):
        low, high = _bulk(values)
        shown = shown[(low <= shown) & (shown <= high)]
    return place + rng.uniform(-0.28, 0.28, len(shown)), shown


def _commonest(variable: Axis) -> Axis:
    """A category with its rarer levels pooled, if it has too many to tell apart."""
    if variable.levels is None:
        return variable
    present = ~np.isnan(variable.values)
    counts = np.bincount(variable.values[present].astype(np.int64), minlength=1)
    kept = np.flatnonzero(counts)
    pooled = []
    if len(kept) > MOST_LEVELS:
        pooled = [f"({len(kept) - MOST_LEVELS + 1:,} more)"]
        kept = np.sort(np.argsort(-counts, kind="stable")[: MOST_LEVELS - 1])
    places = np.full(len(counts), float(len(kept)))
    places[kept] = np.arange(len(kept))
    levels = [variable.levels[code] for code in kept.tolist()] + pooled
    codes = places[np.nan_to_num(variable.values).astype(np.int64)]
    return replace(variable, values=np.where(present, codes, np.nan), levels=levels)


def _points(axes: Axes, x: FloatArray, y: FloatArray) -> None:
    size = float(np.clip(300 / np.sqrt(len(x) + 1), 4, 22))
    alpha = float(np.clip(12 / np.sqrt(len(x) + 1), 0.2, 0.6))
    axes.scatter(x, y, size, STRONG, alpha=alpha, linewidths=0, rasterized=len(x) > 200)


def _density(
    axes: Axes, x: FloatArray, y: FloatArray, bins: int = _BINS, ranges: Any = None
) -> None:
    counts, x_edges, y_edges = np.histogram2d(x, y, bins, ranges or [_bulk(x), _bulk(y)])
    shown = np.ma.masked_equal(counts.T, 0)
    axes.pcolormesh(x_edges, y_edges, shown, cmap=_DENSITY, norm=LogNorm(), rasterized=True)


def _bulk(values: FloatArray) -> tuple[float, float]:
    """The range, without the rare far values that would squeeze the rest into one bin."""
    least, low, high, most = np.quantile(values, [0, 0.005, 0.995, 1])
    reach = (high - low) / 2 or np.inf
    return max(least, low - reach), min(most, high + reach)


def _trend(axes: Axes, x: FloatArray, y: FloatArray, middle: Any) -> None:
    """The middle of y in equally full slices of x."""
    if len(x) < 60:
        return
    edges = np.unique(
        np.quantile(x, np.linspace(0, 1, min(25, int(np.sqrt(len(x)) / 2)) + 1)[1:-1])
    )
    slices = np.searchsorted(edges, x)
    members = [slices == index for index in np.flatnonzero(np.bincount(slices))]
    middles = np.array([(np.median(x[rows]), middle(y[rows])) for rows in members])
    axes.plot(*middles.T, **_LINE)


def _strips(axes: Axes, category: Axis, number: Axis, upright: bool) -> None:
    """A sample of each level's points, under the quartiles of all of them."""
    levels = category.levels or []

    def turned(across: Any, along: Any) -> tuple[Any, Any]:
        return (across, along) if upright else (along, across)

    for code in range(len(levels)):
        values = number.values[category.values == code]
        if not len(values):
            continue
        _points(axes, *turned(*jittered(code, values, len(levels))))
        first, median, third = np.quantile(values, [0.25, 0.5, 0.75])
        median = values.mean() if number.is_residual else median
        axes.plot(*turned([code, code], [first, third]), **_LINE)
        axes.plot(*turned([code - 0.3, code + 0.3], [median] * 2), **_LINE)


def _counts(axes: Axes, x: Axis, y: Axis) -> None:
    edges = [np.arange(len(one.levels or [""]) + 1) - 0.5 for one in (x, y)]
    counts = np.histogram2d(x.values, y.values, edges)[0].T
    axes.pcolormesh(*edges, counts, cmap="Blues", vmin=0, edgecolors="white")
    if max(counts.shape) <= 6:
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if count > counts.max() / 2 else INK
            axes.text(column, row, f"{count:,.0f}", ha="center", va="center", size=8, color=ink)


def against_pearson(
    title: str, pearson: FloatArray, scores: FloatArray, axis: str, named: dict[int, str]
) -> Figure:
    """Scores over absolute Pearson correlations. `named` labels the points that stand out."""
    figure = canvas(title, 3.9 if is_narrow() else 5.0)
    axes = figure.subplots()
    if len(scores) > 4 * MOST_POINTS:
        ranges = [(0, max(pearson.max(), 1e-9)), (scores.min(), scores.max())]
        _density(axes, pearson, scores, 2 * _BINS, ranges)
    else:
        _points(axes, pearson, scores)
    top = 1.08 * max(pearson.max(), scores.max(), 0.1)
    bottom = min(0, scores.min()) - 0.03 * top
    axes.plot([0, top], [0, top], color=FAINT, linestyle="--", zorder=0.5)
    axes.set(xlim=(-0.02 * top, top), ylim=(bottom, top), ylabel=wrapped(axis, 36))
    axes.set_xlabel(
        wrapped("what a straight line sees (absolute Pearson correlation)", letters(0.65))
    )
    # The names stand in a column at the right, in the order of their points, so they never collide.
    height = 1.03
    order = sorted(named, key=lambda index: -scores[index])
    texts = labels([named[index] for index in order], 36 if is_narrow() else 30)
    if is_narrow() and texts:  # only their numbers fit
        key = [f"{place}  {text}" for place, text in enumerate(texts, 1)]
        legend(figure, [Line2D([], [], color=ACCENT, marker="o", ls="")] * len(key), key)
        texts = [str(place + 1) for place in range(len(texts))]
    for place, (index, text) in enumerate(zip(order, texts, strict=True)):
        point = pearson[index], scores[index]
        own = (scores[index] - bottom) / (top - bottom)
        height = min(height - 0.06, max(own, 0.06 * (len(named) - place)))
        axes.scatter(*point, 30, ACCENT, zorder=3)
        axes.annotate(
            text,
            point,
            (1.03, height),
            textcoords="axes fraction",
            va="center",
            size=8.5,
            arrowprops={"arrowstyle": "-", "color": ACCENT, "alpha": 0.35, "relpos": (0, 0.5)},
        )
    return figure
