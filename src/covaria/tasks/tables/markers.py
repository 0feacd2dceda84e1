"""The markers of each class: every column, screened against that class and the rest."""

import inspect
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError, IntArray, slices
from covaria.checks import check_count
from covaria.data.classes import ClassFlags
from covaria.data.sources import OneVariable
from covaria.data.variables import Variables
from covaria.decisions import Doubts, LikelySubjects, TakenAsSeries, TooFewRows
from covaria.display import Table, name_column
from covaria.inference.fdr import discoveries, qvalues
from covaria.messages import Option
from covaria.tasks.asking import Asked, asking
from covaria.tasks.question import Question
from covaria.tasks.results import LEVEL
from covaria.tasks.tables.classes import expression, guarded_by_class
from covaria.tasks.tables.identifiers import find_identifiers
from covaria.tasks.tables.results import TableResult
from covaria.tasks.tables.screening import Screening, score_question, screen, screening_of
from covaria.text import counted

MOST_CLASSES = 500
_FLAG_CELLS, _FITTED_CELLS = 1 << 23, 1 << 20
"""The flags of one pass have so many cells, or fewer if each has residuals of its own."""
_FIGURES = "scores", "n", "directions", "pvalues", "log10_pvalues", "qvalues", "other_pvalues"
_ARRAYS = dict.fromkeys(_FIGURES, np.nan) | {"doubtful": False}
_LATER = "explained", "direction"


@dataclass(frozen=True, eq=False, repr=False)
class Markers(TableResult):
    """The arrays have a row for each class, and a column for each of `names`."""

    names: list[Hashable]
    classes: list[Hashable]
    scores: FloatArray
    screenings: dict[Hashable, Screening]
    """Each class has one, against the rest. A direction of +1 means higher in the class."""
    log2_fold_changes: FloatArray
    """The class's mean over that of the rest, unadjusted. It is NaN for a category, and for a
    column that has a negative value."""
    shares_in_class: FloatArray
    """The share of the class's rows that are above zero."""
    shares_in_rest: FloatArray

    def top(self, k: int = 10) -> dict[Hashable, list[Hashable]]:
        """Name the k best columns of each class, among those that are higher in it."""
        check_count("k", k, 0)
        return {
            label: [one.names[at] for at in one.ranking[_directions(one) > 0][:k].tolist()]
            for label, one in self.screenings.items()
        }

    def headline(self) -> str:
        return f"Markers of {len(self.screenings):,} classes, by {self.estimator}"

    def table(self) -> Table:
        """List each class's first, then each one's second, and so on. In a class, the columns that
        are higher there come first."""
        parts = []
        for row, (label, one) in enumerate(self.screenings.items()):
            order = np.argsort(_directions(one) <= 0, kind="stable")
            about = {"class": name_column([label] * len(order)), "rank": np.arange(len(order)) + 1}
            own = {name: cells[order] for name, cells in one.table().items()}
            leading = dict(takewhile(lambda item: item[0] not in _LATER, own.items()))
            figures = self.figures(cells := (row, one.ranking[order]))
            sizes = {
                "log2_fold_change": self.log2_fold_changes[cells],
                "share_in_class": self.shares_in_class[cells],
                "share_in_rest": self.shares_in_rest[cells],
            }
            parts.append(about | leading | figures | sizes)
        whole = {name: np.concatenate([one[name] for one in parts]) for name in parts[0]}
        order = np.argsort(whole["rank"], kind="stable")
        return {name: cells[order] for name, cells in whole.items()}


def _directions(screening: Screening) -> IntArray:
    assert screening.directions is not None
    return screening.directions[screening.ranking].astype(np.int64)


def markers(X: Any, y: Any, **options: Any) -> Markers:
    """Find the columns that set each class apart from the rest, and which way.

    Parameters
    ----------
    X : table
        As in `screen`; often AnnData.
    y : name or data
        The class of each row. Numbers are taken as labels.
    **options
        As in `screen`, such as `given=` and `clusters=`. Q-values allow for all classes together.

    Returns
    -------
    Markers
        It holds a screening of each class against the rest, and their arrays stacked.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(300, 20))
    >>> kinds = np.array(["a", "b", "c"]).repeat(100)
    >>> x[kinds == "a", 4] += 2; x[kinds == "b", 9] += 2; x[kinds == "c", 0] += 2
    >>> markers(x, kinds).top(1)
    {'a': [4], 'b': [9], 'c': [0]}
    """
    arguments = inspect.signature(screen).bind(X, y, **options)
    arguments.apply_defaults()
    given = arguments.arguments
    if given["event"] is not None:
        raise InputError("classes are no censored times; leave out ", Option("event", ...))
    with asking(given) as asked:
        labels, classes = _classes(asked.question)
        each, (changes, in_class, in_rest) = _screen_classes(asked, classes, given)
    first, *_ = each = _corrected(each, asked)
    screenings = dict(zip(labels, each, strict=True))
    stacked = {name: _stacked(each, name, blank) for name, blank in _ARRAYS.items()}
    shared = [one for one in first.decisions if not isinstance(one, Doubts | LikelySubjects)]
    own_kinds = (one.decided(kind) for one in each for kind in (LikelySubjects, TakenAsSeries))
    shared += [one for one in [next(filter(None, own_kinds), None)] if one and one not in shared]
    doubts = 0 if stacked["doubtful"] is None else int(stacked["doubtful"].sum())
    return Markers(
        names=first.names,
        classes=list(screenings),
        screenings=screenings,
        log2_fold_changes=changes,
        shares_in_class=in_class,
        shares_in_rest=in_rest,
        skipped={name: why for one in each for name, why in one.skipped.items()},
        measure=first.measure,
        estimator=first.estimator,
        method=first.method,
        decisions=(*shared, *[Doubts(doubts)] * bool(doubts)),
        layer=first.layer,
        **stacked,
    )


