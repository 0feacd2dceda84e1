"""How two tables differ. Their pooled rows are screened against the table that each is from."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError
from covaria.checks import check_count
from covaria.data.inputs import as_source
from covaria.data.memory import check_room
from covaria.data.names import find_columns
from covaria.data.plain import PlainColumn, PlainTable, plain_columns
from covaria.data.sources import Subset
from covaria.decisions import Decision, Outliers, TakenAsSubjects, TooFewRows
from covaria.display import Table, name_column, pvalue_text
from covaria.executors.threads import running
from covaria.inference.fdr import qvalues
from covaria.inference.resampling import Rng
from covaria.tasks.drift.relations import ChangedPair, changed_pairs
from covaria.tasks.drift.shifts import Shift, pooled, shift_of
from covaria.tasks.options import DataOptions, Switch
from covaria.tasks.results import LEVEL, Result
from covaria.tasks.rows import label_codes
from covaria.tasks.tables.screening import screen
from covaria.text import counted, excerpt, some

LEAST_CHANGE = 0.1
"""A correlation must change by this much to be listed, as on long tables all do a little."""
_COLUMNS_SHARE = 0.7
"""The test of the whole spends this share of its level on the columns, and the rest on pairs."""
_LEAST_ROWS, _BYTES_PER_CELL, _SAID = 4, 56, 3


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    shifts: Mapping[Hashable, Shift]
    """Each shared column's figures. The changed ones come first, by their size."""
    pairs: list[ChangedPair]
    """The pairs whose relation changed, by the size of the change."""
    pvalue: float
    """The p-value of the hypothesis that the rows of both tables come from one distribution."""
    n: tuple[int, int]
    only_in_a: list[Hashable]
    only_in_b: list[Hashable]
    changed_kinds: Mapping[Hashable, tuple[str, str]]

    @property
    def changed(self) -> list[Hashable]:
        """The columns that differ beyond chance."""
        return [name for name, shift in self.shifts.items() if shift.change != "none"]

    def top(self, k: int | None = None) -> list[Hashable]:
        """Name the k columns that changed most. The default is all that changed."""
        check_count("k", k, 0)
        return self.changed if k is None else list(self.shifts)[:k]

    def headline(self) -> str:
        changed = f"{len(self.changed):,} of {counted(len(self.shifts), 'column')}"
        rows = "{:,} rows against {:,}".format(*self.n)
        return f"{changed} and {counted(len(self.pairs), 'pair')} changed, in {rows}"

    def table(self) -> Table:
        shifts = list(self.shifts.values())

        def sides(name: str, stem: str) -> Table:
            both = np.array([getattr(one, name) for one in shifts]).reshape(-1, 2)
            return {f"{stem}a": both[:, 0], f"{stem}b": both[:, 1]}

        def listed(name: str) -> Table:
            return {name: name_column(some(getattr(one, name), 10) for one in shifts)}

        brief = self.brief()
        return {
            **{name: brief[name] for name in ("column", "change", "size")},
            "level": name_column(one.level or "" for one in shifts),
            **sides("values", ""),
            "shift": np.array([one.shift for one in shifts]),
            **sides("spreads", "sd_") | sides("gaps", "gaps_"),
            **listed("new_levels") | listed("lost_levels"),
            "pvalue": np.array([one.pvalue for one in shifts]),
            "qvalue": np.array([one.qvalue for one in shifts]),
        }

    def brief(self) -> Table:
        shifts = self.shifts.values()
        return {
            "column": name_column(self.shifts),
            "change": name_column(one.change for one in shifts),
            "size": np.array([one.size for one in shifts]),
            "a → b": name_column(one.in_words() for one in shifts),
        }

    def verdict(self) -> str:
        verdict = "The tables differ" if self.pvalue <= LEVEL else "Chance can explain what differs"
        return f"{verdict} (p {pvalue_text(self.pvalue)})."

    def mismatches(self) -> list[str]:
        """Say which columns could not be set side by side, and which levels one table lacks."""
        kinds = self.changed_kinds.items()
        groups = {
            "Only in the first table": [excerpt(str(name)) for name in self.only_in_a],
            "Only in the second table": [excerpt(str(name)) for name in self.only_in_b],
            "Changed kind": [f"{excerpt(str(name))} ({a} → {b})" for name, (a, b) in kinds],
        }
        levels = {
            "New levels": {name: one.new_levels for name, one in self.shifts.items()},
            "Lost levels": {name: self.shifts[name].lost_levels for name in self.changed},
        }
        for title, found in levels.items():
            groups[title] = [
                f"{excerpt(str(name))} ({excerpt(own[0]) if len(own) == 1 else f'{len(own):,}'})"
                for name, own in found.items()
                if own
            ]
        return [f"{title}: {some(names, 5)}." for title, names in groups.items() if names]

    def summary(self) -> list[str]:
        pairs = [pair.in_words() for pair in self.pairs[:_SAID]]
        return [self.verdict(), *pairs, *self.mismatches()]

    def details(self) -> dict[str, Any]:
        return {
            "pvalue": self.pvalue,
            "rows": self.n,
            "pairs": list(map(asdict, self.pairs)),
            "only_in_a": self.only_in_a,
            "only_in_b": self.only_in_b,
            "changed_kinds": self.changed_kinds,
        }


