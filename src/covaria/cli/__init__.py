"""The `covaria` command."""

import atexit
import gc
import re
import sys
from collections.abc import Sequence

import typer

from covaria.basics import InputError
from covaria.cli import dependence, modelling
from covaria.cli.groups import with_groups
from covaria.cli.terminal import explaining_compilation, tell
from covaria.executors.cluster import ClusterError
from covaria.executors.heap import share_freed_memory

app = typer.Typer(
    help="Which of these variables depend on each other, in any way, and which should I keep?",
    rich_markup_mode="markdown",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(dependence.screen, dependence.matrix, dependence.test),
    *(modelling.noise, modelling.select, modelling.lags, modelling.ica),
    dependence.measures,
):
    app.command()(with_groups(command))

# The library's messages name its arguments. Text in single quotes is the user's own.
_ARGUMENT = re.compile(
    r"""'[^']*'|\b(?:(?P<name>measure|method|device|given|serial|strata|others|bandwidth|debias)=|"""
    r"""(?P<long>n_components|n_resamples|n_jobs|min_rows|max_(?:lag|rows|inputs|candidates))=?)"""
    r"""(?:"(?P<word>\w+)"|(?P<number>\d+))?"""
)


def _as_option(match: re.Match[str]) -> str:
    if not (name := match["name"] or match["long"]):
        return match[0]
    option = "--" + name.removeprefix("n_").replace("_", "-")
    return " ".join(filter(None, [option, match["word"] or match["number"]]))


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # in a process of its own
        # Start-up leaves many objects and no garbage; searching them takes a tenth of a short run.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        share_freed_memory()
    try:
        with explaining_compilation():
            app(arguments, prog_name="covaria", windows_expand_args=False)
    except (InputError, ClusterError) as error:
        message = _ARGUMENT.sub(_as_option, str(error))
    except MemoryError:
        message = "the memory ran out; choose fewer columns, or use a larger machine"
    tell(f"covaria: {message}", wrap=False)
    sys.exit(2)
