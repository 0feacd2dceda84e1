"""The commands that score dependence: screen, markers, matrix, test and measures."""

from collections.abc import Hashable
from dataclasses import fields
from itertools import chain
from typing import Annotated, Any

import numpy as np
from typer import Option

from covaria.basics import InputError
from covaria.cli.formats import Answer
from covaria.cli.options import (
    Event,
    EventValue,
    Format,
    HeldFixed,
    Input,
    LargeWork,
    ManyTests,
    MeasureName,
    MinRows,
    Names,
    Output,
    Printing,
    Reduced,
    Resampling,
    Target,
    parse_choice,
)
from covaria.cli.output import check_destinations, emit, format_of
from covaria.cli.run import Run, save_table
from covaria.display import Table, name_column
from covaria.measures.catalogue import CATALOGUE
from covaria.search.effects import needed
from covaria.tasks.pairs.independence import HypothesisTest, independence_test
from covaria.tasks.tables import screening
from covaria.tasks.tables.markers import Markers, markers as class_markers
from covaria.tasks.tables.matrix import Matrix, matrix as all_pairs
from covaria.tasks.tables.strongest import TopPairs, top_pairs


def screen(
    source: Input,
    target: Target,
    held: HeldFixed,
    tests: ManyTests,
    output: Output,
    work: LargeWork,
    measure: MeasureName = None,
    event: Event = None,
    event_value: EventValue = None,
    group: Annotated[
        Names, Option(metavar="LABEL=NAMES", help="Rank these columns as one vector.")
    ] = None,
    iterative: Annotated[
        bool, Option("--iterative", help="Pass over copies; find columns that matter jointly.")
    ] = False,
    top: Annotated[int | None, Option(min=1, metavar="K", help="Keep only the K best.")] = None,
    max_qvalue: Annotated[
        float | None,
        Option(
            min=0, max=1, metavar="Q", help="Keep q-values up to Q; if --iterative, the needed."
        ),
    ] = None,
    min_rows: MinRows = None,
    reduced: Reduced = None,
) -> None:
    """Rank every other column by its dependence on the target.

    Plots: ranking, scatter, pearson. Unless --top or --max-qvalue says which columns to keep,
    --reduced keeps the best n / log n.
    """
    scoring, members = parse_choice(measure), _parse_groups(group or [])
    about = held.columns() | {"event": None if event is None else [event]}
    required = [target, *about.values(), list(members.values())]
    run = Run(source, output, work, screening.Screening, required, reduced=reduced)
    targets, groups = run.names(target), {k: run.names([v]) for k, v in members.items()}
    named = run.named(about)
    arguments = tests.arguments() | held.arguments() | work.arguments() | named
    if max_qvalue is not None and not iterative:
        arguments["pvalues"] = True
    result = screening.screen(
        run.table(),
        targets if len(targets) > 1 else targets[0],
        measure=scoring,
        event_value=event_value or None,
        groups=groups,  # type: ignore[arg-type]
        iterative=iterative,
        min_rows=min_rows,
        rng=work.seed,
        **arguments,
    )
    table = result.table()
    rows = np.arange(len(result.ranking))
    if max_qvalue is not None and iterative:
        rows = np.sort(needed(table["inclusion"], max_qvalue))
    elif max_qvalue is not None:
        rows = np.flatnonzero(table.get("qvalue", np.ones(len(rows))) <= max_qvalue)
    table = {name: cells[rows[:top]] for name, cells in table.items()}
    question = f"What goes with {', '.join(targets)}"
    printed = _with_pvalue_columns(table, output)
    run.finish(result, question, target=targets, table=table, printed=printed)
    if reduced is not None:
        kept: Any = result.top() if top is None and max_qvalue is None else table["column"]
        columns = [name for one in kept for name in groups.get(one, [one])]
        save_table(run.part(dict.fromkeys([*columns, *chain(*named.values()), *targets])), reduced)


def markers(
    source: Input,
    target: Annotated[str, Option(metavar="NAME", help="The column of classes.")],
    held: HeldFixed,
    tests: ManyTests,
    output: Output,
    work: LargeWork,
    measure: MeasureName = None,
    top: Annotated[
        int | None, Option(min=1, metavar="K", help="Keep only the K best of each class.")
    ] = None,
    min_rows: MinRows = None,
) -> None:
    """Find the columns that set each class apart from the rest, and which way.

    Plots: heatmap.
    """
    scoring, about = parse_choice(measure), held.columns()
    run = Run(source, output, work, Markers, [[target], *about.values()])
    if len(targets := run.names([target])) > 1:
        raise InputError(f"--target {target!r} names several columns; the classes must be one")
    arguments = tests.arguments() | held.arguments() | work.arguments() | run.named(about)
    result = class_markers(
        run.table(), targets[0], measure=scoring, min_rows=min_rows, rng=work.seed, **arguments
    )
    table = result.table()
    table = {name: cells[table["rank"] <= (top or np.inf)] for name, cells in table.items()}
    printed = _with_pvalue_columns(table, output)
    run.finish(result, f"The markers of {targets[0]}", table=table, printed=printed)


def _parse_groups(texts: list[str]) -> dict[str, str]:
    groups = {}
    for text in texts:
        label, _, names = text.partition("=")
        if not label or not names or label in groups:
            raise InputError(f"write each group once, as in --group size=length,width: {text!r}")
        groups[label] = names
    return groups