def _screen_classes(
    asked: Asked, classes: IntArray, given: Mapping[str, Any]
) -> tuple[list[Screening], FloatArray]:
    """Return a screening of each class, and the `expression`. Many classes share each pass."""
    rows, source = asked.question.rows, guarded_by_class(asked.question.candidates, classes)
    question = replace(asked.question, rows=replace(rows, classes=classes), candidates=source)

    def against(target: Variables) -> Question:
        return replace(question, targets=OneVariable(target, "y"), target_names=())

    screenings, identifiers = [], list(find_identifiers(source))
    cells = _FITTED_CELLS if rows.held_fixed or rows.subjects is not None else _FLAG_CELLS
    for piece in slices(classes.max() + 1, cells // rows.n):
        flags = ClassFlags(classes - piece.start, piece.stop - piece.start)
        testing, scorer, found = score_question(
            asked,
            against(flags),
            given["min_rows"],
            given["iterative"],
            partial(expression, classes),
        )
        for index in range(len(flags)):
            one = testing.narrowed(against(flags.select([index])))
            scored = found.against(index, scorer, source, one.question.y)
            screenings.append(
                screening_of(one, *scored, given["iterative"], given["layer"], identifiers)
            )
    assert found.summaries is not None
    return screenings, found.summaries.transpose(1, 2, 0)


def _corrected(screenings: list[Screening], asked: Asked) -> list[Screening]:
    """Control the false discoveries of all classes together."""
    if (log10_p := _stacked(screenings, "log10_pvalues", np.nan)) is None:
        return screenings
    tests = sum(int(np.sum(~np.isnan(one.scores))) for one in screenings)
    log_p, others = log10_p * np.log(10), _stacked(screenings, "other_pvalues", np.nan)
    joint = qvalues(log_p.ravel(), tests, asked.options.fdr).reshape(log_p.shape)
    strict = np.fmax(log_p, np.log(others.clip(1e-300)))
    are_lost = ~discoveries(strict, tests, asked.options.fdr, LEVEL) & (others > np.exp(log_p))
    corrected = []
    for one, own, is_lost in zip(screenings, joint, are_lost, strict=True):
        ranking, doubtful = one.ranking, is_lost & (own <= LEVEL)
        if asked.chosen.is_default and one.gains is None:  # the findings come first
            ranking = ranking[np.argsort(~(own[ranking] <= LEVEL), kind="stable")]
        outdated = (Doubts, TooFewRows) if (joint <= LEVEL).any() else Doubts
        decisions = [found for found in one.decisions if not isinstance(found, outdated)]
        decisions += [Doubts(int(doubtful.sum()))] * bool(doubtful.any())
        corrected.append(
            replace(
                one, qvalues=own, ranking=ranking, doubtful=doubtful, decisions=tuple(decisions)
            )
        )
    return corrected


def _classes(question: Question) -> tuple[list[Hashable], IntArray]:
    """Return the labels of the classes, and the number of each row's class."""
    assert question.targets is not None
    if len(question.targets.names) != 1:
        raise InputError("the classes must be one column")
    codes, cells = question.y.values[0], question.targets.cells(0)
    levels, firsts, classes = np.unique(codes, return_index=True, return_inverse=True)
    if not 1 < len(levels) <= MOST_CLASSES:
        found = counted(int(np.sum(~np.isnan(levels))), "value")
        raise InputError(f"the target has {found}; markers take 2 to {MOST_CLASSES} classes")
    return (levels if cells is None else cells[firsts]).tolist(), classes


def _stacked(screenings: list[Screening], name: str, blank: Any) -> Any:
    """A class may lack p-values, where they would have been slow."""
    arrays, width = [getattr(one, name) for one in screenings], len(screenings[0].names)
    if all(one is None for one in arrays):
        return None
    return np.array([np.full(width, blank) if one is None else one for one in arrays])
