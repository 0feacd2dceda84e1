"""What the pages of an overview, a network and a comparison say, in place of the usual parts."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from covaria.display import column_text
from covaria.figures.canvas import Drawing
from covaria.figures.effects import effect_panels
from covaria.figures.labels import label
from covaria.report.columns import Column
from covaria.report.subject import MOST_ROWS, Subject
from covaria.report.wording import NO_CAUSE, listed, quoted
from covaria.tasks.drift.comparison import Comparison
from covaria.tasks.effects.results import Effects
from covaria.tasks.links.network import Network
from covaria.tasks.overview.profiles import share_text
from covaria.tasks.overview.results import Overview, gaps_sentence, group_sentence
from covaria.tasks.results import Result
from covaria.text import counted

_LEADERS, _CARDS, _LISTED, _PAIRS = 3, 6, 12, 8
_DIRECT = (
    "A link is direct if one of its columns is needed to predict the other, beside all the rest. "
    "A second test then holds the neighbours fixed. A column that is not in the table can still "
    "stand between the two."
)
_OVERVIEW = (
    "Two columns repeat each other if each explains 95% of the other's ranks. A column is a leak "
    "if it explains as much of the target, or is a coarser copy of it.",
    "A relation is shown if chance is an unlikely explanation, allowing for all the pairs that "
    "were tried. Each curve is that of one column on its own, within a 95% band.",
    _DIRECT,
    NO_CAUSE,
)
_COMPARISON = (
    "The rows of both tables were pooled, and each column was tested against the table that a row "
    "came from. So were its gaps, and the correlations of pairs. The rows count as independent, "
    "unless subjects were named. On average, at most 1 in 20 of the changes is a false alarm."
)


@dataclass(frozen=True)
class Card:
    drawing: Drawing
    sentence: str


def own_parts(result: Result, subject: Subject) -> dict[str, Any]:
    if isinstance(result, Overview):
        return _of_overview(result)
    if isinstance(result, Network):
        return {"findings": _links(result), "method": [f"{result.headline()}.", _DIRECT, NO_CAUSE]}
    if not isinstance(result, Comparison):
        return {}
    shifts = [result.shifts[name] for name in result.changed[:_LEADERS]]
    findings = [
        f"{result.headline()}." if result.changed or result.pairs else result.verdict(),
        *(f"{quoted(one.column)}, {one.change}: {one.in_words()}." for one in shifts),
        *(pair.in_words() for pair in result.pairs[: _PAIRS if not shifts else _LEADERS]),
        *result.mismatches(),
    ]
    is_changed = [one.change != "none" for one in result.shifts.values()]
    return {
        "findings": findings,
        "method": [result.verdict(), _COMPARISON],
        "rows": is_changed[:MOST_ROWS],
    }


def _links(result: Network) -> list[str]:
    if not result.left:
        return ["No two columns are clearly linked.", "A weak link needs more rows to show."]
    how = {1: "rise together", -1: "go opposite ways", 0: "go together"}
    links = zip(
        result.left, result.right, result.directions.tolist(), result.strengths, strict=True
    )
    said = [
        f"{quoted(a)} and {quoted(b)} {how[way]} (strength {size:.2f})."
        for a, b, way, size in links
    ]
    return [
        f"{counted(len(said), 'pair')} of columns {'are' if said[1:] else 'is'} linked directly.",
        *said[:_LEADERS],
        f"On average, at most {result.fdr:.0%} of the links are false.",
    ]


def _names(names: Iterable[Hashable], most: int = 4) -> str:
    return listed(list(map(quoted, names)), most)


def _of_overview(result: Overview) -> dict[str, Any]:
    effects, selection = result.effects, result.selection
    gains = dict(zip(selection.names, selection.gains, strict=True)) if selection else {}  # type: ignore[arg-type]
    sections = {
        "target": result.target,
        "leaks": [_leak(name, result) for name in list(result.leaks)[:_LISTED]],
        "keep": [(name, gains[name], _beside(name, result)) for name in result.keep],
        "error": result.about_error(),
        "effects": [_card(effects, name) for name in effects.names[:_CARDS]] if effects else [],
        "relations": [
            _card(one.effects, one.effect.column, one.strength) for one in result.relations
        ],
        "groups": _first([group_sentence(one, _names) for one in result.groups]),
        "gaps": _first([gaps_sentence(one, _names) for one in result.gaps]),
    }
    return {
        "findings": [f"{result.headline()}.", *result.about_target(_names), *_gist(result)],
        "overview": sections,
        "columns": _columns(result),
        "method": [*result.about_rows(), *_OVERVIEW],
    }


def _gist(result: Overview) -> list[str]:
    """Give each section one line."""
    said = result.about_columns(_names)
    if spare := [name for group in result.groups for name in group.columns[1:]]:
        said.append(
            f"{_names(spare, 3)} only {'repeat others' if spare[1:] else 'repeats another'}."
        )
    if pairs := [
        f"{quoted(one.effect.target)} with {quoted(one.effect.column)}" for one in result.relations
    ]:
        said.append(
            f"The strongest relation{'s' * (len(pairs) > 1)}: {'; '.join(pairs[:_LEADERS])}."
        )
    elif result.network is not None and not result.network.left:
        said.append(f"No {'other ' * bool(spare)}two columns clearly go together.")
    return said + [gaps_sentence(one, _names) for one in result.gaps[:1]]


def _first(sentences: list[str]) -> list[str]:
    hidden = len(sentences) - _LISTED
    return sentences[:_LISTED] + [f"And {hidden:,} more."] * (hidden > 0)


def _leak(name: Hashable, result: Overview) -> str:
    leak = result.leaks[name]
    what = f"Whether {quoted(name)} is empty" if leak.by_gaps else quoted(name)
    if leak.is_coarser:
        return f"{what} follows from {quoted(result.target)}, as a coarser copy does."
    return f"{what} explains {share_text(leak.explained)} of {quoted(result.target)} on its own."


def _beside(name: Hashable, result: Overview) -> str:
    assert result.selection is not None
    if (partner := result.selection.partners.get(name)) is not None:
        return f"counts only with {quoted(partner)}"
    others = result.selection.stand_ins.get(name)
    return f"{_names(others, 2)} would do as well" if others else ""


def _card(effects: Effects, name: Hashable, strength: float | None = None) -> Card:
    one = effects[name]
    alone = replace(effects, by_column={name: effects.by_column[name]})
    shape = "doubtful" if one.doubtful else one.shape if one.clear else "no clear change on its own"
    caption = shape if strength is None else f"{shape}, strength {share_text(strength)}"
    title = f"{label(one.target, 30)} by {label(name, 30)}".replace(r"\$", "$")
    return Card(partial(effect_panels, title, alone, [caption]), one.sentence(quoted))


def _columns(result: Overview) -> list[Column]:
    each, table = list(result.columns.values())[:MOST_ROWS], result.table()

    def texts(name: str) -> list[str]:
        return column_text(name, table[name], MOST_ROWS)

    places = list(range(1, len(each) + 1))
    kinds = "A flag has two values. An identifier only labels rows, and takes no part in relations."
    bars = "The bars are a histogram, or the commonest levels. Wild values are pulled in."
    return [
        Column(
            "#", "rank", [f"{at:,}" for at in places], places, meaning="Its place in the table."
        ),
        Column("column", "name", texts("column"), asides=texts("role")),
        Column("kind", "mark", texts("kind"), meaning=kinds),
        Column(
            "empty",
            "number",
            [share_text(one.empty) if one.empty else "" for one in each],
            [one.empty for one in each],
        ),
        Column(
            "distinct",
            "number",
            [f"{one.distinct:,}" for one in each],
            [one.distinct for one in each],
        ),
        Column(
            "values",
            "values",
            texts("typical"),
            meaning=bars,
            sparks=[_spark(one.bars) for one in each],
        ),
    ]


def _spark(shares: tuple[float, ...]) -> str:
    """Outline the bars as a path in a box of 100 by 20. A bar that has any rows stays visible."""
    step = 100 / max(len(shares), 8)
    return "".join(
        f"M{at * step:.1f} 20v-{max(20 * share / max(shares), 1):.1f}h{step - 1:.1f}V20z"
        for at, share in enumerate(shares)
        if share
    )
