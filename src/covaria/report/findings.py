"""What each kind of result says, in plain words. The first sentence is the answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covaria.basics import InputError
from covaria.display import Table, name_column, pvalue_text, row_count
from covaria.figures.of_data import missed_by_pearson, pearson_of_columns
from covaria.report.columns import least_pvalue
from covaria.report.subject import Subject
from covaria.report.wording import holds_fixed, listed, quoted
from covaria.tasks.effects.results import Effects
from covaria.tasks.modelling.ica import Separation
from covaria.tasks.modelling.noise import GammaTest, NoiseEstimate
from covaria.tasks.modelling.selection import Choice
from covaria.tasks.pairs.independence import HypothesisTest
from covaria.tasks.results import LEVEL, Result, findings_in
from covaria.tasks.tables.lag_profile import LagProfile
from covaria.tasks.tables.markers import Markers
from covaria.tasks.tables.matrix import Matrix
from covaria.tasks.tables.screening import Screening
from covaria.tasks.tables.strongest import TopPairs
from covaria.text import counted

_LEADERS, _CLASSES, _ROOM = 3, 5, 350
_SAID = 12
_DOUBTFUL = "For {}, the answer depends on whether the rows are independent: see the notes."
_NO_PROOF = (
    "Chance alone could have given every score here. That does not prove that there is nothing: a "
    "weak link needs more rows to show."
)
_LINEAR = "By comparison, a straight-line model"


def findings(result: Result, subject: Subject, table: Table) -> list[str]:
    """`table` is the result's whole table."""
    names = getattr(subject.target, "columns", subject.target)
    about = listed(list(map(quoted, names))) if isinstance(names, list) else "the target"
    if isinstance(result, Screening | Matrix | TopPairs):
        alone = _ranked(result, table, about, _nonlinear(result, subject, table), subject.effects)
        return (
            [*_worth_adding(result, table, about), f"Taken one at a time: {alone[0]}"]
            if "gain" in table
            else alone
        )
    if isinstance(result, Effects):
        return _effects(result, quoted(result.target))
    if isinstance(result, Markers):
        return _markers(result, table)
    if isinstance(result, LagProfile):
        return _lags(result, table, about)
    if isinstance(result, HypothesisTest):
        return _test(result, subject, about)
    if isinstance(result, NoiseEstimate):
        sentences = _noise(result.outputs, result.predictability, result.residual_variance)
        if len(sentences) == 1 and table["variance"][0] > 0:
            sentences += _baseline(_LINEAR, 1 - result.linear_variance[0] / table["variance"][0])
        return sentences
    if isinstance(result, GammaTest):
        shares, variances = 1 - np.atleast_1d(result.v_ratio), np.atleast_1d(result.gamma)
        return _noise(result.outputs, shares, variances)
    if isinstance(result, Choice):
        return _selection(result, subject, about)
    if isinstance(result, Separation):
        return [
            f"The {len(result.names):,} channels were separated into "
            f"{counted(len(result.unmixing), 'source')}, made as independent as the data allows.",
            f"They carry {result.variance_shares.sum():.0%} of the channels' variation.",
        ]
    return [f"{result.headline()}."]


def _lags(result: LagProfile, table: Table, about: str) -> list[str]:
    source, found = "its own past" if result.is_auto else "the other series", findings_in(table)
    if found is None or not found.any():
        return [f"At no lag does {about} clearly depend on {source}."]
    return [
        f"At {found.sum():,} of {counted(len(found), 'lag')}, {about} depends on {source}.",
        f"The evidence is strongest at lag {table['lag'][0]}.",
        *["At a positive lag, the other series comes first."] * (not result.is_auto),
        "Each lag is tested alone, so those beside a real one often show too.",
    ]


def _beyond(result: Result) -> str:
    return f", with {listed(fixed, 3)} held fixed" if (fixed := holds_fixed(result)) else ""


