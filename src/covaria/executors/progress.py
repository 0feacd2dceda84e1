"""What a long task says on standard error: a progress bar, and that a first run is compiling."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from numba.core import event

Item = TypeVar("Item")

QUIET_SECONDS = 1.0


class CompileNotice(event.Listener):  # type: ignore[misc]
    """It says once in a process why a task is slow."""

    told = False

    def __init__(self, may_speak: Callable[[], bool]) -> None:
        self.may_speak = may_speak

    def on_start(self, _: Any) -> None:
        if not self.told and self.may_speak() and sys.stderr is not None:
            CompileNotice.told = True
            with suppress(OSError):
                sys.stderr.write("Compiling for this processor. Later runs skip this step.\n")

    def on_end(self, _: Any) -> None:
        pass


class ProgressBar:
    """It appears once the work has proved long. A loop inside a tracked one passes unseen."""

    def __init__(self, wanted: bool | None) -> None:
        self.wanted = wanted
        self.started = time.monotonic()
        self.busy = False
        self.display: Any = None

    def track(self, items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
        if self.busy or total < 2 or not self._enabled():
            yield from items
            return
        self.busy = True
        try:
            for done, item in enumerate(items, start=1):
                yield item
                self._show(label, done, total)
        finally:
            self.busy = False

    def close(self) -> None:
        if self.display is not None:
            self.display.stop()

    def _enabled(self) -> bool:
        if self.wanted is not None:
            return self.wanted
        return sys.stderr is not None and sys.stderr.isatty()

    def _show(self, label: str, done: int, total: int) -> None:
        if self.display is None:
            if time.monotonic() - self.started < QUIET_SECONDS:
                return
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            self.display = Progress(
                console=console, transient=console.is_terminal, redirect_stdout=False
            )
            self.task = self.display.add_task(label)
            self.display.start()
        self.display.update(self.task, description=label, completed=done, total=total)
