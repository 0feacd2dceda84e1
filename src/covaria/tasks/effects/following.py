"""What follows a result, given its table again: its rows, and the effects of its findings."""

from collections.abc import Hashable, Sequence
from typing import Any

from covaria.basics import InputError
from covaria.data.flags import WithFlags
from covaria.data.sources import Source, WithCategories
from covaria.decisions import Censored, Doubts, TakenAsSeries, TakenAsSubjects
from covaria.tasks.asking import Asked
from covaria.tasks.effects.fitting import effects_of
from covaria.tasks.effects.results import Effects
from covaria.tasks.measuring import ChosenMeasure
from covaria.tasks.opening import open_table
from covaria.tasks.options import DataOptions, Switch, TestOptions
from covaria.tasks.question import Question
from covaria.tasks.results import Result
from covaria.tasks.rows import Rows
from covaria.tasks.tables.screening import Screening


def rows_of(result: Result, source: Source, **about_rows: Any) -> Rows:
    """Return the result's own rows, with their fit of the covariates, unless those are given anew.

    A pickled result has no rows, but it names their columns.
    """
    rows = result.fitted_rows
    if rows is not None and all(one is None for one in about_rows.values()):
        if source.n_rows == rows.input_count:
            return rows
        if rows.held_fixed or rows.events is not None:
            raise InputError("data= must be the table that the task had, with all its rows")
    known = {*source.names, *getattr(source.annotations, "names", ())}
    for option in ("given", "strata", "event"):
        if (names := list(getattr(result, option))) and about_rows.get(option) is None:
            # A number would name a column of any array, and not always the right one.
            if not all(isinstance(name, str) and name in known for name in names):
                raise InputError(f"this plot needs {option}=, as the task had it")
            about_rows[option] = source.named(names)[0]
    value = censored.value if (censored := result.decided(Censored)) else None
    return open_table(source, options=DataOptions(**about_rows, event_value=value)).rows


def knows_structure(result: Result, rows: Rows) -> bool:
    """Tell whether these rows still have the subjects that intervals must allow for."""
    return rows.subjects is not None or result.decided(TakenAsSubjects) is None


def effects_after(
    result: Screening, source: Source, target: Source, names: Sequence[Hashable], rows: Rows
) -> Effects:
    """Fit some of a screen's columns as it took them: on its rows, and beside its covariates."""
    columns: Source = WithCategories(source.named(list(names))[0], result.levels.keys() & names)
    columns, target = WithFlags(columns), WithFlags(target)
    if result.highest_in is not None:
        target = WithCategories(target, list(target.names))
    if rows.kept is not None:
        columns, target = columns.on_rows(rows.kept), target.on_rows(rows.kept)
    question = Question(columns, target, rows, serial=_serial(result)).with_target()
    question = question.guarded() if result.pulled_in else question
    asked = Asked(question, ChosenMeasure.of(None), TestOptions(), rows.input_count)
    return effects_of(asked, range(len(names)), min_rows=0, keeps_rows=True)


def finding_effects(result: Result, source: Source, most: int) -> Effects | None:
    """Fit the leading findings of a screen that named its target; None if there is nothing to fit.

    If the screen chose among its columns, those that it keeps lead.
    """
    if not isinstance(result, Screening) or len(result.target) != 1:
        return None
    found, known = result.findings(), set(source.names)  # a group of columns has no one axis
    leading = [] if found is None else result.ranking[found[result.ranking]].tolist()
    names = [result.names[at] for at in leading if result.names[at] in known][:most]
    if not names:
        return None
    target, rows = source.named(result.target)[0], rows_of(result, source)
    try:
        return effects_after(result, source, target, names, rows)
    except InputError:  # none of them has a curve, which takes nothing from the screen
        return None


def _serial(result: Result) -> Switch:
    series, subjects = result.decided(TakenAsSeries), result.decided(TakenAsSubjects)
    if subjects is not None:
        return subjects.clock is not None
    if series is not None and series.is_declared:
        return True
    return "auto" if series or result.decided(Doubts) else False
