"""The figures of a network, of a comparison and of an overview."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from covaria.basics import InputError
from covaria.figures import bars, network
from covaria.figures.as_tested import titled
from covaria.figures.canvas import ACCENT, STRONG, Drawing, canvas, is_narrow, legend, letters
from covaria.figures.labels import label, labels
from covaria.tasks.drift.comparison import Comparison
from covaria.tasks.drift.shifts import Shift
from covaria.tasks.links.network import Network
from covaria.tasks.overview.results import Overview
from covaria.text import counted

_LINKS, _BARS, _PANELS = 25, 25, 6


def _links(result: Network, top: int = _LINKS) -> Drawing:
    if not result.left:
        raise InputError("there is no link, so there is nothing to draw")
    figures = result.strengths[:top], result.directions[:top], result.doubtful[:top]
    links = network.Links(result.left[:top], result.right[:top], *figures, has_arrows=False)
    title = counted(len(result.left), "direct link")
    title = f"The strongest {top} of {title}" if len(result.left) > top else title
    return partial(network.network, titled(title, result.given + result.strata), links)


def _strengths(result: Network, top: int = _BARS) -> Drawing:
    names = [(left, "&", right) for left, right in zip(result.left, result.right, strict=True)]
    title = titled("The strongest direct links", result.given + result.strata)
    return partial(bars.ranked_bars, title, names[:top], result.strengths, "strength")


def _links_of_overview(result: Overview, top: int = _LINKS) -> Drawing:
    if result.network is None:
        raise InputError("too few columns vary, so there is no network to draw")
    return _links(result.network, top)


def _sizes(result: Comparison, top: int = _BARS) -> Drawing:
    table = result.brief()
    changed = table["change"] != "none"
    return partial(
        bars.ranked_bars,
        "How much each column changed",
        list(table["column"][:top]),
        table["size"],
        "share of the rows that moved",
        changed,
        ("changed", "within chance"),
        np.where(changed, table["change"], "")[:top].tolist(),
    )


def _distributions(result: Comparison, top: int = _PANELS) -> Drawing:
    shifts = [result.shifts[name] for name in result.changed or result.shifts]
    if not (shifts := [one for one in shifts if one.shares is not None][:top]):
        raise InputError("no column has values in both tables, so there is nothing to draw")
    title = "The columns that changed most" if result.changed else "No column changed clearly"
    return partial(_side_by_side, title, shifts)


def _side_by_side(title: str, shifts: list[Shift]) -> Figure:
    across = 1 if is_narrow() else min(len(shifts), 2)
    down = -(-len(shifts) // across)
    figure = canvas(title, 0.8 + 2.0 * down)
    room = letters(0.8) // across
    for place, (shift, name) in enumerate(
        zip(shifts, labels([s.column for s in shifts], room), strict=True)
    ):
        axes = figure.add_subplot(down, across, place + 1)
        axes.set_title(f"{name}\n{label(shift.in_words(), room)}", loc="left", size=9)
        axes.tick_params(labelsize=8)
        (_level_shares if shift.type == "category" else _histograms)(axes, shift)
    legend(figure, [Patch(color=STRONG), Patch(color=ACCENT)], ["first table", "second table"])
    return figure


def _histograms(axes: Axes, shift: Shift) -> None:
    for shares, colour in zip(np.asarray(shift.shares), (STRONG, ACCENT), strict=True):
        axes.stairs(shares, shift.bins, fill=True, color=colour, alpha=0.2)
        axes.stairs(shares, shift.bins, color=colour, linewidth=1.4)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if shift.type == "date":
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=5))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _level_shares(axes: Axes, shift: Shift) -> None:
    rows = np.arange(len(shift.bins))
    for shares, colour, offset in zip(
        np.asarray(shift.shares), (STRONG, ACCENT), (-0.2, 0.2), strict=True
    ):
        axes.barh(rows + offset, shares, 0.4, color=colour)
    axes.set_yticks(rows, labels(shift.bins, 14))
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))


KINDS: dict[type, dict[str, Callable[..., Drawing]]] = {
    Network: {"network": _links, "ranking": _strengths},
    Comparison: {"ranking": _sizes, "distributions": _distributions},
    Overview: {"network": _links_of_overview},
}
