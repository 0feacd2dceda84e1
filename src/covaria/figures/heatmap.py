"""A matrix as colours, with similar rows and columns side by side."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.figures.canvas import INK, canvas, is_narrow, letters, width
from covaria.figures.labels import labels, wrapped

MOST_CLUSTERED = 5_000
"""Clustering takes time and memory in the square of this."""
_NAME, _NUMBER, _DOT = 0.125, 0.42, 0.06
"""The inches that a cell needs for each."""
_PIXELS = 800
_PROFILE = 200


def cluster_order(strengths: FloatArray, square: bool) -> IntArray:
    """Rows in the order of an average-linkage tree.

    In a square matrix, rows that depend on each other are near; otherwise those that look alike.
    """
    from scipy.cluster import hierarchy
    from scipy.spatial import distance

    if len(strengths) < 3:
        return np.arange(len(strengths))
    if square:
        mutual = distance.squareform(np.fmax(strengths, strengths.T), checks=False)
        mutual = np.nan_to_num(mutual, copy=False)
        distances = mutual.max() - mutual
    else:
        step = -(-strengths.shape[1] // _PROFILE)
        distances = distance.pdist(np.nan_to_num(strengths[:, ::step]))
    tree = hierarchy.linkage(distances, "average", optimal_ordering=len(strengths) <= 200)
    return hierarchy.leaves_list(tree)


def heat_map(
    title: str,
    values: FloatArray,
    rows: Sequence[Hashable],
    columns: Sequence[Hashable],
    meaning: str,
    signed: bool,
    sides: tuple[str, str] = ("", ""),
    significant: BoolArray | None = None,
) -> Figure:
    """NaN is grey. `sides` names the rows and the columns as a whole."""
    room = 14 if is_narrow() else 24
    row_names, column_names = labels(rows, room), labels(columns, room)
    across = width() - 0.3 - 0.07 * max(map(len, row_names))
    down = float(np.clip(len(rows) * min(across / len(columns), 0.45), 1.0, min(2 * across, 6.4)))
    down = max(down, min(_NAME * len(rows), 1.5 * across, 6.4))
    cell = across / len(columns), down / len(rows)
    has_numbers, has_dots = cell[0] >= _NUMBER and cell[1] >= _NAME, min(cell) >= _DOT
    key = ""
    if significant is not None and (has_numbers or has_dots):
        key = f"{'*' if has_numbers else '•'} significant"
    elif significant is not None:
        key, values = "Only significant cells are coloured", values * significant
    figure = canvas(title, down + 1.5 + 0.06 * max(map(len, column_names)))
    axes, image = figure.subplots(), _averaged(_averaged(values).T).T
    top = float(np.nanmax(np.abs(image) if signed else image, initial=0)) or 1.0
    colours = colormaps["RdBu_r" if signed else "Blues"].with_extremes(bad="#d9dcdf")
    drawn = axes.imshow(
        image,
        colours,
        vmin=-top if signed else 0,
        vmax=top,
        aspect="auto",
        interpolation="none" if max(image.shape) < 300 else "antialiased",
        extent=(-0.5, len(columns) - 0.5, len(rows) - 0.5, -0.5),
    )
    bar = figure.colorbar(drawn, location="bottom", aspect=across / 0.12, pad=0.02)
    bar.set_label(wrapped(meaning, letters(0.65)), size=9)
    axes.set_title(key, loc="right", size=9)
    _name(axes.yaxis, row_names, sides[0], cell[1], 0)
    _name(axes.xaxis, column_names, sides[1], cell[0], 45 if cell[0] > 2 * _NAME else 90)
    axes.spines[:].set_visible(False)
    inks: Any = (
        np.where(np.abs(values) > 0.6 * top, "white", INK) if has_numbers or has_dots else None
    )
    if has_numbers:
        _write_values(axes, values, inks, significant)
    elif has_dots and significant is not None:
        dot = (72 * min(*cell, 0.2) / 3) ** 2
        y, x = significant.nonzero()
        axes.scatter(x, y, dot, inks[significant].tolist(), linewidths=0)
    return figure


def _write_values(axes: Axes, values: FloatArray, inks: Any, starred: BoolArray | None) -> None:
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            text = f"{value:z.2f}" + "*" * bool(starred is not None and starred[row, column])
            axes.text(column, row, text, ha="center", va="center", size=8, color=inks[row, column])


def _averaged(values: FloatArray) -> FloatArray:
    """Runs of rows as their means, as no screen has a pixel for each."""
    if len(values) <= _PIXELS:
        return values
    runs = np.array_split(values, _PIXELS)
    with np.errstate(invalid="ignore"):
        return np.array([np.nansum(run, axis=0) / (run == run).sum(axis=0) for run in runs])


def _name(axis: Axis, names: list[str], side: str, cell: float, rotation: int) -> None:
    step = int(np.ceil(_NAME / cell - 1e-9))
    axis.set_ticks(
        np.arange(0, len(names), step),
        names[::step],
        rotation=rotation,
        rotation_mode="anchor",
        ha="right",
        va="center" if rotation != 45 else "top",
        size=8.5 if cell > 1.2 * _NAME else 8,
    )
    axis.set_tick_params(length=0)
    some = f"one name in {step:,} is shown" if step > 1 else ""
    axis.set_label_text("; ".join(filter(None, [side, some])))