def _with_pvalue_columns(table: Table, output: Output) -> Table:
    """Programs get the same fields whether or not there are p-values."""
    if "pvalue" in table or format_of(output) is Format.TABLE:
        return table
    missing = np.full(len(table["n"]), np.nan)
    scores = {name: cells for name, cells in table.items() if name != "n"}
    return scores | {"pvalue": missing, "qvalue": missing, "n": table["n"]}


def matrix(
    source: Input,
    held: HeldFixed,
    tests: ManyTests,
    output: Output,
    work: LargeWork,
    measure: MeasureName = None,
    top: Annotated[
        int | None, Option(min=1, metavar="K", help="Only the K strongest pairs; needs no matrix.")
    ] = None,
    threshold: Annotated[float | None, Option(help="Only pairs that score at least this.")] = None,
    against: Annotated[
        Names, Option(metavar="NAMES", help="Pair the other columns with these only.")
    ] = None,
    square: Annotated[
        bool, Option("--square", help="Print rows by columns, instead of a list of pairs.")
    ] = False,
    min_rows: MinRows = None,
) -> None:
    """Score all pairs of columns, or find the strongest.

    Plots: heatmap (of a full matrix), ranking, network, scatter, pearson. A full matrix has
    p-values only with --pvalues.
    """
    scoring, is_full = parse_choice(measure), top is None and threshold is None
    if square and not is_full:
        raise InputError("--square needs the full matrix; leave out --top and --threshold")
    run = Run(
        source, output, work, Matrix if is_full else TopPairs, [against, *held.columns().values()]
    )
    right, named = run.names(against), run.named(held.columns())
    left = run.others(right, *named.values())
    if len(left) < (1 if right else 2):
        raise InputError("there is no pair of columns to score")
    sides = [run.table(left), run.table(right) if right else None]
    arguments = tests.arguments() | held.arguments() | work.arguments()
    arguments |= {"measure": scoring, "min_rows": min_rows, "rng": work.seed}
    arguments |= run.parts(held.columns())
    if not is_full:
        pairs = top_pairs(*sides, k=top, threshold=threshold, **arguments)
        run.finish(pairs, "The strongest dependences")
        return
    result = all_pairs(*sides, **arguments)
    run.finish(
        result, "Dependence between the columns", printed=_square(result) if square else None
    )


def _square(result: Matrix) -> Table:
    corner: Hashable = "column"
    while corner in result.column_names:
        corner = f"{corner}_"
    columns = zip(result.column_names, result.values.T, strict=True)
    return {str(corner): name_column(result.row_names)} | {str(k): v for k, v in columns}


def test(
    source: Input,
    x: Annotated[list[str], Option(metavar="NAMES", help="A column; several make a vector.")],
    y: Annotated[list[str], Option(metavar="NAMES", help="The other column, or columns.")],
    held: HeldFixed,
    tests: Resampling,
    output: Output,
    work: LargeWork,
    measure: MeasureName = None,
    event: Event = None,
    event_value: EventValue = None,
) -> None:
    """Test whether two variables are independent.

    Plots: scatter, pvalue.
    """
    scoring = parse_choice(measure)
    if output.plot is not None:
        output.plot_kind = output.plot_kind or "scatter"
    about = held.columns() | {"event": None if event is None else [event]}
    run = Run(source, output, work, HypothesisTest, [x, y, *about.values()], only_required=True)
    xs, ys = run.names(x), run.names(y)
    result = independence_test(
        run.part(xs),
        run.part(ys),
        measure=scoring,
        event_value=event_value or None,
        nan_policy="omit",
        rng=work.seed,
        **run.parts(about),
        **held.arguments(),
        **tests.arguments(),
        **work.arguments(),
    )
    details = {"x": xs, "y": ys, "statistic": result.statistic, "pvalue": result.pvalue}
    question = f"{', '.join(xs)} against {', '.join(ys)}"
    data = run.part(dict.fromkeys([*xs, *result.given, *result.strata, *result.event]))  # type: ignore[list-item]
    run.finish(result, question, data=data, target=run.part(ys), details=details | {"n": result.n})


def measures(printing: Printing) -> None:
    """List the measures of dependence, with their traits and cost."""
    check_destinations(None, {"--output": printing.output})
    known = list(CATALOGUE.values())
    flags = {
        "directed": [not one.symmetric for one in known],
        "signed": [one.signed for one in known],
        "vectors": [one.takes_vectors for one in known],
        "categories": [one.takes_categories for one in known],
    }
    table = {
        "name": name_column(CATALOGUE),
        "estimator": name_column(one.title for one in known),
        "cost": name_column(one.cost for one in known),
    }
    remarks = []
    if format_of(printing) is Format.TABLE:
        traits = zip(*flags.values(), strict=True)
        table["traits"] = name_column(
            "".join(name[0].upper() if has else "." for name, has in zip(flags, row, strict=True))
            for row in traits
        )
        remarks = [
            "D: directed, from x to y. S: signed, and ranked by absolute value. V: takes vectors. "
            "C: takes categories. The cost is that of one pair of numbers on n rows."
        ]
    else:
        table |= {name: np.array(values) for name, values in flags.items()}
        table["least_rows"] = np.array([one.least_rows for one in known])
        table["options"] = name_column(" ".join(f.name for f in fields(one)) for one in known)
    printing.all = True
    emit(Answer(f"{len(known)} measures", table, remarks), printing)
