"""The page's table: each column's heading, its cells as text, and what its figures mean."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covaria.basics import BoolArray
from covaria.decisions import Resampled
from covaria.display import Table, column_text, row_count
from covaria.measures.catalogue import CATALOGUE
from covaria.tasks.effects.results import Effects
from covaria.tasks.results import LEVEL, Result, findings_in
from covaria.tasks.tables.markers import Markers
from covaria.text import shortened

_HEADINGS = {
    "pvalue": "p-value",
    "qvalue": "q-value",
    "other_pvalue": "other p-value",
    "n": "rows",
    "left": "column",
    "right": "with",
    "noise_sd": "typical error",
    "v_ratio": "V-ratio",
    "worthwhile": "keep",
    "log2_fold_change": "log2 fold change",
    "share_in_class": "above 0 in class",
    "share_in_rest": "above 0 in rest",
}
_SCORES = ("gain", "score", "statistic", "importance", "weight", "predictability", "variance_share")
"""The first of these in a table gets bars."""
_CHOSEN = ("selected", "worthwhile", "clear")
_SHARES = ("explained", "share_in_class", "share_in_rest")
_MERGED = ("rank", "doubtful", "highest_level", "lowest_level")
"""These are shown within other columns."""
_DIRECTIONS = {1: "↗ rises", -1: "↘ falls", 0: "\N{EN DASH}"}
_LEVELS = _DIRECTIONS | {1: "↑ higher", -1: "↓ lower"}
_LEAST_ERROR = "The least mean squared error that any model of these inputs can reach."
_MEANINGS = {
    "gain": "The share of the target's variation that this column explains beyond those above it. "
    "Of two columns that act only together, the second gets the gain.",
    "worthwhile": "“Yes” down to the point from which a column adds no more than chance would. The "
    "figures after it are those of each column alone.",
    "inclusion": "The probability that this column is needed, given the others. Columns that can "
    "stand in for each other share it.",
    "explained": "The share of the target's variation that this column alone accounts for, beyond "
    "chance.",
    "shape": "How the target goes as the column rises. It means little unless it is clear.",
    "effect": "The target at the value under “at”, less that at the value under “against”.",
    "low": "The lower end of the effect's 95% interval.",
    "high": "The upper end of the effect's 95% interval.",
    "at": "The value or level whose effect is given.",
    "against": "The value or level that it is compared with.",
    "clear": "“Yes” where chance is an unlikely explanation, for this column on its own.",
    "log2_fold_change": "The class's mean against that of the rest: 1 is twice as high, 2 four "
    "times, and -1 half. A dash marks a category, or a column with negative values.",
    "share_in_class": "The share of the class's rows in which the column is above zero.",
    "share_in_rest": "The same share, among all other rows.",
    "linear_variance": "The mean squared error of a straight-line model on unseen rows.",
    "direction": "Whether one mainly rises or falls as the other rises. A dash means neither: a "
    "hump, a U, a change of spread, a category, or too little to tell.",
    "highest_in": "The class of the target in which this column tends to be highest. It means "
    "little where there is no finding.",
    "lag": "How many steps back in time the value is taken.",
    "pvalue": "How often chance alone would give evidence this strong. Smaller is more convincing; "
    "it does not say how large the effect is.",
    "qvalue": "The p-value, corrected for the number of things tested. Of all the rows with a "
    "q-value up to this, it is the share expected to be false alarms.",
    "other_pvalue": "The p-value if the order of the rows is read the other way: as a time series, "
    "or for a pair that was treated as one, as independent rows.",
    "n": "How many rows of the data were used. A row with an empty cell in the pair is left out.",
    "residual_variance": _LEAST_ERROR,
    "gamma": _LEAST_ERROR,
    "noise_sd": "How far off that best model would typically be, in the output's own units.",
    "variance": "The mean squared error of always guessing the average, to compare with.",
    "skewness": "0 for a symmetric source. Far from 0, it has one long tail.",
    "predictability": "The share of the variation that the best possible model would explain, "
    "from 0 for none to 1 for all.",
    "slope": "How steep or rough the relation is. Larger needs a more flexible model.",
    "v_ratio": "The share of the variation that is noise, from 0 for none to 1 for all.",
    "method": "The estimator that was used.",
    "importance": "The share of the target's variation that can no longer be predicted if this "
    "input alone is dropped. It is measured on the rows searched, which flatters it. Inputs can "
    "overlap or work together, so the shares need not add up.",
    "weight": "How fast the target changes along this input, where the fastest has 1.",
    "selected": "Whether the weight is high enough to keep the input.",
    "variance_share": "The source's share of the variation of the standardised channels.",
    "excess_kurtosis": "0 for a bell-shaped source; above 0 for a spiky one, below for a flat one.",
}


@dataclass(frozen=True)
class Column:
    heading: str
    style: str
    texts: list[str]
    keys: list[Any] | None = None
    """The exact numbers to sort by. Text sorts as it reads."""
    bars: list[int] | None = None
    """In percent."""
    meaning: str = ""
    asides: list[str] | None = None
    """A small line below each text, which sorts and searches pass over."""
    sparks: list[str] | None = None
    """A small histogram beside each text, as the path of an SVG."""


def marked_rows(table: Table) -> BoolArray | None:
    """Mark the rows that a selection keeps, or else the findings."""
    return next((table[name] for name in _CHOSEN if name in table), findings_in(table))


def per_line(columns: list[Column]) -> int:
    """How many figures a phone shows side by side, so that no heading breaks within a word."""
    words = [one.heading.split() for one in columns if one.style in ("number", "word")]
    most = 3 if any(len(word) > 9 for heading in words for word in heading) else 4
    return -(-len(words) // -(-len(words) // most)) if words else 1


def columns_of(result: Result, table: Table) -> list[Column]:
    """A column that has no words here is shown as it is."""
    barred = next((name for name in _SCORES if name in table), None)
    own = {name: cells for name, cells in table.items() if name not in _MERGED}
    columns = [_column(result, name, cells, name == barred) for name, cells in own.items()]
    if "highest_level" in table:
        columns[0] = _with_levels(columns[0], table)
    if isinstance(result, Effects):
        columns = _for_effects(columns, result, table)
    names = next((at for at, one in enumerate(columns) if one.style != "name"), len(columns))
    is_marked = "worthwhile" not in table or "doubtful" in table
    if (found := findings_in(table)) is not None and is_marked:
        columns.insert(names, _marks(table, found))
    if (count := row_count(table)) > 1:
        ranks = table.get("rank", np.arange(1, count + 1)).tolist()
        meaning = _order(table)
        columns.insert(0, Column("#", "rank", [f"{at:,}" for at in ranks], ranks, meaning=meaning))
    return columns


def _with_levels(names: Column, table: Table) -> Column:
    ends = zip(
        column_text("", table["highest_level"]), column_text("", table["lowest_level"]), strict=True
    )
    asides = [
        f"↑ {shortened(high, 30)}  ↓ {shortened(low, 30)}" * (high != low) for high, low in ends
    ]
    meaning = "Below a category are its levels with the highest (↑) and the lowest (↓) target."
    return replace(names, asides=asides, meaning=meaning)


def _for_effects(columns: list[Column], result: Effects, table: Table) -> list[Column]:
    """Round the figures as the sentences do, and put the verdict beside the name."""
    each, shown = [result.by_column[name][0] for name in table["column"]], {}
    for one in columns:
        if one.heading in ("effect", "low", "high"):
            one = replace(one, texts=[own.figure(getattr(own, one.heading)) for own in each])
        if one.heading == "effect" and result.scale == "hazard":
            one = replace(one, meaning="The hazard under “at”, over that under “against”.")
        if one.heading == "clear":
            texts = zip(each, one.texts, strict=True)
            one = replace(
                one, texts=["? doubtful" if own.doubtful else text for own, text in texts]
            )
        shown[one.heading] = one
    return [shown.pop("column"), shown.pop("clear"), *shown.values()]


def _column(result: Result, name: str, cells: NDArray[Any], has_bars: bool) -> Column:
    heading, meaning = _HEADINGS.get(name, name.replace("_", " ")), _MEANINGS.get(name, "")
    if name in ("gain", "explained") and (result.given or result.strata):
        meaning += " It is a share of what the columns held fixed leave, and not of the whole."
    if cells.dtype.kind == "b":
        style, yes = ("mark", "✓ yes") if name in _CHOSEN else ("word", "yes")
        return Column(heading, style, np.where(cells, yes, "no").tolist(), meaning=meaning)
    if cells.dtype.kind not in "iuf":
        texts = column_text(name, np.where(np.equal(cells, None), "", cells))  # type: ignore[call-overload]
        return Column(heading, "word" if meaning else "name", texts, meaning=meaning)
    keys, bars = cells.tolist(), None
    if name == "direction" and isinstance(result, Markers):
        meaning = "Whether the column is higher or lower in this class than in the rest."
        return Column(heading, "word", [_LEVELS[key] for key in keys], keys, meaning=meaning)
    if name == "direction":
        return Column(heading, "word", [_DIRECTIONS[key] for key in keys], keys, meaning=meaning)
    texts = list(map(_number, keys))
    if name in _SHARES:
        texts = [f"{key:.1%}" if key == key else "-" for key in keys]
    if name in ("pvalue", "qvalue", "other_pvalue"):
        texts = list(map(_chance, keys))
    if name == "pvalue":
        texts, meaning = _with_floor(result, keys, texts, meaning)
    if name in _SCORES:
        is_small = np.nanmax(np.abs(cells), initial=0) < 0.01  # as covariances can be
        texts = [f"{key:z.3f}" if key == key and not is_small else _number(key) for key in keys]
    if name in ("score", "statistic"):
        meaning = score_meaning(result, bool((cells <= -0.0005).any()))
    elif name in _SCORES and (cells <= -0.0005).any():
        meaning += " A value below 0 is a chance error of the estimate: read it as 0."
    if has_bars and len(keys) > 1:
        sizes = np.nan_to_num(np.abs(cells) if is_signed(result) else np.maximum(cells, 0))
        bars = (100 * sizes / (sizes.max() or 1)).round().astype(np.int64).tolist()
    return Column(heading, "number", texts, keys, bars, meaning)


def _number(value: float) -> str:
    if value != value:
        return "-"
    return f"{value:,.0f}" if isinstance(value, int) or 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def _chance(value: float) -> str:
    if value != value:
        return "-"
    return "<1e-300" if value < 1e-300 else f"{value:.0e}" if value < 9e-5 else f"{value:.2g}"


def least_pvalue(result: Result) -> tuple[int, float]:
    """Give the most resamples of any pair, and the p-value if none was as extreme."""
    count = max((one.count for one in result.decisions if isinstance(one, Resampled)), default=0)
    return count, 1 / (1 + count) if count else 0.0


def _with_floor(
    result: Result, values: list[float], texts: list[str], meaning: str
) -> tuple[list[str], str]:
    resamples, floor = least_pvalue(result)
    if tiny := next((text for text in texts if "e-" in text and "<" not in text), None):
        meaning += f" {tiny} is short for a number with {int(tiny[3:]) - 1} zeros after the point."
    if resamples and floor in values:
        texts = ["≤ " * (value == floor) + text for value, text in zip(values, texts, strict=True)]
        meaning += (
            f" ≤ marks the smallest value that {resamples:,} reshuffles of the data can show: none "
            "of them scored as high, so the true p-value may be far smaller."
        )
    if "-" in texts:
        meaning += " A dash means that the row was not tested."
    return texts, meaning


def _marks(table: Table, found: BoolArray) -> Column:
    name = "qvalue" if "qvalue" in table else "pvalue"
    doubtful = table.get("doubtful", np.zeros_like(found))
    cases = [found, doubtful, np.isnan(table[name])]
    texts = np.select(cases, ["✓ yes", "? doubtful", "untested"], "no").tolist()
    meaning = (
        f"“Yes” where chance is an unlikely explanation: the {_HEADINGS[name]} is at most "
        f"{LEVEL:g}. “No” does not prove that there is nothing: weak links need more rows to show."
    )
    if doubtful.any():
        meaning += " “Doubtful” is a finding only if the rows are independent: see the notes."
    scores = np.abs(table.get("score", np.zeros(len(found))))
    if scores[~found & ~doubtful].max(initial=0) > scores[found].min(initial=np.inf) + 0.1:
        meaning += " Even a high score can be chance, if it rests on few cases or on slow trends."
    return Column("finding", "mark", texts, (2 - 2 * found - doubtful).tolist(), meaning=meaning)


def _order(table: Table) -> str:
    if "effect" in table:
        return "Clear effects come first, and among them the largest."
    if "class" in table:
        return "The rank within the class. Columns that are higher in it come first."
    if "gain" in table:
        return "The order of choice: each column is judged by what it adds to those above it."
    scores = table.get("score", np.zeros(1))
    if (np.diff(scores) <= 0).all() or (np.diff(np.abs(scores)) <= 0).all():
        return ""
    return (
        "A higher score can stand lower: it may explain less of the target, rest on far fewer "
        "rows, or be no finding. What is no finding goes by the weight of the evidence."
    )


def is_signed(result: Result) -> bool:
    measure = CATALOGUE.get(getattr(result, "measure", ""))
    return measure is not None and measure.signed


def score_meaning(result: Result, has_negatives: bool) -> str:
    if is_signed(result):
        return (
            "How closely the two go together. 0 is not at all. Above 0 they rise together; below "
            "0, one falls as the other rises. The size is the strength."
        )
    meaning = "How closely the two go together"
    if result.given or result.strata:
        meaning += " beyond what is held fixed"
    if getattr(result, "measure", "") in ("dcor", "dcor_bc", "conditional"):
        meaning += ", in a line or a curve: from 0, not at all, to 1, perfectly."
    else:
        meaning += ". Higher is closer, on a scale that is this measure's own."
    if has_negatives:
        meaning += (
            " A score below 0 is not an opposite effect. Scores of unrelated columns scatter "
            "around 0, so read it as 0."
        )
    return meaning