def _ranked(
    result: Screening | Matrix | TopPairs,
    table: Table,
    about: str,
    curved: list[str],
    effects: Effects | None,
) -> list[str]:
    noun = "column" if isinstance(result, Screening) else "pair"
    if not (count := row_count(table)):
        return [f"No {noun} has a score that is high enough to show."]
    total, found = counted(count, noun), findings_in(table)
    is_cut = isinstance(result, TopPairs) and count < result.examined
    total = f"the {counted(count, 'leading pair')}" if is_cut else total
    linked = f"linked to {about}" if isinstance(result, Screening) else "linked"
    if found is None:
        how = "" if result.measure == "partial_dcor" else " --pvalues tests them."
        leaders = [
            f"{_name(table, row)} scores {table['score'][row]:z.2f}."
            for row in range(min(count, _LEADERS))
        ]
        return [
            f"Scored {total}{_beyond(result)}, without testing for chance.",
            *_first(leaders),
            f"Chance alone gives some high scores.{how}",
        ]
    doubts = (
        [_DOUBTFUL.format(counted(unsure, noun))]
        if (unsure := int(np.sum(table.get("doubtful", 0))))
        else []
    )
    if not (hits := int(found.sum())):
        none = f"{_name(table, 0)} is not" if count == 1 else f"Of {total}, none is"
        return [
            f"{none} clearly {linked}{_beyond(result)}.",
            *(doubts or [_NO_PROOF]),
        ]
    return [
        f"{hits:,} of {total} {'is' if hits == 1 else 'are'} {linked}{_beyond(result)}.",
        *_first(
            [
                _leader(table, row, about, effects)
                for row in np.flatnonzero(found)[:_LEADERS].tolist()
            ]
        ),
        *doubts,
        *curved,
        *["Pairs that were cut may be linked too."] * (is_cut and hits == count),
        f"A ✓ marks each finding. On average, at most 1 in {1 / LEVEL:.0f} is a false alarm.",
    ]


def _first(sentences: list[str]) -> list[str]:
    """As many as leave the table on the first screen, and at least one."""
    return sentences[: max(1, int((np.cumsum(list(map(len, sentences))) <= _ROOM).sum()))]


def _name(table: Table, row: int) -> str:
    return " with ".join(
        quoted(table[key][row]) for key in ("column", "left", "right") if key in table
    )


def _worth_adding(result: Result, table: Table, about: str) -> list[str]:
    if not (kept := table["worthwhile"]).any():
        return [f"No column explains more of {about} than chance would{_beyond(result)}."]
    names = listed(list(map(quoted, table["column"][kept])), 12)
    whole = "its variation"
    if fixed := holds_fixed(result):
        whole = f"the variation that is left after {listed(fixed, 3)},"
    return [
        f"To explain {about}{_beyond(result)}, keep {names}.",
        f"That accounts for {table['gain'][kept].sum():.0%} of {whole} in these rows.",
    ]


def _effects(result: Effects, about: str) -> list[str]:
    clear, total = [one for one in result if one.clear], counted(len(result.names), "column")
    unsure = sum(one.doubtful for one in result)
    doubts = [_DOUBTFUL.format(counted(unsure, "column"))] * bool(unsure)
    if not clear:
        return [f"Of {total}, none shows a clear change in {about}{_beyond(result)}.", *doubts]
    return [
        f"{about} clearly changes with {len(clear):,} of {total}{_beyond(result)}.",
        *_first([one.sentence(quoted) for one in clear[:_LEADERS]]),
        *doubts,
    ]


def effect_sentences(result: Result, subject: Subject) -> list[str]:
    """Say each effect that stands out, and each of a screen's findings that was fitted."""
    if isinstance(result, Effects):
        return [one.sentence(quoted) for one in result if one.clear or one.doubtful][:_SAID]
    return [one.sentence(quoted) for one in subject.effects or ()]


def _leader(table: Table, row: int, about: str, effects: Effects | None) -> str:
    each = effects.by_column.get(table["column"][row]) if effects else None
    if each and each[0].clear:
        return each[0].sentence(quoted)
    direction, score = table["direction"][row] if "direction" in table else 0, table["score"][row]
    if "left" in table:
        how = {1: "rise together", -1: "go opposite ways", 0: "go together"}[direction]
        said = f"{quoted(table['left'][row])} and {quoted(table['right'][row])} {how}"
    elif "highest_in" in table and table["highest_in"][row] not in (None, ""):
        said = f"{quoted(table['column'][row])} is highest in {quoted(table['highest_in'][row])}"
    elif direction:
        how = "higher" if direction > 0 else "lower"
        said = f"Higher {quoted(table['column'][row])} goes with {how} {about}"
    else:
        said = f"{about[0].upper()}{about[1:]} varies with {quoted(table['column'][row])}"
    return f"{said} (score {score:z.2f})."


