"""The options that several commands share, each defined once."""

import json
import os
import sys
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from covaria.basics import InputError
from covaria.measures.catalogue import resolve
from covaria.measures.protocol import Measure
from covaria.tasks.measuring import ChosenMeasure

_columns = partial(Option, rich_help_panel="Columns", metavar="NAMES")
_file = partial(Option, rich_help_panel="Reading the file")
_out = partial(Option, rich_help_panel="Output")
_tests = partial(Option, rich_help_panel="P-values")
_rows = partial(Option, rich_help_panel="What belongs to the rows")
_work = partial(Option, rich_help_panel="Running")

Names = list[str] | None


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


class TestMethod(StrEnum):
    AUTO = "auto"
    ANALYTIC = "analytic"
    PERMUTATION = "permutation"


class Procedure(StrEnum):
    BH = "bh"
    BY = "by"


class Duplicates(StrEnum):
    AUTO = "auto"
    KEEP = "keep"
    DROP = "drop"


class Device(StrEnum):
    CPU = "cpu"
    CUDA = "cuda"


class Strategy(StrEnum):
    AUTO = "auto"
    EXHAUSTIVE = "exhaustive"
    STEPWISE = "stepwise"


Target = Annotated[
    list[str], Option(metavar="NAMES", help="The column to explain; several make a vector.")
]
MeasureName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="One of 'covaria measures', with any options, as in dcor:exponent=0.5. "
        "By default dcor_bc, with a test that also weighs other shapes.",
    ),
]
Event = Annotated[
    str | None,
    _rows(metavar="NAME", help="The target is a time: 1 if its event was seen, 0 if censored."),
]
EventValue = Annotated[
    list[str] | None,
    _rows(metavar="VALUE", help="What marks an event in that column, such as 2 or Dead."),
]
MinRows = Annotated[
    int | None,
    Option(min=0, help="Skip columns with fewer usable rows; by default 30, or half the table."),
]
Reduced = Annotated[
    Path | None,
    _out(
        metavar="FILE", help="Write the kept columns and the target: .csv, .tsv, .parquet, .arrow."
    ),
]


@dataclass
class Input:
    file: Annotated[
        Path,
        Argument(help="Delimited text, Excel, Parquet and more; - for standard input."),
    ]
    columns: Annotated[
        Names, _columns(help="Use only these. Repeat it, or use commas and the wildcard *.")
    ] = None
    exclude: Annotated[Names, _columns(help="Leave these out.")] = None
    categorical: Annotated[Names, _columns(help="Read these as labels, even if numbers.")] = None
    numeric: Annotated[Names, _columns(help="Read these as numbers; words become missing.")] = None
    encoding: Annotated[str | None, _file(help="If the one that is found is wrong.")] = None
    delimiter: Annotated[str | None, _file(help="A character, or tab or space.")] = None
    decimal: Annotated[str | None, _file(metavar=". or ,", help="The decimal mark.")] = None
    header_row: Annotated[
        int | None, _file(help="The row that holds the names, from 1; 0 if none does.")
    ] = None
    date_format: Annotated[str | None, _file(help="Such as %d/%m/%Y.")] = None
    missing: Annotated[
        list[str] | None, _file(metavar="WORD", help='Means missing, as -999 may; "" if none does.')
    ] = None
    zero: Annotated[
        list[str] | None, _file(metavar="WORD", help="Means 0 among numbers, as a dash may.")
    ] = None
    drop_rows: Annotated[
        list[str] | None, _file(metavar="ROWS", help="Pass over these rows, as in 2-4,30-.")
    ] = None
    keep_rows: Annotated[
        bool, _file("--keep-rows", help="Keep totals, units, notes and short rows as data.")
    ] = False
    layer: Annotated[str | None, _file(help="A layer of an AnnData file, or raw.")] = None
    sheet: Annotated[str | None, _file(help="A workbook's sheet, by name or from 1.")] = None
    transpose: Annotated[
        bool, _file("--transpose", help="Variables are in rows, as genes often are.")
    ] = False


@dataclass
class Printing:
    format: Annotated[
        Format | None, _out(case_sensitive=False, help="By default a table, or as --output ends.")
    ] = None
    output: Annotated[
        Path | None, _out("--output", "-o", metavar="FILE", help="Write the result here.")
    ] = None
    all: Annotated[bool, _out("--all", help="In a terminal, show every row.")] = False


@dataclass
class Output(Printing):
    plot: Annotated[Path | None, _out(metavar="FILE", help="Draw it: .png, .svg or .pdf.")] = None
    plot_kind: Annotated[
        str | None, _out(metavar="KIND", help="Which plot; the kinds are named above.")
    ] = None
    report: Annotated[
        Path | None, _out(metavar="FILE", help="Write a web page with findings and every plot.")
    ] = None


