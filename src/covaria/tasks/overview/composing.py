"""The overview: the other tasks in turn, each on as much of the table as it can take quickly."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError
from covaria.data.inputs import as_source
from covaria.data.outliers import guarded
from covaria.data.plain import PlainColumn, PlainTable, plain_columns
from covaria.data.sources import Source, Subset
from covaria.decisions import Decision, Outliers, OutliersLeftOut, Remark, RowsSampled
from covaria.executors.threads import running
from covaria.inference.resampling import Rng, seed_of
from covaria.messages import Message, Option
from covaria.tasks.asking import Asked, asking
from covaria.tasks.batches import ranking_key
from covaria.tasks.effects.columns import unguarded
from covaria.tasks.effects.fitting import MOST_CLASSES, effects_of
from covaria.tasks.effects.results import Effects
from covaria.tasks.links.network import network_of
from covaria.tasks.modelling.noise import NoiseEstimate, estimate_noise
from covaria.tasks.options import Duplicates, Switch
from covaria.tasks.overview import repeats
from covaria.tasks.overview.profiles import MOSTLY, Profile, profile_of
from covaria.tasks.overview.results import Overview, Relation, quoted
from covaria.tasks.question import column_names
from covaria.tasks.results import Result
from covaria.tasks.tables.matrix import matrix_of
from covaria.tasks.tables.screening import screen_question

PAIR_ROWS, NETWORK_ROWS, TARGET_ROWS = 5_000, 2_000, 30_000
PAIR_COLUMNS, NETWORK_COLUMNS = 300, 50
_DESCRIBED_CELLS, _LEAST_ROWS = 1 << 27, 10
_MOST_KEPT, _RELATIONS, _TIMES_SHOWN, _LEAST_STRENGTH = 20, 6, 2, 0.01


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
    arguments = locals() | {"X": table, "measure": None, "rng": (seed := seed_of(rng))}
    parts, skipped = _Parts(seed), dict[Hashable, str]()
    with running(n_jobs, progress):
        source = as_source(table, "the table", categorical, layer)
        profiles = parts.profiles(source, skipped)
    if clusters is None and serial == "auto":
        arguments["clusters"] = parts.subjects(profiles, target)
    with asking(arguments | ({} if target is None else {"y": target})) as asked:
        fields = parts.run(asked, profiles)
    decisions = tuple(parts.decisions.values())
    return Overview(
        n_rows=source.n_rows, columns=profiles, skipped=skipped, decisions=decisions, **fields
    )


class _Parts:
    """Runs the parts, and keeps the first of each kind of decision that they make."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.decisions: dict[object, Decision] = {}

    def note(self, *decisions: Decision) -> None:
        for one in decisions:
            kind = Outliers if isinstance(one, OutliersLeftOut) else type(one)
            self.decisions.setdefault(one if kind in (Remark, RowsSampled) else kind, one)

    def noted(self, result: Any) -> Any:
        assert isinstance(result, Result)
        self.note(*(one for one in result.decisions if not isinstance(one, RowsSampled)))
        return result

    def rows(self, n: int, most: int, part: str) -> Any:
        """Sample so many rows, in their order."""
        if n <= most:
            return np.ones(n, np.bool_)
        self.note(RowsSampled(most, n, part))
        return np.random.default_rng(self.seed).permutation(n) < most

    def profiles(self, source: Source, skipped: dict[Hashable, str]) -> dict[Hashable, Profile]:
        self.n = source.n_rows
        most = max(TARGET_ROWS, _DESCRIBED_CELLS // len(source.names))
        if not (rows := self.rows(source.n_rows, most, "description of the columns")).all():
            source = source.on_rows(np.flatnonzero(rows))
        return {one.name: profile_of(one) for one in plain_columns(source, skipped)}

    def subjects(self, profiles: dict[Hashable, Profile], target: Any) -> Hashable | None:
        for name, one in profiles.items():
            is_target = isinstance(target, Hashable) and name == target
            if (
                one.kind == "identifier"
                and 2 * one.distinct <= self.n * (1 - one.empty)
                and not is_target
            ):
                said = f"Rows that share a value of {quoted([name])} were taken as one subject. If "
                self.note(
                    Remark(
                        Message(said, "they are independent, pass ", Option("serial", False), ".")
                    )
                )
                return name
        return None

    def run(self, asked: Asked, profiles: dict[Hashable, Profile]) -> dict[str, Any]:
        question = asked.question
        self.note(*question.decisions)
        names = [
            name
            for name in question.candidates.names
            if name in profiles and profiles[name].is_usable
        ]
        if question.targets is not None and len(question.targets.names) != 1:
            raise InputError("an overview takes a target of one column")
        if question.rows.n < _LEAST_ROWS or len(names) < 1 + (question.targets is None):
            if question.targets is not None:
                raise InputError(
                    f"a target needs {_LEAST_ROWS} rows, and another column that varies"
                )
            self.note(Remark(f"Relations need {_LEAST_ROWS} rows, and two columns that vary."))
            return {}
        asked = _narrowed(asked, names)
        order = sorted(names, key=lambda name: round(profiles[name].empty, 1))
        fields: dict[str, Any] = {}
        if question.targets is not None:
            rows = self.rows(question.rows.n, TARGET_ROWS, "part on the target")
            fields, order = self.of_target(replace(asked, question=asked.question.where(rows)))
        if len(names) > PAIR_COLUMNS:
            which = (
                "that are fullest" if question.targets is None else "that tell most of the target"
            )
            self.note(Remark(f"Pairs were sought among the {PAIR_COLUMNS} columns {which}."))
            asked = _narrowed(asked, order[:PAIR_COLUMNS])
        rows = self.rows(question.rows.n, PAIR_ROWS, "search for repeats and relations")
        asked = replace(asked, question=asked.question.where(rows))
        return fields | self.of_pairs(asked, list(fields.get("leaks", ())))

    def of_target(self, asked: Asked) -> tuple[dict[str, Any], list[Hashable]]:
        """Return the fields about the target, and all columns by what each tells of it alone."""
        alone = screen_question(asked, asked.question, None, False, None)
        order = [*alone.top(len(alone.names)), *alone.skipped]
        suspects = dict.fromkeys([*order[:PAIR_COLUMNS], *alone.informative_gaps])
        target = _target_of(asked)
        leaks = repeats.leaks_of(_plain(_narrowed(asked, suspects).question.candidates), target)
        fields: dict[str, Any] = {"target": target.name, "leaks": leaks}
        if not (fair := [name for name in order if name not in leaks]):
            return fields, order
        asked = _narrowed(asked, fair)
        chosen = self.noted(screen_question(asked, asked.question, None, _MOST_KEPT, None))
        fields["selection"], keep = chosen, chosen.top(chosen.n_worthwhile)
        if len(keep) == _MOST_KEPT:
            self.note(
                Remark(f"The selection stopped at {_MOST_KEPT} columns; more may add a little.")
            )
        if keep and (target.type != "category" or target.distinct <= MOST_CLASSES):
            fields["effects"] = self.effects(asked, keep)
            fields["noise"] = self.noise(asked, keep, target)
        return fields, order

    def effects(self, asked: Asked, names: list[Hashable]) -> Effects | None:
        every = list(asked.question.candidates.names)
        try:
            return effects_of(asked, list(map(every.index, names)))
        except InputError:  # No column has a curve, as where only its gaps tell.
            return None

    def noise(
        self, asked: Asked, keep: list[Hashable], target: PlainColumn
    ) -> NoiseEstimate | None:
        question = _narrowed(asked, keep).question
        rows = self.rows(question.rows.n, PAIR_ROWS, "error to expect")
        columns = [one.on_rows(rows) for one in _plain(question.candidates)]
        about = question.rows.take(np.flatnonzero(rows))
        is_timed = about.timeline is not None and about.timeline.is_declared
        try:
            return estimate_noise(
                PlainTable([part for one in columns for part in _without_gaps(one)]),
                PlainTable([target.on_rows(rows)]),
                serial=question.serial,
                time=about.timeline.ticks if about.timeline and is_timed else None,
                clusters=about.subjects,
                guard=question.is_guarded,
                duplicates="keep",
                nan_policy="omit",
            )
        except InputError as error:
            self.note(Remark(Message("There is no estimate of the error: ", error.message, ".")))
            return None

    def of_pairs(self, asked: Asked, leaks: list[Hashable]) -> dict[str, Any]:
        columns = _plain(asked.question.candidates)
        fields: dict[str, Any] = {"gaps": repeats.shared_gaps(columns)}
        columns = [repeats.gaps_as_ticks(one) for one in columns]
        fields["groups"] = groups = repeats.groups_of(
            columns, shares := repeats.explained(columns, columns)
        )
        copies = {name for group in groups for name in group.copies}
        kept = [at for at, one in enumerate(columns) if one.name not in {*copies, *leaks}]
        columns, shares = [columns[at] for at in kept], shares[np.ix_(kept, kept)]
        if len(columns) < 2:
            return fields
        homes = {name: group.keep for group in groups for name in group.columns}
        fields["relations"], strengths = self.relations(asked, columns, shares, homes)
        fits = [
            at
            for at in np.argsort(-strengths, kind="stable").tolist()
            if columns[at].gaps <= MOSTLY
        ]
        fits = [
            at for at in fits if homes.get(columns[at].name, columns[at].name) == columns[at].name
        ]
        if len(fits) > NETWORK_COLUMNS:
            self.note(
                Remark(
                    f"The network has the {NETWORK_COLUMNS} columns whose relations are strongest."
                )
            )
        nodes = [columns[at] for at in sorted(fits[:NETWORK_COLUMNS])]
        if asked.question.targets is not None and (target := _target_of(asked)).name not in {
            one.name for one in nodes
        }:
            nodes.append(target)
        rows = self.rows(asked.question.rows.n, NETWORK_ROWS, "network")
        nodes = [one for one in nodes if one.on_rows(rows).distinct > 1]
        if len(nodes) > 1:
            asked = _among(asked, nodes)
            fields["network"] = network_of(
                replace(asked, question=asked.question.where(rows)), 0.1, 0
            )
        return fields

    def relations(
        self,
        asked: Asked,
        columns: list[PlainColumn],
        shares: FloatArray,
        homes: dict[Hashable, Hashable],
    ) -> tuple[list[Relation], FloatArray]:
        """Return the strongest relations, and each column's greatest strength.

        A few columns would fill the list with one story, so each group is shown only so often.
        """
        among = _among(asked, columns)
        pairs = self.noted(matrix_of(among, None, None))
        is_found = pairs.findings()
        strengths = np.fmax(np.maximum(shares, shares.T), np.square(pairs.values.clip(0)))
        strengths = np.where(False if is_found is None else is_found, strengths, 0.0)
        ranked = np.triu(ranking_key(strengths, pairs.n, among.question.rows.n), 1)
        found, shown = list[Relation](), list[set[Hashable]]()
        for at in np.argsort(-ranked, axis=None, kind="stable")[
            : np.sum(ranked >= _LEAST_STRENGTH)
        ]:
            i, j = divmod(int(at), len(ranked))
            ends = {homes.get(columns[k].name, columns[k].name) for k in (i, j)}
            if (
                len(ends) < 2
                or ends in shown
                or any(sum(end in one for one in shown) >= _TIMES_SHOWN for end in ends)
            ):
                continue
            x, y = _oriented(columns[i], columns[j], shares[i, j] - shares[j, i])
            effects = self.effects(_among(asked, [x], y), [x.name])
            if effects is not None and effects[x.name].clear:
                found.append(Relation(effects[x.name], float(strengths[i, j])))
                shown.append(ends)
            if len(found) == _RELATIONS:
                break
        return sorted(found, key=lambda one: -one.strength), strengths.max(axis=1)


def _oriented(a: PlainColumn, b: PlainColumn, lead: float) -> tuple[PlainColumn, PlainColumn]:
    """A reader expects times, then labels, on the first axis, or else the better predictor."""
    ranks = [
        (
            not one.is_time,
            one.type != "category",
            -one.distinct if one.type == "category" else one.distinct > 2,
        )
        for one in (a, b)
    ]
    return (a, b) if (ranks[0], -lead) <= (ranks[1], 0) else (b, a)


def _plain(source: Source) -> list[PlainColumn]:
    return list(plain_columns(unguarded(source), {}))


def _target_of(asked: Asked) -> PlainColumn:
    targets = asked.question.targets
    assert targets is not None
    return replace(_plain(targets)[0], name=column_names(targets, "target")[0])


def _without_gaps(column: PlainColumn) -> list[PlainColumn]:
    """Fill a column's gaps and mark them, as a fit by neighbours would lose their rows."""
    if not column.gaps or not column.distinct:
        return [column]
    filled = replace(
        column,
        values=np.nan_to_num(column.values, nan=np.sort(column.known)[len(column.known) // 2]),
    )
    return [filled, replace(repeats.gaps_as_flag(column), name=f"{column.name} is empty")]


def _narrowed(asked: Asked, names: Iterable[Hashable]) -> Asked:
    source, wanted = asked.question.candidates, set(names)
    some = Subset(source, np.flatnonzero([name in wanted for name in source.names]))
    return replace(asked, question=replace(asked.question, candidates=some))


def _among(asked: Asked, columns: list[PlainColumn], target: PlainColumn | None = None) -> Asked:
    """Ask about these columns, on the same rows."""
    view = guarded if asked.question.is_guarded else lambda source: source
    sides = view(PlainTable(columns)), None if target is None else view(PlainTable([target]))
    return replace(asked, question=replace(asked.question, candidates=sides[0], targets=sides[1]))
