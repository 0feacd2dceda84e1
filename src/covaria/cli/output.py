"""Where an answer goes. Every destination is checked before the work starts."""

import os
import sys
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from covaria.basics import InputError
from covaria.cli import formats, terminal
from covaria.cli.formats import Answer
from covaria.cli.options import Format, Printing
from covaria.display import as_polars
from covaria.files.writing import TABLE_SUFFIXES, replacing, write_table

_WRITERS = {
    Format.TABLE: formats.as_table,
    Format.CSV: formats.as_csv,
    Format.JSON: formats.as_json,
}
_SUFFIXES = {
    "--plot": (".png", ".svg", ".pdf", ".jpg", ".jpeg"),
    "--reduced": TABLE_SUFFIXES,
    "--sources": TABLE_SUFFIXES,
}
_NOT_PLAIN_CSV = tuple(suffix for suffix in TABLE_SUFFIXES if suffix != ".csv")
_UNWRITABLE = (".xlsx", ".xls", ".ods", ".npy", ".zip", ".bz2", ".xz")


def check_destinations(source: Path | None, paths: dict[str, Path | None]) -> None:
    """`paths` maps each option to the file that it names, if any."""
    named = {option: path for option, path in paths.items() if path and str(path) != "-"}
    for option, path in paths.items():
        if path is None:
            continue
        name, suffixes = path.name.lower(), _SUFFIXES.get(option, ("",))
        if option in named and source is not None and _is_input(path, source):
            raise InputError(f"{option} {path} is the input file; choose another name")
        if not name.endswith(suffixes):
            raise InputError(f"{option} needs a name that ends in {', '.join(suffixes)}: {path}")
        if option == "--report" and option not in named:
            raise InputError("--report needs the name of a file")
        if name.endswith(_UNWRITABLE) or (
            name.endswith(".gz") and not name.endswith(TABLE_SUFFIXES)
        ):
            raise InputError(f"cannot write {path} in that format; use .csv, .json or .parquet")
        if option in named:
            _check_writable(path)
    for (one, first), (other, second) in combinations(named.items(), 2):
        if os.path.realpath(first) == os.path.realpath(second):
            raise InputError(f"{one} and {other} both name {first}")


def _is_input(path: Path, source: Path) -> bool:
    """Under any name: through a link, or as the file behind standard input."""
    with suppress(OSError, ValueError):
        read = os.fstat(sys.stdin.fileno()) if str(source) == "-" else source.expanduser().stat()
        return path.is_file() and os.path.samestat(read, path.stat())
    return False


def _check_writable(path: Path) -> None:
    folder = Path(os.path.realpath(path)).parent
    if os.path.isdir(path):
        raise InputError(f"cannot write {path}: it is a folder")
    if not os.path.exists(path) and not os.path.isdir(folder):
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


def format_of(printing: Printing) -> Format:
    name = str(printing.output or "").lower()
    by_suffix = Format.CSV if name.endswith(TABLE_SUFFIXES) else Format.TABLE
    return printing.format or (Format.JSON if name.endswith(".json") else by_suffix)


def emit(answer: Answer, printing: Printing) -> None:
    """To standard output, or to the file of --output."""
    path = None if str(printing.output) == "-" else printing.output
    format = format_of(printing)
    if path is None:
        fitted = format is Format.TABLE and sys.stdout.isatty()
        terminal.show(
            formats.for_terminal(answer, printing.all) if fitted else _WRITERS[format](answer)
        )
    elif format is Format.CSV and path.name.lower().endswith(_NOT_PLAIN_CSV):
        write_table(as_polars(answer.table), path)
    else:
        with replacing(path) as file:
            file.writelines(piece.encode(errors="replace") for piece in _WRITERS[format](answer))
    if format is Format.CSV:  # it has no room for them
        terminal.tell(*answer.all_remarks())
    elif format is Format.JSON:  # a program reads it, and would not pass them on
        terminal.tell(*answer.remarks)
    if path is not None:
        terminal.tell(f"Wrote the result to {path}.")