def _markers(result: Markers, table: Table) -> list[str]:
    found = findings_in(table)
    higher, sentences = (table["direction"] > 0) & (True if found is None else found), []
    for label in result.screenings:
        names = table["column"][higher & (table["class"] == name_column([label]))]
        if len(names):
            leaders = listed(list(map(quoted, names)), _LEADERS)
            sentences.append(f"Higher in {quoted(label)} than in the rest: {leaders}.")
    verdict = (
        f"{len(sentences):,} of {len(result.screenings):,} classes stand out by a column that is "
        f"{'clearly ' * (found is not None)}higher in them{_beyond(result)}."
    )
    if "doubtful" in table:
        verdict += " " + _DOUBTFUL.format(counted(int(table["doubtful"].sum()), "more marker"))
    more = [f"The table has the other {len(sentences) - _CLASSES:,}."] * (len(sentences) > _CLASSES)
    return [verdict, *sentences[:_CLASSES], *more, *["Nothing was tested."] * (found is None)]


def _nonlinear(result: Screening | Matrix | TopPairs, subject: Subject, table: Table) -> list[str]:
    # Other measures are not on the scale of a correlation, and untested scores may be noise.
    if not isinstance(result, Screening) or subject.data is None or result.qvalues is None:
        return []
    if result.measure not in ("dcor", "dcor_bc", "conditional"):
        return []
    try:
        pearson = pearson_of_columns(result, subject.data, subject.target)
    except InputError:  # the target is a category or a vector
        return []
    missed = [quoted(table["column"][row]) for row in missed_by_pearson(table, pearson)]
    return [f"An ordinary correlation would understate {listed(missed, 3)}."] if missed else []


def _test(result: HypothesisTest, subject: Subject, about: str) -> list[str]:
    fixed = {*result.given, *result.strata, *result.event}
    xs = [quoted(name) for name in getattr(subject.data, "columns", ()) if name not in fixed]
    pair = f"of {listed(xs, 4)} to {about}" if xs else "between the two"
    resamples, floor = least_pvalue(result)
    chance = f"p {pvalue_text(result.pvalue)}, on {result.n:,} rows"
    if result.pvalue > LEVEL:
        return [
            f"There is no clear link {pair}{_beyond(result)}.",
            f"Chance alone gives evidence this strong {result.pvalue:.0%} of the time ({chance}).",
            "That does not prove that there is none: a weak link needs more rows to show.",
        ]
    if result.doubtful:
        return [
            f"The data cannot settle whether there is a link {pair}{_beyond(result)}.",
            f"If the rows are independent, there is one ({chance}).",
            f"If they are a series, chance can explain it (p {pvalue_text(result.other_pvalue)}).",
        ]
    odds = "less than once in a million tries"
    if resamples and result.pvalue == floor:
        odds = f"in none of {resamples:,} reshuffles of the data"
    elif result.pvalue > 1e-6:
        odds = f"about once in {float(f'{1 / result.pvalue:.2g}'):,.0f} tries"
    return [
        f"There is a link {pair}{_beyond(result)}.",
        f"Chance alone gives evidence this strong {odds} ({chance}).",
    ]


def _noise(outputs: Sequence[Any], shares: Any, variances: Any) -> list[str]:
    return [
        f"The best possible model of these inputs would explain about {np.clip(share, 0, 1):.0%} "
        f"of the variation in {quoted(name)}. Its typical error would be "
        f"{np.sqrt(max(variance, 0)):.3g}."
        if share == share
        else f"{quoted(name)} is constant."
        for name, share, variance in zip(outputs[:10], shares, variances, strict=False)
    ]


def _baseline(model: str, share: float) -> list[str]:
    if np.isnan(share):
        return []
    return [f"{model} explains {f'{share:.0%}' if share > 0 else 'none'}."]


def _selection(result: Choice, subject: Subject, about: str) -> list[str]:
    candidates = counted(len(result.names), "candidate")
    most = subject.settings.get("--max-inputs")
    limit = f"--max-inputs {most} limited the search, so other inputs may well add more."
    if not result.selected:
        return [
            f"Nothing is selected to predict {about}, out of {candidates}.",
            "No choice did clearly better than chance on rows that the search had not seen.",
            *([limit] if most else []),
        ]
    names = [quoted(result.label(name)) for name in result.selected]
    others = (
        "The search found no other input that improves on this. One that it passed over may still "
        "go with the target, but repeat what is kept."
    )
    return [
        f"To predict {about}, keep {listed(names, 12)}, out of {candidates}.",
        f"{'That explains' if len(names) == 1 else 'Together they explain'} about "
        f"{np.clip(result.score, 0, 1):.0%} of its variation (predictability {result.score:.2f}), "
        f"judged on {result.n_held_out:,} rows that the search had not seen.",
        *_baseline(_LINEAR, result.linear_score),
        *_baseline("Repeating the latest value", getattr(result, "last_value_score", np.nan)),
        *([limit if str(len(names)) == most else others] if len(names) < len(result.names) else []),
    ]
