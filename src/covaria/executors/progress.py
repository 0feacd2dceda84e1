"""A progress bar on standard error that appears only once the work has proved long."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")

QUIET_SECONDS = 1.0


class ProgressBar:
    """Follows one loop at a time: a loop inside a tracked one passes unseen."""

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
