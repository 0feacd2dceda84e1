"""Effects: each curve within its band, over the rows if they are at hand; and their sizes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from covaria.basics import FloatArray, IntArray
from covaria.figures.bars import name_rows, row_height
from covaria.figures.canvas import ACCENT, FAINT, INK, STRONG, canvas, legend, letters
from covaria.figures.labels import label, labels, wrapped
from covaria.figures.panels import MOST_LEVELS, Axis, cloud, jittered, mark_axis, panel_grid
from covaria.tasks.effects.results import Effect, Effects, value_text
from covaria.text import counted

_MOST_CLASSES, _RATE_BINS = 6, 12
_COLOURS = [ACCENT, STRONG, *colormaps["tab10"].colors[2:_MOST_CLASSES]]  # type: ignore[attr-defined]


def effect_panels(
    title: str, result: Effects, captions: Sequence[str], has_bands: bool = True
) -> Figure:
    """Draw a panel for each caption, from the first column on."""
    names = result.names[: len(captions)]
    figure, panels, room = panel_grid(title, len(names), shares_y=True)
    moving = dict.fromkeys(
        one.label for each in zip(*result.by_column.values(), strict=True) for one in each
    )
    classes = sorted(list(moving)[:_MOST_CLASSES], key=str)
    for axes, name, text, caption in zip(
        panels, names, labels(names, room + 6), captions, strict=True
    ):
        each = [one for one in result.by_column[name] if one.label in classes]
        axis, shown = _axis(each[0])
        remarks = [axis.remark, _strays(each[0].strays[0])]
        if len(classes) == 1 and each[0].rows is not None:
            _rows(axes, each[0], axis, shown)
        for one in each:
            place = classes.index(one.label)
            nudge = 0.1 * (place - (len(classes) - 1) / 2) * (axis.levels is not None)
            _curve(axes, one, axis.values + nudge, shown, _COLOURS[place], has_bands)
        mark_axis(axes.xaxis, axis, room)
        if axis.levels is None and not axis.is_date and not (axis.values % 1).any():
            axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.set_xlabel("\n".join(filter(None, [text, *remarks])))
        axes.set_title(caption, loc="left", color=INK, size=8.5)
        axes.grid(axis="y")
        if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel(_target_text(result))
    _scale(panels, result)
    if len(classes) > 1:
        lines = [Line2D([], [], color=colour, lw=2.5) for colour in _COLOURS[: len(classes)]]
        legend(figure, lines, labels(classes, 32))
    return figure


def _axis(effect: Effect) -> tuple[Axis, IntArray]:
    """Place the curve's values, and choose those to show: of many levels, some of every height."""
    curve, shown = effect.curve, np.arange(len(effect.curve["value"]))
    values = curve["value"]
    if values.dtype.kind == "M":
        return Axis(effect.column, dates.date2num(values), is_date=True), shown
    if values.dtype.kind == "m":
        return Axis(effect.column, values / np.timedelta64(1, "h"), remark="(hours)"), shown
    if values.dtype.kind == "f" and len(values) > 2:
        return Axis(effect.column, values), shown
    remark = ""
    if len(values) > MOST_LEVELS:
        order = np.argsort(curve["estimate"], kind="stable")
        ends = np.flatnonzero([one in (effect.at, effect.against) for one in values[order]])
        steps = np.linspace(ends[0], ends[-1], MOST_LEVELS)
        shown = order[np.unique(steps.round().astype(np.int64))]
        remark = f"({len(shown)} of {len(values):,} levels)"
    levels = list(map(value_text, values[shown].tolist()))
    return Axis(effect.column, np.arange(len(shown), dtype=float), levels, remark=remark), shown


def _curve(
    axes: Axes, effect: Effect, x: FloatArray, shown: IntArray, colour: Any, has_band: bool
) -> None:
    estimate, low, high = (effect.curve[name][shown] for name in ("estimate", "low", "high"))
    is_line = effect.curve["value"].dtype.kind in "fmM" and len(x) > 2
    if is_line:
        axes.plot(x, estimate, color=colour, lw=1.8, zorder=4)
    if len(x) <= MOST_LEVELS + 2:
        axes.plot(x, estimate, "o", color=colour, ms=5, mec="white", mew=0.6, zorder=5)
    if has_band and is_line:
        axes.fill_between(x, low, high, color=colour, alpha=0.25, lw=0, zorder=3)
    elif has_band:
        axes.vlines(x, low, high, colour, lw=2, zorder=4)
    if not is_line:
        axes.set_xlim(-0.6, len(x) - 0.4)
    if not is_line and effect.rows is not None and effect.scale == "mean":  # a dot would be lost
        axes.hlines(estimate, x - 0.34, x + 0.34, colour, lw=1.8, zorder=4)


