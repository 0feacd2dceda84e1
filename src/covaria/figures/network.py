"""Columns as boxes, and the pairs among them as lines."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from rich.cells import cell_len

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.figures.canvas import ACCENT, FAINT, INK, STRONG, canvas, is_narrow, legend, width
from covaria.figures.labels import labels

_FONT, _LETTER, _ROW, _GAP, _LINK = 8.5, 5.4, 27.0, 14.0, 78.0
"""In points: the text, a letter's width, a box with its margin, a gap, and a link's length."""
_ROUNDS = 150
_DIRECTIONS = {
    1: (STRONG, "rise together"),
    -1: (ACCENT, "go opposite ways"),
    0: (INK, "no one direction"),
}


@dataclass(frozen=True)
class Links:
    left: Sequence[Hashable]
    right: Sequence[Hashable]
    strengths: FloatArray
    directions: IntArray
    doubtful: BoolArray
    """Those that are not significant."""
    has_arrows: bool


def network(title: str, links: Links) -> Figure:
    names = list(dict.fromkeys([*links.left, *links.right]))
    ends = np.array([list(map(names.index, side)) for side in (links.left, links.right)])
    texts, room = labels(names, 16 if is_narrow() else 24), 72 * width() - 12
    places = layout(ends, np.array([_LETTER * cell_len(text) + 10 for text in texts]), room)
    height = places[:, 1].max() + _ROW / 2
    styles = [
        (FAINT, "not significant") if doubtful else _DIRECTIONS[direction]
        for direction, doubtful in zip(links.directions.tolist(), links.doubtful, strict=True)
    ]
    meanings = dict(sorted(set(styles), key=lambda style: style[1], reverse=True))
    figure = canvas(title, height / 72 + 0.6)
    axes = figure.subplots()
    axes.set(xlim=(0, room), ylim=(height, 0))
    axes.set_axis_off()
    box = {"boxstyle": "round,pad=0.3", "facecolor": "#f3f6f9", "edgecolor": FAINT}
    boxes = [
        axes.text(x, y, text, size=_FONT, ha="center", va="center", bbox=box, zorder=3)
        for (x, y), text in zip(places, texts, strict=True)
    ]
    weights = np.clip(links.strengths / max(links.strengths.max(), 1e-300), 0, 1)
    for (left, right), weight, (colour, _) in zip(ends.T, weights, styles, strict=True):
        line = FancyArrowPatch(
            places[left],
            places[right],
            arrowstyle="-|>" if links.has_arrows else "-",
            connectionstyle="arc3,rad=0.14",  # so that it shows beside a box that it passes
            patchB=boxes[right].get_bbox_patch() if links.has_arrows else None,
            mutation_scale=11,
            color=colour,
            linewidth=0.6 + 2.8 * weight,
            alpha=0.8,
            clip_on=False,
            in_layout=False,
        )
        axes.add_patch(line)
    if list(meanings) != [INK]:
        legend(figure, [Line2D([], [], color=one, lw=2) for one in meanings], [*meanings.values()])
    return figure


def layout(ends: IntArray, widths: FloatArray, room: float) -> FloatArray:
    """Centres for boxes of these widths, none on another. Connected groups fill rows like words."""
    from scipy.sparse.csgraph import connected_components, shortest_path

    linked = np.zeros((len(widths), len(widths)))
    linked[*ends] = 1
    steps = shortest_path(linked, directed=False)
    groups = connected_components(linked, directed=False)[1]
    places, left, top, bottom = np.zeros((len(widths), 2)), 0.0, 0.0, 0.0
    rows: list[list[int]] = [[]]
    for group in np.argsort(-np.bincount(groups), kind="stable"):
        members = np.flatnonzero(groups == group)
        within = steps[np.ix_(members, members)]
        points = _spread(_embedded(within), (within == 1).sum() // 2, widths[members], room)
        size = (points[:, 0] + widths[members] / 2).max()
        if left and left + size > room:
            rows.append([])
            left, top = 0.0, bottom + _GAP
        places[members] = points + np.array([left, top])
        rows[-1] += members.tolist()
        left, bottom = left + size + 2 * _GAP, max(bottom, places[members, 1].max() + _ROW / 2)
    for row in rows:
        places[row, 0] += (room - (places[row, 0] + widths[row] / 2).max()) / 2
    return places


def _embedded(steps: FloatArray) -> FloatArray:
    """Points as far apart as these steps, by stress majorisation (de Leeuw's SMACOF).

    Their longer axis is the first.
    """
    angles = 2.4 * np.arange(len(steps))
    points = np.sqrt(angles + 1)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    for weights in (1.0 * (steps > 0), np.divide(1, steps**2, 0 * steps, where=steps > 0)):
        inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
        for _ in range(_ROUNDS):
            gaps = points[:, None] - points
            pulls = weights * steps / np.maximum(np.linalg.norm(gaps, axis=2), 1e-9)
            points = inverse @ (pulls[..., None] * gaps).sum(axis=1)
    return points @ np.linalg.svd(points)[2].T


def _spread(points: FloatArray, links: int, widths: FloatArray, room: float) -> FloatArray:
    """In points, from the top left corner. A box that would cover another moves down."""
    link, free = _LINK * max(1, links / 4) ** 0.6, room - widths.max()
    if len(points) == 2 or link * np.ptp(points[:, 0]) > 1.5 * free:
        points = points[:, ::-1]
    x, y = (points - points.min(axis=0)).T
    x, y = x * min(1.5 * link, free / max(x.max(), 1e-9)), y * min(0.6 * link, 1.4 * _LINK)
    order = np.argsort(y, kind="stable")
    for count, at in enumerate(order):
        above = order[:count]
        near = above[np.abs(x[above] - x[at]) < (widths[above] + widths[at]) / 2 + _GAP]
        y[at] = max(y[at], y[near].max(initial=-_ROW) + _ROW)
    return np.column_stack([x - (x - widths / 2).min(), y + _ROW / 2])
