"""Standard output and standard error: text that fits a terminal, or that is complete in a pipe."""

import io
import os
import shutil
import sys
import textwrap
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from covaria.basics import InputError
from covaria.cli.flags import with_flags
from covaria.display import WIDTH
from covaria.executors.progress import QUIET_SECONDS
from covaria.text import printable


def width(most: int = WIDTH) -> int:
    return max(40, min(most, shutil.get_terminal_size().columns))


def wrapped(text: str) -> list[str]:
    return textwrap.wrap(printable(text), width(), subsequent_indent="  ", break_on_hyphens=False)


def bold(text: str) -> str:
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM", "dumb") == "dumb"
    return text if is_plain else f"\x1b[1m{text}\x1b[0m"


def tell(*notes: str, wrap: bool = True) -> None:
    """Notes on standard error."""
    for note in map(with_flags, notes):
        lines = wrapped(note) if wrap and sys.stderr.isatty() else [printable(note)]
        _write(sys.stderr, [line + "\n" for line in lines])


def show(pieces: Iterable[str]) -> None:
    """Results on standard output: UTF-8 whatever the locale, unless a terminal takes less."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="replace")
    _write(sys.stdout, pieces)


def _write(stream: TextIO, pieces: Iterable[str]) -> None:
    try:
        stream.writelines(pieces)
        stream.flush()
    except OSError as error:
        # What is still buffered must not fail again at exit.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):  # a reader such as head may leave early
            raise InputError(f"cannot write the result: {error.strerror}") from None


@contextmanager
def waiting(label: str, wanted: bool | None) -> Iterator[None]:
    """A spinner for work that has no steps to count, once it has proved long."""
    if wanted is False or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    status = Console(stderr=True).status(Text(label))
    timer = threading.Timer(QUIET_SECONDS, status.start)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        status.stop()
