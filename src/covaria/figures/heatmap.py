"""A matrix as colours, with similar rows and columns side by side."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from covaria.basics import FloatArray, IntArray
from covaria.figures.canvas import INK, canvas, label

MOST_CLUSTERED = 5_000
"""Clustering takes time and memory in the square of this."""
_MOST_NAMES = 50
_MOST_NUMBERS = 14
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
) -> Figure:
    """NaN is grey. `sides` names the rows and the columns as a whole."""
    figure = canvas(title, float(np.clip(2.2 + 6 * len(rows) / len(columns), 3.4, 7.6)))
    axes, image = figure.subplots(), _averaged(_averaged(values).T).T
    top = float(np.nanmax(np.abs(image) if signed else image, initial=0)) or 1.0
    colours = colormaps["RdBu_r" if signed else "Blues"].with_extremes(bad="#d9dcdf")
    drawn = axes.imshow(
        image,
        colours,
        vmin=-top if signed else 0,
        vmax=top,
        aspect="auto",
        interpolation="nearest" if max(image.shape) < 300 else "antialiased",
        extent=(-0.5, len(columns) - 0.5, len(rows) - 0.5, -0.5),
    )
    figure.colorbar(drawn, label=label(meaning, 50), shrink=0.8, aspect=30)
    _name(axes.yaxis, rows, sides[0], 0)
    _name(axes.xaxis, columns, sides[1], 90 if len(columns) > _MOST_NUMBERS else 45)
    axes.spines[:].set_visible(False)
    if len(columns) <= _MOST_NUMBERS and len(rows) <= 2 * _MOST_NUMBERS:
        for (row, column), value in np.ndenumerate(values):
            if not np.isnan(value):
                ink = "white" if abs(value) > 0.6 * top else INK
                axes.text(column, row, f"{value:.2f}", ha="center", va="center", size=7, color=ink)
    return figure


def _averaged(values: FloatArray) -> FloatArray:
    """Runs of rows as their means, as no screen has a pixel for each."""
    if len(values) <= _PIXELS:
        return values
    runs = np.array_split(values, _PIXELS)
    with np.errstate(invalid="ignore"):
        return np.array([np.nansum(run, axis=0) / (run == run).sum(axis=0) for run in runs])


def _name(axis: Axis, names: Sequence[Hashable], side: str, rotation: int) -> None:
    step = -(-len(names) // _MOST_NAMES)
    axis.set_ticks(
        np.arange(0, len(names), step),
        [label(name, 24) for name in names[::step]],
        rotation=rotation,
        rotation_mode="anchor",
        ha="right",
        va="center" if rotation != 45 else "top",
        size=8.5 if len(names) <= 30 else 6.5,
    )
    axis.set_tick_params(length=0)
    some = f"one name in {step:,} is shown" if step > 1 else ""
    axis.set_label_text("; ".join(filter(None, [side, some])))
