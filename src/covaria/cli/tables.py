"""The commands that take whole tables: overview, network and compare."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from covaria.basics import InputError
from covaria.cli import terminal
from covaria.cli.options import (
    Format,
    HeldFixed,
    Input,
    LargeWork,
    MinRows,
    Names,
    Output,
    RowOptions,
    Work,
    given,
)
from covaria.cli.output import format_of
from covaria.cli.run import Run
from covaria.display import Table
from covaria.files.writing import replacing
from covaria.tasks.drift import comparison
from covaria.tasks.links.network import Network, network as direct_links
from covaria.tasks.overview import composing
from covaria.tasks.overview.results import Overview
from covaria.tasks.results import Result


@dataclass
class TwoInputs(Input):
    other: Annotated[Path, Argument(help="The table to compare it with.")] = field(kw_only=True)


def overview(
    source: Input,
    rows: RowOptions,
    output: Output,
    work: Work,
    target: Annotated[str | None, Option(metavar="NAME", help="A column to predict.")] = None,
) -> None:
    """Start here: what a table holds, what repeats, what goes together, and what to keep.

    Plots: network. --report writes it all as one page.
    """
    named = None if target is None else [target]
    scanning = LargeWork(work.jobs, work.seed, work.progress)  # a large file is read by blocks
    run = Run(source, output, scanning, Overview, [named, *rows.columns().values()])
    if len(targets := run.names(named)) > 1:
        raise InputError(f"--target {target!r} names several columns; an overview takes one")
    arguments = rows.arguments() | run.named(rows.columns()) | work.arguments()
    result = composing.overview(run.table(), *targets, rng=work.seed, **arguments)
    run.finish(result, "An overview of the table", printed=_printed(result, output))


def network(
    source: Input,
    held: HeldFixed,
    output: Output,
    work: Work,
    fdr: Annotated[float, Option(help="The share of the links that may be false.")] = 0.1,
    graph: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write JSON that networkx.node_link_graph reads."),
    ] = None,
    min_rows: MinRows = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster: tcp://host:8786.")
    ] = None,
) -> None:
    """Find the pairs of columns that are linked directly, and not through others.

    Plots: network, ranking.
    """
    scanning = LargeWork(work.jobs, work.seed, work.progress, scheduler=scheduler)
    run = Run(source, output, scanning, Network, held.columns().values(), graph=graph)
    arguments = held.arguments() | run.named(held.columns()) | work.arguments()
    result = direct_links(
        run.table(), fdr=fdr, min_rows=min_rows, rng=work.seed, client=scheduler, **arguments
    )
    run.finish(result, "Direct links between the columns")
    if graph is not None:
        with replacing(graph) as file:
            file.write(json.dumps(result.node_link_data(), indent=1).encode())
        terminal.tell(f"Wrote the graph to {graph}.")


def compare(
    source: TwoInputs,
    output: Output,
    work: Work,
    clusters: Annotated[
        Names, Option(metavar="NAMES", help="The subject of each row, where one has several.")
    ] = None,
    guard: Annotated[
        bool | None, Option("--guard/--no-guard", help="Pull in gross outliers; by default, yes.")
    ] = None,
) -> None:
    """Say how a second table differs from the first, such as production from training data.

    Plots: ranking, distributions. The options on columns and on reading apply to both files.
    """
    first = Run(source, output, work, comparison.Comparison, [clusters])
    second = Run(
        replace(source, file=source.other), output, work, comparison.Comparison, [clusters]
    )
    options = given(guard=guard) | first.named({"clusters": clusters}) | work.arguments()
    result = comparison.compare(first.frame, second.frame, rng=work.seed, **options)
    name = Path(first.reading.label).name
    second.notes += first.reading.account(name)
    second.finish(result, f"What changed from {name}", printed=_printed(result, output))


def _printed(result: Result, output: Output) -> Table | None:
    """Programs get the whole table."""
    return result.brief() if format_of(output) is Format.TABLE else None
