"""What every command does around its task: read the file, then print, draw and report."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covaria.basics import InputError
from covaria.cli import terminal
from covaria.cli.flags import with_flags
from covaria.cli.formats import Answer
from covaria.cli.groups import settings
from covaria.cli.options import Format, Input, LargeWork, Names, Output, Work
from covaria.cli.output import check_destinations, emit, format_of
from covaria.data.inputs import as_source
from covaria.display import Table
from covaria.executors.threads import running
from covaria.files.options import FileOptions
from covaria.files.wanted import Wanted, match_columns
from covaria.files.writing import replacing, write_table
from covaria.tasks.effects.following import finding_effects
from covaria.tasks.results import Result
from covaria.tasks.tables.screening import Screening
from covaria.text import counted

if TYPE_CHECKING:
    import polars as pl

_SAID, _FITTED = 3, 9
"""So many findings get a sentence in the terminal, and in the report."""


class Run:
    """One run of a command on one file."""

    def __init__(
        self,
        source: Input,
        output: Output,
        work: Work,
        result_type: type[Result],
        required: Iterable[Names],
        only_required: bool = False,
        with_dates: bool = False,
        **tables: Path | None,
    ) -> None:
        """Check the destinations, `tables` among them, and read the file."""
        from covaria.files.large import Scanning, scan_file
        from covaria.files.tables import Reading, read_file

        self.output, self.work = output, work
        paths = {"output": output.output, "plot": output.plot, "report": output.report, **tables}
        check_destinations(source.file, {f"--{name}": path for name, path in paths.items()})
        if output.plot_kind is not None:
            from covaria.figures.kinds import check_kind

            check_kind(result_type, output.plot_kind)
            if output.plot is None:
                raise InputError("--plot-kind needs --plot FILE")
        options = FileOptions(
            **{one.name: getattr(source, one.name) for one in fields(FileOptions)}
        )
        wanted = Wanted(
            source.columns or ([] if only_required else None),
            source.exclude or (),
            [text for names in required for text in names or ()],
            source.categorical or (),
            source.numeric or (),
            with_dates,
        )
        with terminal.waiting("Reading", work.progress):
            self.scanning = None
            if isinstance(work, LargeWork):
                self.scanning = scan_file(source.file, options, wanted, bool(work.scheduler))
            self.reading: Reading | Scanning = self.scanning or read_file(
                source.file, options, wanted
            )
            if isinstance(self.reading, Reading):
                self.frame = self.reading.frame
            elif only_required:
                self.frame, self.scanning = self.reading.frame(self.reading.columns), None
        self.notes: list[str] = []
        self.skipped: dict[Any, str] = {}
        terminal.tell(*self.reading.account())

    @property
    def columns(self) -> list[str]:
        return (self.scanning or self.frame).columns

    def table(self, names: Iterable[str] | None = None) -> Any:
        """`part`, or every column, for a task that reads by blocks."""
        if self.scanning:
            return self.scanning.source(self.columns if names is None else names)
        return self.frame if names is None else self.part(names)

    def names(self, texts: Sequence[str] | None) -> list[str]:
        """The columns that an option's values stand for."""
        names = self.columns
        found = [names[at] for at in match_columns(names, texts or ())]
        if texts and not found:
            raise InputError(f"{texts[0]!r} names no column")
        return found

    def part(self, names: Iterable[str]) -> "pl.DataFrame":
        """Polars would take a name such as * or ^a$ for a pattern."""
        if self.scanning:
            return self.scanning.frame(names)
        places = {name: at for at, name in enumerate(self.frame.columns)}
        return self.frame[:, [places[name] for name in names]]

    def named(self, columns: Mapping[str, Names]) -> dict[str, Any]:
        """For each argument of the library that was set, the columns that it names."""
        return {argument: self.names(texts) for argument, texts in columns.items() if texts}

    def parts(self, columns: Mapping[str, Names]) -> dict[str, Any]:
        """`named`, as data."""
        return {argument: self.part(names) for argument, names in self.named(columns).items()}

    def others(self, *taken: Iterable[str]) -> list[str]:
        used = set().union(*taken)
        return [name for name in self.columns if name not in used]

    def note(self, text: str) -> None:
        self.notes.append(text)
        terminal.tell(text)

    def finish(
        self,
        result: Result,
        question: str,
        *,
        data: Any = None,
        target: Any = None,
        table: Table | None = None,
        printed: Table | None = None,
        details: dict[str, Any] | None = None,
    ) -> None:
        """`table` replaces the result's own everywhere; `printed`, but for the report."""
        kept, table = table, result.table() if table is None else table
        skipped: dict[Any, str] = {**self.skipped, **result.skipped}
        details = result.details() | (details or {})
        shown = table if printed is None else printed
        remarks = list(map(with_flags, result.summary() + result.notes))
        effects, is_read = None, format_of(self.output) is Format.TABLE
        if isinstance(result, Screening) and (is_read or self.output.report):
            with (
                terminal.waiting("Fitting the findings", self.work.progress),
                running(self.work.jobs, False),
            ):
                effects = finding_effects(
                    result, as_source(self.table()), _FITTED if self.output.report else _SAID
                )
            said = [one.sentence() for one in effects or () if one.clear and is_read]
            remarks = said[:_SAID] + remarks
        emit(Answer(result.headline(), shown, remarks, skipped, details), self.output)
        if self.output.plot is None and self.output.report is None:
            return
        from covaria.report import Subject, render

        file = Path(self.reading.label).name  # a page is passed on, and the folders are private
        account, *cautions = self.reading.account(file)
        subject = Subject(
            f"{question} in {file}",
            self.table() if data is None else data,
            target,
            account,
            cautions + self.notes,
            settings.get(),
            self.skipped,
            kept,
            effects,
        )
        if self.output.report is not None:
            with terminal.waiting("Making the report", self.work.progress):
                page = render(result, subject, with_flags)
            with replacing(self.output.report) as file_out:
                file_out.write(page.encode(errors="replace"))
            terminal.tell(f"Wrote the report to {self.output.report}.")
        if self.output.plot is not None:
            self._plot(result, subject, self.output.plot)

    def _plot(self, result: Result, subject: Any, path: Path) -> None:
        from covaria.figures.canvas import save
        from covaria.figures.kinds import check_kind

        kind, format = check_kind(type(result), self.output.plot_kind), path.suffix[1:].lower()
        with _noting_missing_glyphs(format), terminal.waiting("Drawing", self.work.progress):
            figure = result.plot(kind, **subject.plot_options(result, kind))
            with replacing(path) as file:
                save(figure, file, format)
        terminal.tell(f"Wrote the {kind} plot to {path}.")


def save_table(frame: "pl.DataFrame", path: Path) -> None:
    write_table(frame, path)
    terminal.tell(
        f"Wrote {counted(len(frame), 'row')} and {counted(frame.width, 'column')} to {path}."
    )


@contextmanager
def _noting_missing_glyphs(format: str) -> Iterator[None]:
    """One note, where Matplotlib would warn of each character."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    messages = dict.fromkeys(str(warning.message) for warning in caught)
    terminal.tell(*(message for message in messages if not message.startswith("Glyph")))
    if format != "svg" and any(message.startswith("Glyph") for message in messages):
        terminal.tell("The plot's fonts lack some characters of the names; .svg shows them all.")