def _rows(axes: Axes, effect: Effect, axis: Axis, shown: IntArray) -> None:
    """Draw the rows behind a curve. Those of a rate are pooled, and a hazard has none to draw."""
    assert effect.rows is not None
    x, y, at = effect.rows
    if axis.levels is None:
        x = axis.values[0] + (x - at[0]) * np.ptp(axis.values) / np.ptp(at)
    if effect.scale == "rate" and axis.levels is None and len(at) > _RATE_BINS:
        edges = np.quantile(x, np.linspace(0, 1, _RATE_BINS + 1)[1:-1])
        bins = np.unique(edges.searchsorted(x), return_inverse=True)[1]
        middles = [np.median(x[bins == one]) for one in range(bins.max() + 1)]
        axes.scatter(
            middles, (np.bincount(bins, y) / np.bincount(bins)).clip(0, 1), 12, STRONG, lw=0
        )
    if effect.scale != "mean":
        return
    if axis.levels is None:
        cloud(axes, x, y)
        return
    for place, code in enumerate(at[shown]):
        cloud(axes, *jittered(place, y[x == code], len(shown)))


def _strays(count: int) -> str:
    return f"({counted(count, 'outlier')} left out)" if count else ""


def _target_text(result: Effects) -> str:
    first, *others = next(iter(result.by_column.values()))
    name = label(
        result.target if others or first.label is None else f"{result.target} = {first.label}", 26
    )
    text = {"mean": name, "rate": f"rate of {name}", "hazard": "hazard ratio"}[result.scale]
    if result.given or result.strata:
        text += "\n(adjusted)" if len(text) > 16 else " (adjusted)"
    return f"{text}\n{_strays(max(one.strays[1] for one in result))}".strip()


def _scale(panels: list[Axes], result: Effects) -> None:
    first = panels[0]
    if result.scale == "rate":
        first.yaxis.set_major_formatter(PercentFormatter(1, None))
        first.set_ylim(max(first.get_ylim()[0], -0.02), min(first.get_ylim()[1], 1.02))
    elif result.scale == "hazard":
        first.set_ylim(_ratio_axis(first.yaxis, np.array(first.dataLim.intervaly)))
        for axes in panels:
            axes.axhline(1, color=FAINT, lw=1)
    else:
        first.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _ratio_axis(axis: Any, ratios: FloatArray) -> tuple[float, float]:
    """Make an axis logarithmic, and give its limits. A level without events must not set them."""
    low, high = np.clip([ratios.min() / 1.15, ratios.max() * 1.15], [0.02, 1.3], [1 / 1.3, 50])
    getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
    steps = (1, 1.5, 2, 3, 5, 7) if high / low < 8 else (1, 2, 5) if high / low < 200 else (1,)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())
    return low, high


def effect_sizes(title: str, result: Effects, top: int) -> Figure:
    """Draw each effect within its interval."""
    each = list(result)[:top]
    figure = canvas(title, row_height() * max(len(each), 2) + 1.5)
    axes, rows = figure.subplots(), np.arange(len(each))
    effect, low, high = np.array([[one.effect, one.low, one.high] for one in each]).T
    colours = [STRONG if one.clear else FAINT for one in each]
    axes.hlines(rows, low, high, colours, lw=2)
    axes.scatter(effect, rows, 26, colours, zorder=3)
    axes.axvline(float(result.scale == "hazard"), color=FAINT, lw=0.8, zorder=0)
    name_rows(
        axes, [f"{one.column}: {value_text(one.at)} vs {value_text(one.against)}" for one in each]
    )
    text = {
        "mean": f"difference in {result.target}",
        "rate": "difference in rate",
        "hazard": "hazard ratio",
    }
    axes.set_xlabel(wrapped(f"{text[result.scale]}, with its 95% interval", letters(0.8)))
    if result.scale == "rate":
        axes.xaxis.set_major_formatter(PercentFormatter(1, None))
    if result.scale == "hazard":
        axes.set_xlim(_ratio_axis(axes.xaxis, np.r_[low, high]))
    dots = [Line2D([], [], color=colour, marker="o") for colour in (STRONG, FAINT)]
    legend(
        figure, dots, ["clear", "not clear" + " or doubtful" * any(one.doubtful for one in each)]
    )
    return figure
