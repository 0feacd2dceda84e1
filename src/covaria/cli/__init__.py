"""The `covaria` command."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence

import typer
from numba.core import event

from covaria.basics import InputError
from covaria.cli import dependence, effects, modelling, tables
from covaria.cli.ahead import CompileAhead
from covaria.cli.groups import with_groups
from covaria.cli.terminal import tell
from covaria.executors.cluster import ClusterError
from covaria.executors.heap import share_freed_memory
from covaria.messages import Message

app = typer.Typer(
    help="Which of these variables depend on each other, in any way, and which should I keep?",
    rich_markup_mode="markdown",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(tables.overview, tables.network, tables.compare),
    *(dependence.screen, effects.effects, dependence.markers, dependence.matrix, dependence.test),
    *(modelling.noise, modelling.select, modelling.lags, modelling.ica),
    dependence.measures,
):
    app.command()(with_groups(command))


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # in a process of its own
        # Start-up leaves many objects and no garbage; searching them takes a tenth of a short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        share_freed_memory()
        event.register("numba:compile", CompileAhead())
        warnings.showwarning = lambda message, *_, **__: tell(str(message))
    try:
        app(arguments, prog_name="covaria", windows_expand_args=False)
    except (InputError, ClusterError) as error:
        message = error.message if isinstance(error, InputError) else str(error)
    except MemoryError:
        message = "the memory ran out; choose fewer columns, or use a larger machine"
    tell(Message("covaria: ", message), wrap=False)
    sys.exit(2)