def compare(
    a: Any,
    b: Any,
    *,
    categorical: Iterable[Hashable] | None = None,
    clusters: Hashable | list[Hashable] | None = None,
    guard: Switch = "auto",
    rng: Rng = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Find how table b differs from table a, as production data may from training data.

    Parameters
    ----------
    a, b : array, frame or `scan` of a file
        Columns are matched by name. The tables may differ in length, and be of different libraries.
    clusters : name or list of names, optional
        The column that names each row's subject. Otherwise the rows count as independent.
    categorical, guard, rng, n_jobs, progress
        As in `screen`.

    Returns
    -------
    Comparison
        Its table has a row for each shared column. The changed ones come first, by their size.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> a = {"age": rng.normal(50, 10, 500), "dose": rng.normal(5, 1, 500)}
    >>> b = {"age": rng.normal(50, 10, 300), "dose": rng.normal(7, 1, 300)}
    >>> result = compare(a, b)
    >>> result.top(), result.shifts["dose"].change, round(result.shifts["dose"].shift)
    (['dose'], 'higher', 2)
    """
    is_guarded = DataOptions(guard=guard).guard is not False
    skipped: dict[Hashable, str] = {}
    with running(n_jobs, progress):
        first, second, alone = _read(a, b, categorical, skipped)
        shared = [name for name in first if name in second]
        kinds = {name: (first[name].type, second[name].type) for name in shared}
        kinds = {name: both for name, both in kinds.items() if len({*both} - {"empty"}) > 1}
        columns = {k: pooled(first[k], second[k]) for k in shared if k not in kinds}
        if not columns:
            raise InputError("no column has the same kind in both tables, so none can be compared")
        n = len(first[shared[0]].values), len(second[shared[0]].values)
        subjects = None
        if clusters is not None:
            names = [list(columns)[at] for at in find_columns(list(columns), clusters)]
            subjects = label_codes([columns.pop(name).variable for name in names])
        for name, both in list(columns.items()):
            if both.is_identifier or (first[name].is_identifier and second[name].is_identifier):
                skipped[name] = "is an identifier"
                del columns[name]
        if not columns:
            raise InputError("the tables share no column but identifiers")
        del first, second
        is_second = np.repeat([0.0, 1.0], n)
        options: dict[str, Any] = {
            "serial": False,
            "duplicates": "keep",
            "clusters": subjects,
            "min_rows": 0,
        }
        options["rng"] = rng
        shifts, decisions = _shifts(list(columns.values()), is_second, is_guarded, options)
        pairs, more = changed_pairs(list(columns.values()), is_second, options)
    least = [
        np.fmin.reduce([one.qvalue for one in tests], initial=1.0) for tests in (shifts, pairs)
    ]
    share = _COLUMNS_SHARE if pairs else 1.0
    pvalue = min(least[0] / share, least[1] / (1 - _COLUMNS_SHARE), 1.0)
    pairs = [one for one in pairs if one.qvalue <= LEVEL * (1 - _COLUMNS_SHARE)]
    pairs = [one for one in pairs if np.ptp(one.correlations) >= LEAST_CHANGE]
    shifts.sort(key=lambda one: (one.change == "none", -one.size))
    return Comparison(
        {one.column: one for one in shifts},
        sorted(pairs, key=lambda one: -np.ptp(one.correlations)),
        float(pvalue),
        n,
        only_in_a=alone[0],
        only_in_b=alone[1],
        changed_kinds=kinds,
        skipped=skipped,
        decisions=(*decisions, *more),
    )


def _read(
    a: Any, b: Any, categorical: Any, skipped: dict[Hashable, str]
) -> tuple[dict[Hashable, PlainColumn], dict[Hashable, PlainColumn], list[list[Hashable]]]:
    """Return each table's shared columns, and the names that each has alone."""
    tables = as_source(a, "a"), as_source(b, "b")
    if not (shared := set(tables[0].names) & set(tables[1].names)):
        names = (some([excerpt(str(name)) for name in table.names]) for table in tables)
        raise InputError("the tables share no column: one has {}, and the other {}".format(*names))
    if (rows := min(table.n_rows for table in tables)) < _LEAST_ROWS:
        raise InputError(f"each table needs at least {_LEAST_ROWS} rows, not {rows}")
    cells = len(shared) * sum(table.n_rows for table in tables)
    check_room(_BYTES_PER_CELL * cells, "this comparison", "compare a sample of the rows")
    every = list(dict.fromkeys([*tables[0].names, *tables[1].names]))
    codes = [] if categorical is None else [every[at] for at in find_columns(every, categorical)]
    columns = []
    for table in tables:
        table = as_source(table, categorical=[name for name in codes if name in shared] or None)
        own = Subset(table, np.flatnonzero([name in shared for name in table.names]))
        columns.append({one.name: one for one in plain_columns(own, skipped)})
    alone = [[name for name in table.names if name not in shared] for table in tables]
    return columns[0], columns[1], alone


def _shifts(
    columns: list[PlainColumn], is_second: FloatArray, is_guarded: bool, options: dict[str, Any]
) -> tuple[list[Shift], list[Decision]]:
    """Each column's values are one test, and its gaps another."""
    tested = [replace(one, name=2 * at) for at, one in enumerate(columns)]
    tested += [
        PlainColumn(2 * at + 1, "number", np.isnan(one.values) * 1.0)
        for at, one in enumerate(columns)
        if one.gaps
    ]
    found = screen(PlainTable(tested), is_second, guard=is_guarded, pvalues=True, **options)
    log_p = np.full(2 * len(columns), np.nan)
    if found.log10_pvalues is not None:
        log_p[[one.name for one in tested]] = found.log10_pvalues * np.log(10)  # type: ignore[index]
    counts = (~np.isnan(log_p)).reshape(-1, 2).sum(axis=1)
    chances = qvalues(log_p, int(counts.sum()), "bh").reshape(-1, 2)
    own = np.minimum(np.fmin.reduce(np.exp(log_p).reshape(-1, 2), axis=1) * counts, 1.0)
    shifts, outliers = [], {}
    for column, q, p in zip(columns, chances, own.tolist(), strict=True):
        a, b = (column.on_rows(is_second == side) for side in (0, 1))
        shift, outliers[column.name] = shift_of(a, b, tuple(q <= LEVEL), is_guarded)
        shifts.append(replace(shift, pvalue=p, qvalue=float(np.fmin(*q))))
    outliers = {name: count for name, count in outliers.items() if count}
    decisions = [one for one in found.decisions if isinstance(one, TakenAsSubjects | TooFewRows)]
    return shifts, [*decisions, *[Outliers(outliers)] * bool(outliers)]
