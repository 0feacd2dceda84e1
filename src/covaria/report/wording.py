"""Captions and methods in plain words, and the phrases that the page's sentences share."""

from typing import Any

from covaria.decisions import Censored, InformativeGaps, Outliers, OutliersLeftOut, TakenAsSeries
from covaria.tasks.effects.results import Effects
from covaria.tasks.modelling.ica import Separation
from covaria.tasks.modelling.noise import GammaTest, NoiseEstimate
from covaria.tasks.modelling.selection import Choice
from covaria.tasks.pairs.independence import HypothesisTest
from covaria.tasks.results import Result
from covaria.tasks.tables.markers import Markers
from covaria.tasks.tables.results import TableResult
from covaria.tasks.tables.screening import Screening
from covaria.text import shortened

_CAPTIONS = {
    "ranking": "The leading scores, in order of rank.",
    "scatter": "The data itself: a dot is a row, and in a long table a shade is many. The orange "
    "line follows the typical value. For a category, an orange cross marks the typical value and "
    "spans the middle half of the rows.",
    "curves": "The line is the estimate, and the shade or bar its 95% interval. A curve spans the "
    "middle 95% of the rows.",
    "sizes": "Each dot is the target at the first value against the second. Its bar is the 95% "
    "interval.",
    "pearson": "Would an ordinary correlation have found the same? Near the dashes, yes. A point "
    "well above them is a link that a straight line misses.",
    "heatmap": "Every pair at once: the stronger the colour, the closer the link. Columns that go "
    "together stand side by side, and form blocks. A grey cell has no score.",
    "network": "Each line is one of the leading pairs; a thicker line is a closer link. Where a "
    "box stands means nothing, and a line does not say which causes which.",
    "distributions": "Each table's share of the rows, along the column or in its levels.",
    "profile": "The score at each distance in time.",
    "pvalue": "A bar that passes the dashed line is a finding.",
    "variance": "What the inputs could predict, and what is left as noise.",
    "m_test": "The estimate of the noise, from ever more rows. If the curve has levelled off, "
    "more data would change it little.",
    "line": "Rows with closer inputs have closer outputs. Where the line meets the axis, the "
    "inputs are equal and only noise is left.",
    "path": "How the search went, step by step.",
    "importance": "How much less of the target can be predicted when one input is dropped.",
    "lags": "Each lag that was tried, and how much less can be forecast without those selected.",
    "weights": "The target changes fastest along the inputs that weigh most.",
    "sources": "Each source, with the distribution of its values at the right.",
    "mixing": "Each channel as a mixture of the sources. A negative share enters upside down.",
}
_MARKERS = (
    "Red where a column is higher in a class than in the rest, blue where it is lower, "
    "and 0 where it is neither."
)
_LEFT_OVER = (
    " Numbers are adjusted: what the columns held fixed would predict is taken out, and the "
    "average is put back. A slope or curve here is a link that those do not explain."
)
_BEHIND = (
    " A small dot is a row, or for a rate a twelfth of the rows. In a long table a shade is many."
)
_HAZARD = " A hazard ratio of 2 is twice the average row's risk of the event, at any moment."
_ADJUSTED = " The target is adjusted, as if every row were alike in the columns held fixed."
_INTERVALS = (
    "An effect compares the target at two values of a column: a flag's 1 and 0, a rising or "
    "falling number's 90th and 10th percentile, or else where it is highest and lowest. About 19 "
    "in 20 such intervals hold the true value. They do not allow for the choice among many columns."
)
_CENSORED = (
    " Some times are cut short, so the plot shows whether a row lasted longer than expected "
    "(its martingale residual)."
)
_STEPS = (
    " Further right predicts better. Rows that were held out took no part in the search, so "
    "theirs is the honest line."
)
_FACTS: dict[Any, str] = {
    Outliers: "A few wild cells, such as a typing error or -999 for “unknown”, would drown "
    "out the others. They were moved to just beyond the ordinary values, in the same order. The "
    "file was not changed.",
    InformativeGaps: "In some columns, the rows with an empty cell have a different target from "
    "the rest. Find out why they are empty before you rely on those columns.",
    Censored: "A censored time is one whose event had not yet happened when observation stopped. "
    "It counts as “at least this long”.",
    TakenAsSeries: "In a series, each row resembles the one before it. Two such columns often "
    "drift together by chance, so the test for series asks for more evidence.",
}
"""What each decision means, for a reader without statistics."""
NO_CAUSE = "That two columns go together does not show that one causes the other."


