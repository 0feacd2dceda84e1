"""What an overview says about a target: its leaks, the columns to keep, the error to expect."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from covaria.basics import InputError
from covaria.data.plain import PlainColumn, PlainTable
from covaria.decisions import Remark
from covaria.messages import Message
from covaria.tasks.modelling.noise import NoiseEstimate, estimate_noise
from covaria.tasks.overview.looking import Look
from covaria.tasks.overview.repeats import Leak, gaps_as_flag, leaks_of
from covaria.tasks.tables.screening import screen_question

NOISE_ROWS, MOST_KEPT = 5_000, 20
_MOST_CLASSES, _SUSPECTS = 8, 300


def ranked_alone(look: Look) -> tuple[list[Hashable], dict[Hashable, Leak]]:
    """Order the columns by what each tells of the target, and find those that give it away."""
    assert look.target is not None
    alone = screen_question(look.asked, look.question, None, False, None)
    order = [*alone.top(len(alone.names)), *alone.skipped]
    suspects = look.only([*order[:_SUSPECTS], *alone.informative_gaps])
    return order, leaks_of(suspects.columns, look.target, suspects.time_order(alone))


def drivers(look: Look) -> dict[str, Any]:
    """Return the overview's fields on the columns to keep."""
    chosen = screen_question(look.asked, look.question, None, MOST_KEPT, None)
    look.log.add(*chosen.decisions)
    if not (keep := chosen.top(chosen.n_worthwhile)):
        return {"selection": chosen}
    if len(keep) == MOST_KEPT:
        look.log.add(
            Remark(f"The selection stopped at {MOST_KEPT} columns; more may add a little.")
        )
    noise = _noise(look.only(keep).sampled(NOISE_ROWS, "the error"))
    return {"selection": chosen, "effects": look.effects(keep), "noise": noise}


def _noise(look: Look) -> NoiseEstimate | None:
    question, target, timeline = look.question, look.target, look.question.rows.timeline
    assert target is not None
    try:
        return estimate_noise(
            PlainTable([part for one in look.columns for part in _without_gaps(one)]),
            PlainTable(_class_flags(target) if target.type == "category" else [target]),
            serial=question.serial,
            time=timeline.ticks if timeline and timeline.is_declared else None,
            clusters=question.rows.subjects,
            guard=question.is_guarded,
            duplicates="keep",
            nan_policy="omit",
        )
    except InputError as error:
        look.log.add(Remark(Message("There is no estimate of the error: ", error.message, ".")))
        return None


def _class_flags(target: PlainColumn) -> list[PlainColumn]:
    codes, counts = target.tally
    common = codes[np.argsort(-counts, kind="stable")[: 1 if len(codes) == 2 else _MOST_CLASSES]]
    return [
        PlainColumn(target.spell(code), "number", (target.values == code) * 1.0) for code in common
    ]


def _without_gaps(column: PlainColumn) -> list[PlainColumn]:
    """Fill a column's gaps and mark them, as a fit by neighbours would lose their rows."""
    if not column.gaps or not column.distinct:
        return [column]
    middle = np.sort(column.known)[len(column.known) // 2]
    filled = replace(column, values=np.where(np.isnan(column.values), middle, column.values))
    return [filled, replace(gaps_as_flag(column), name=f"{column.name} is empty")]
