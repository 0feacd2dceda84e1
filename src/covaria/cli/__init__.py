"""The `covaria` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import covaria as cv
from covaria.cli.output import Format, show
from covaria.tasks.results import printable

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def covaria() -> None:
    """Which of these variables depend on each other, in any way, and which should I keep?"""


@app.command()
def screen(
    file: Annotated[Path, typer.Argument(help="A CSV or Parquet file.")],
    target: Annotated[str, typer.Option(help="The column to explain.")],
    measure: Annotated[str, typer.Option(help="The measure of dependence.")] = "dcor_bc",
    format: Annotated[Format, typer.Option(help="How to print the result.")] = Format.TABLE,
    jobs: Annotated[int | None, typer.Option(help="Threads; by default, every core.")] = None,
) -> None:
    """Rank every other column by its dependence on the target."""
    show(cv.screen(cv.read_table(file), target, measure=measure, n_jobs=jobs), format)


def main() -> None:
    try:
        app()
    except cv.InputError as error:
        print(f"covaria: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