def holds_fixed(result: Result) -> list[str]:
    return [quoted(name) for name in result.given + result.strata]


def caption(result: Result, kind: str) -> str:
    text = _MARKERS if isinstance(result, Markers) else _CAPTIONS.get(kind, "")
    if kind in ("ranking", "heatmap") and getattr(result, "method", None):
        text += " Significant means a finding: chance is an unlikely explanation."
    if kind == "ranking" and getattr(result, "gains", None) is not None:
        text = "Each column is judged by what it adds to those above it, so a copy adds nothing."
    if kind == "curves" or (kind == "scatter" and isinstance(result, Screening)):
        text = _CAPTIONS["curves"] + _ADJUSTED * bool(holds_fixed(result))
        return text + (_HAZARD if result.event else _BEHIND * (kind == "scatter"))
    if kind == "scatter":
        text += _LEFT_OVER * bool(holds_fixed(result))
        text += _CENSORED * bool(result.event)
    return text + _STEPS * (kind == "path" and hasattr(result, "path_held_out_scores"))


def method(result: Result, effects: Effects | None = None) -> list[str]:
    """It ends with the result's own figures, which the top of the page does not give."""
    if isinstance(result, Effects):
        return [f"{result.headline()}.", _INTERVALS, *_method(result), NO_CAUSE]
    sentences = [f"{result.headline()}.", *_method(result), *result.summary()]
    if effects is None:
        return sentences
    strays = effects.decided(OutliersLeftOut)
    return [*sentences, _INTERVALS + (f" They leave out {strays.cells}." if strays else "")]


def _method(result: Result) -> list[str]:
    sentences = []
    if fixed := holds_fixed(result):
        sentences.append(
            f"Holding {listed(fixed, 12)} fixed asks whether rows that are alike in that way still "
            "show a link. What was not held fixed, or was measured poorly, can still explain it."
        )
    sentences += [text for kind, text in _FACTS.items() if type(result.decided(kind)) is kind]
    if isinstance(result, TableResult):
        sentences.append(
            "Each score is that of one pair, on the rows where both have a value. A column that "
            "matters only together with others can score low."
        )
        if result.method:
            how = result.method.replace("analytic", "by formula")
            sentences.append(f"P-values: {how}. The q-values allow for every test made.")
    if isinstance(result, TableResult | HypothesisTest):
        sentences.append(NO_CAUSE)
    if isinstance(result, Separation):
        sentences.append(
            "The channels were standardised and whitened, then rotated to minimise the "
            f"{result.contrast} between the sources, whose sign and scale are arbitrary."
        )
    if isinstance(result, Choice | NoiseEstimate | GammaTest):
        sentences.append(
            "Rows with nearly equal inputs should have nearly equal outputs. What difference "
            "remains counts as noise. With many inputs, a better model may still predict some."
        )
    if isinstance(result, Choice):
        sentences.append(
            "Predictability is the share of the target's variation that is not noise: 0 is no "
            "better than guessing the average, and 1 is perfect. Below 0 is chance, and means 0. "
            "A search flatters its own choice, so some rows were held out to judge it."
        )
    return sentences


def quoted(name: Any) -> str:
    return f"“{shortened(str(name), 120)}”"


def listed(items: list[str], most: int = 6) -> str:
    items = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