@dataclass
class Work:
    jobs: Annotated[int | None, _work(help="Threads; by default, one for each core.")] = None
    seed: Annotated[int, _work(min=0, help="Seeds every random step.")] = 0
    progress: Annotated[
        bool | None, _work("--progress/--no-progress", help="By default, only in a terminal.")
    ] = None

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs > 0 and "polars" not in sys.modules:
            os.environ["POLARS_MAX_THREADS"] = str(self.jobs)  # it is read once, on import

    def arguments(self) -> dict[str, Any]:
        """What every long task takes."""
        return {"n_jobs": self.jobs, "progress": self.progress}


@dataclass
class LargeWork(Work):
    device: Annotated[
        Device, _work(case_sensitive=False, help="cuda is an NVIDIA GPU: dcor, dcor_bc and hsic.")
    ] = Device.CPU
    scheduler: Annotated[
        str | None, _work(metavar="ADDRESS", help="Run on this Dask cluster: tcp://host:8786.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"device": self.device.value, "client": self.scheduler}


@dataclass
class RowOptions:
    serial: Annotated[
        bool | None,
        _rows(
            "--serial/--no-serial", help="The rows are a series, or independent; found by default."
        ),
    ] = None
    time: Annotated[
        str | None, _rows(metavar="NAME", help="Each row's time, if not a rising column of dates.")
    ] = None
    clusters: Annotated[
        Names, _rows(metavar="NAMES", help="The subject of each row, where one has several.")
    ] = None
    guard: Annotated[
        bool | None,
        _rows(
            "--guard/--no-guard", help="Pull in gross outliers; by default, if no measure is named."
        ),
    ] = None
    duplicates: Annotated[
        Duplicates,
        _rows(
            case_sensitive=False,
            help="Copied rows: auto counts them once unless chance explains them.",
        ),
    ] = Duplicates.AUTO

    def columns(self) -> dict[str, Names]:
        """The library's arguments that name columns."""
        return {"time": None if self.time is None else [self.time], "clusters": self.clusters}

    def arguments(self) -> dict[str, Any]:
        duplicates = None if self.duplicates is Duplicates.AUTO else self.duplicates.value
        return given(serial=self.serial, guard=self.guard, duplicates=duplicates)


@dataclass
class HeldFixed(RowOptions):
    given: Annotated[
        Names, _rows(metavar="NAMES", help="Covariates: test for dependence beyond these.")
    ] = None
    strata: Annotated[
        Names, _rows(metavar="NAMES", help="Batches or groups: test only within these.")
    ] = None

    def columns(self) -> dict[str, Names]:
        return super().columns() | {"given": self.given, "strata": self.strata}


@dataclass
class Resampling:
    method: Annotated[TestMethod, _tests(case_sensitive=False, help="How to find them.")] = (
        TestMethod.AUTO
    )
    resamples: Annotated[int | None, _tests(min=1, help="The most permutations of a pair.")] = None

    def arguments(self) -> dict[str, Any]:
        return {"method": self.method.value, **given(n_resamples=self.resamples)}


@dataclass
class ManyTests(Resampling):
    pvalues: Annotated[
        bool | None, _tests("--pvalues/--no-pvalues", help="Even if slow, or not at all.")
    ] = None
    fdr: Annotated[
        Procedure, _tests(case_sensitive=False, help="Benjamini-Hochberg, or -Yekutieli.")
    ] = Procedure.BH

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | given(fdr=self.fdr.value, pvalues=self.pvalues)


@dataclass
class Searching:
    search: Annotated[
        Strategy, Option(case_sensitive=False, help="auto tries every subset where that is cheap.")
    ] = Strategy.AUTO
    max_inputs: Annotated[int | None, Option(min=1, help="The most to select.")] = None
    max_rows: Annotated[int | None, Option(min=1, help="The most rows to search on.")] = None

    def arguments(self) -> dict[str, Any]:
        search = None if self.search is Strategy.AUTO else self.search.value
        return given(search=search, max_inputs=self.max_inputs, max_rows=self.max_rows)


def given(**options: Any) -> dict[str, Any]:
    """The options that were set. The rest keep the library's defaults."""
    return {name: value for name, value in options.items() if value is not None}


def parse_choice(text: str | None) -> Measure[Any] | str | None:
    """The measure of a test or a table task, which has two more choices than the catalogue."""
    return (
        text
        if text is None or ChosenMeasure.of(text.partition(":")[0]).is_partial
        else parse_measure(text)
    )


def parse_measure(text: str) -> Measure[Any]:
    """A name, which options may follow: `name:key=value,key=value`."""
    name, _, options = text.partition(":")
    measure = resolve(name)
    known, values = [field.name for field in fields(measure)], {}
    for option in filter(None, options.split(",")):
        key, _, value = (part.strip() for part in option.partition("="))
        if key not in known or not value:
            offered = (
                f"set {' or '.join(known)} as in {name}:{known[0]}=..." if known else "it has none"
            )
            raise InputError(f"{option!r} is no option of {measure.name}; {offered}")
        try:
            values[key] = json.loads(value.lower())
        except ValueError:
            values[key] = value
    try:
        return replace(measure, **values)
    except TypeError:
        raise InputError(f"{options!r} holds a value of the wrong type for {name}") from None
