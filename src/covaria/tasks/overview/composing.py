"""The overview: the other tasks in turn, each on as much of the table as it can take quickly."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from covaria.basics import InputError
from covaria.checks import check_count
from covaria.data.inputs import as_source
from covaria.data.plain import WithDates, plain_columns
from covaria.decisions import Remark
from covaria.executors.threads import running
from covaria.inference.resampling import Rng, seed_of
from covaria.messages import Message, Option
from covaria.tasks.asking import asking
from covaria.tasks.options import Duplicates, Switch
from covaria.tasks.overview.drivers import drivers, ranked_alone
from covaria.tasks.overview.looking import Log, Look
from covaria.tasks.overview.pairs import Pairs
from covaria.tasks.overview.profiles import Profile, profile_of
from covaria.tasks.overview.repeats import shared_gaps
from covaria.tasks.overview.results import Overview, quoted

PAIR_ROWS, PAIR_COLUMNS, TARGET_ROWS = 5_000, 300, 30_000
_DESCRIBED_CELLS, _LEAST_ROWS = 1 << 27, 10
_THE_SAME = 0.999
"""Copies that are less close than this stay candidates, as their difference may matter."""


def overview(
    table: Any,
    target: Any = None,
    *,
    categorical: Iterable[Hashable] | None = None,
    layer: str | None = None,
    rng: Rng = 0,
    serial: Switch = "auto",
    time: Any = None,
    clusters: Any = None,
    guard: Switch = "auto",
    duplicates: Duplicates = "auto",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Overview:
    """Look at a table that you have never seen: what it holds, what repeats, what goes together.

    A large table is sampled or narrowed, and `.notes` says how.

    Parameters
    ----------
    table : array, frame, SciPy sparse matrix, AnnData or `scan` of a file
    target : name or data, optional
        One column to predict. The result then has its leaks, the columns to keep, their effects,
        and the error to expect.
    clusters : name or data, optional
        The subject of each row. By default it is an identifier whose values recur, such as
        `patient_id`, unless `serial` is set.

    The other options are those of `screen`.

    Returns
    -------
    Overview
        Its table has a row for each column. `.report(path)` writes the page that a notebook shows.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 300))
    >>> y = x + noise
    >>> seen = overview({"cm": x, "inches": x / 2.54, "y": y, "billed": 1.2 * y}, "y")
    >>> seen.groups[0].columns, list(seen.leaks), seen.keep
    (('cm', 'inches'), ['billed'], ['cm'])
    """
    arguments, skipped = dict(locals()), dict[Hashable, str]()
    check_count("rng", None if isinstance(rng, np.random.Generator) else rng, 0)
    with running(n_jobs, progress):
        source = as_source(table, "the table", categorical, layer)
        log = Log(source.n_rows, seed_of(rng))
        most = max(TARGET_ROWS, _DESCRIBED_CELLS // len(source.names))
        rows = np.flatnonzero(log.sample(source.n_rows, most, "the columns"))
        described = source if len(rows) == source.n_rows else source.on_rows(rows)
        profiles = {one.name: profile_of(one) for one in plain_columns(described, skipped)}
    dated = {source.names[at] for at in source.positions_of("date")}
    if spelt := [
        name for name, one in profiles.items() if one.kind == "date" and name not in dated
    ]:
        table, arguments["layer"], arguments["categorical"] = WithDates(source, spelt), None, None
    if clusters is None and serial == "auto":
        arguments["clusters"] = _subjects(profiles, len(rows), target, log)
    arguments |= {"X": table, "measure": None, "rng": log.seed}
    fields = {}
    if source.n_rows >= _LEAST_ROWS or target is not None:
        with asking(arguments | ({} if target is None else {"y": target})) as asked:
            log.add(*asked.question.decisions)
            fields = _parts(Look(asked, log), profiles)
    if not fields:
        log.add(Remark(f"Relations need {_LEAST_ROWS} rows, and two columns that vary."))
    return Overview(
        n_rows=source.n_rows, columns=profiles, skipped=skipped, decisions=log.decisions(), **fields
    )


def _subjects(profiles: Mapping[Hashable, Profile], n: int, target: Any, log: Log) -> Hashable:
    """Find an identifier whose values recur, beside other columns."""
    for name, one in profiles.items() if len(profiles) > 2 else ():
        recurs = one.kind == "identifier" and 2 * one.distinct <= n * (1 - one.empty)
        if recurs and not (isinstance(target, str) and name == target):
            said = f"Rows with the same {quoted([name])} were taken as one subject. "
            way_out = Message("If they are independent, pass ", Option("serial", False), ".")
            log.add(Remark(Message(said, way_out)))
            return name
    return None


def _parts(whole: Look, profiles: Mapping[Hashable, Profile]) -> dict[str, Any]:
    question = whole.question
    if question.targets is not None and len(question.targets.names) != 1:
        raise InputError("an overview takes a target of one column")
    order = [k for k in question.candidates.names if k in profiles and profiles[k].is_usable]
    if question.rows.n < _LEAST_ROWS or len(order) < 1 + (question.targets is None):
        if question.targets is None:
            return {}
        raise InputError(f"a target needs {_LEAST_ROWS} rows, and another column that varies")
    order.sort(key=lambda name: round(profiles[name].empty, 1))
    fields: dict[str, Any] = {"leaks": {}}
    if question.targets is not None:
        aimed = whole.only(order).sampled(TARGET_ROWS, "the target")
        order, fields["leaks"] = ranked_alone(aimed)
    if len(order) > PAIR_COLUMNS:
        which = "are fullest" if question.targets is None else "tell most of the target"
        whole.log.add(Remark(f"Pairs were sought among the {PAIR_COLUMNS} columns that {which}."))
    look = whole.only(order[:PAIR_COLUMNS]).sampled(PAIR_ROWS, "pairs")
    pairs = Pairs(look, fields["leaks"])
    if look.target is not None:
        fields["target"] = look.target.name
        aside = {*fields["leaks"], *(k for one in pairs.groups(_THE_SAME) for k in one.copies)}
        if fair := [name for name in order if name not in aside]:
            fields |= drivers(aimed.only(fair))
    return fields | {
        "groups": pairs.groups(),
        "relations": pairs.relations(),
        "network": pairs.network(),
        "gaps": shared_gaps(look.columns),
    }
