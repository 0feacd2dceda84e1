"""The command that says how much a target changes with each column."""

from typing import Annotated

from typer import Option

from covaria.basics import InputError
from covaria.cli.options import Event, EventValue, HeldFixed, Input, MinRows, Output, Work
from covaria.cli.run import Run
from covaria.tasks.effects import fitting
from covaria.tasks.effects.results import Effects


def effects(
    source: Input,
    target: Annotated[str, Option(metavar="NAME", help="The column to explain.")],
    held: HeldFixed,
    output: Output,
    work: Work,
    event: Event = None,
    event_value: EventValue = None,
    top: Annotated[int | None, Option(min=1, metavar="K", help="Keep only the K largest.")] = None,
    min_rows: MinRows = None,
) -> None:
    """Say how much the target changes with each other column, in its own units.

    Plots: curves, sizes. --columns chooses the columns to fit.
    """
    about = held.columns() | {"event": None if event is None else [event]}
    run = Run(source, output, work, Effects, [[target], *about.values()])
    if len(targets := run.names([target])) > 1:
        raise InputError(f"--target {target!r} names several columns; fit each in turn")
    result = fitting.effects(
        run.table(),
        targets[0],
        event_value=event_value or None,
        min_rows=min_rows,
        **held.arguments() | work.arguments() | run.named(about),
    )
    table = {name: cells[:top] for name, cells in result.table().items()}
    run.finish(result, f"How {targets[0]} changes with each column", table=table)
