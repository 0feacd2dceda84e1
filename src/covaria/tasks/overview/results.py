"""An overview as data, and in words."""

import html
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from covaria.decisions import Doubts, TakenAsSeries, TakenAsSubjects
from covaria.display import Table, name_column
from covaria.files.writing import replacing
from covaria.tasks.effects.results import Effect, Effects, value_text
from covaria.tasks.links.network import Network
from covaria.tasks.modelling.noise import NoiseEstimate
from covaria.tasks.overview.profiles import MOSTLY, Profile, share_text
from covaria.tasks.overview.repeats import Group, Leak, SharedGaps
from covaria.tasks.results import Result
from covaria.tasks.tables.screening import Screening
from covaria.text import counted, excerpt, some

_SAID, _COMPUTED = 3, 0.99


Lister = Callable[..., str]
"""It lists some names, and may be told how many to show."""


def quoted(names: Iterable[Hashable], most: int = 4) -> str:
    return some([excerpt(str(name)) for name in names], most)


@dataclass(frozen=True)
class Relation:
    effects: Effects
    strength: float
    """The share of variance that is explained, or the squared score if that is larger."""

    @property
    def effect(self) -> Effect:
        """How its `target` changes with its `column`. Which is which says nothing of cause."""
        return next(iter(self.effects))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Overview(Result):
    n_rows: int
    columns: Mapping[Hashable, Profile]
    groups: list[Group] = field(default_factory=list)
    """The sets of columns that repeat each other, each with the one to keep."""
    relations: list[Relation] = field(default_factory=list)
    """The strongest relations between groups or single columns."""
    network: Network | None = None
    gaps: list[SharedGaps] = field(default_factory=list)
    target: Hashable | None = None
    leaks: Mapping[Hashable, Leak] = field(default_factory=dict)
    """The columns that all but give the target away. They take no part in what follows."""
    selection: Screening | None = None
    effects: Effects | None = None
    """The effect of each column to keep, on its own."""
    noise: NoiseEstimate | None = None
    """The error to expect of a good model of the columns to keep."""

    @property
    def keep(self) -> list[Hashable]:
        """The columns that are worth keeping to predict the target, in the order of choice."""
        return self.selection.top(self.selection.n_worthwhile) if self.selection else []

    @property
    def identifiers(self) -> list[Hashable]:
        return [name for name, one in self.columns.items() if one.kind == "identifier"]

    @property
    def constant(self) -> list[Hashable]:
        return [name for name, one in self.columns.items() if one.kind == "constant"]

    @property
    def mostly_empty(self) -> list[Hashable]:
        return [name for name, one in self.columns.items() if one.empty > MOSTLY]

    def headline(self) -> str:
        kinds = [one.kind for one in self.columns.values()]
        plurals = {"category": "categories", "empty": "empty"}
        counts = [
            f"{count:,} {kind if count == 1 else plurals.get(kind, kind + 's')}"
            for kind in sorted(dict.fromkeys(kinds), key=kinds.count, reverse=True)
            if (count := kinds.count(kind))
        ]
        shape = f"{counted(self.n_rows, 'row')} and {counted(len(kinds), 'column')}"
        return f"{shape}: {', '.join(counts)}" if counts else shape

    def table(self) -> Table:
        each, roles = self.columns.values(), self.roles()
        return {
            "column": name_column(self.columns),
            "kind": name_column(one.kind for one in each),
            "empty": np.array([one.empty for one in each]),
            "distinct": np.array([one.distinct for one in each], np.int64),
            "typical": name_column(one.typical for one in each),
            "role": name_column(roles.get(name, "") for name in self.columns),
        }

    def brief(self) -> Table:
        table = self.table()
        table["empty"] = name_column(share_text(one) if one else "" for one in table["empty"])
        return {name: table[name] for name in ("column", "kind", "empty", "typical")}

    def roles(self) -> dict[Hashable, str]:
        """Say what stands out about each column."""
        roles = dict.fromkeys(self.mostly_empty, "mostly empty")
        for group in self.groups:
            roles |= dict.fromkeys(group.columns[1:], f"repeats {group.keep}")
        roles |= dict.fromkeys(self.keep, "keep") | dict.fromkeys(self.leaks, "leak")
        return roles if self.target is None else roles | {self.target: "target"}

    def summary(self) -> list[str]:
        return [
            *self.about_target(),
            *self.about_columns(),
            *map(group_sentence, self.groups[:_SAID]),
            *(one.effect.sentence() for one in self.relations[:_SAID]),
            *map(gaps_sentence, self.gaps[:_SAID]),
            *self.about_rows(),
        ]

    def about_columns(self, named: Lister = quoted) -> list[str]:
        odd = {
            "Only labels the rows": self.identifiers,
            "Never varies": self.constant,
            "Mostly empty": self.mostly_empty,
        }
        return [f"{title}: {named(names)}." for title, names in odd.items() if names]

    def about_leaks(self, named: Lister = quoted) -> list[str]:
        if not self.leaks:
            return []
        verb, them = ("gives", "it is") if len(self.leaks) == 1 else ("give", "they are")
        it = "it" if len(self.leaks) == 1 else "them"
        return [
            f"{named(self.leaks)} all but {verb} {named([self.target])} away, so {them} set "
            f"apart. Use {it} only if {them} known before the target is."
        ]

    def about_target(self, named: Lister = quoted) -> list[str]:
        if self.target is None:
            return []
        target = named([self.target])
        if not self.keep:
            other = "other " * bool(self.leaks)
            return [
                *self.about_leaks(named),
                f"No {other}column tells more of {target} than chance would.",
            ]
        return [
            *self.about_leaks(named),
            f"To predict {target}, keep {named(self.keep, 8)}.",
            *self.about_error(),
        ]

    def about_error(self) -> list[str]:
        if (noise := self.noise) is None:
            return []
        share = float(np.clip(1 - noise.residual_variance.sum() / noise.variance.sum(), 0, 1))
        about, up_to = ("at least", "at most") if noise.is_upper_bound.any() else ("about",) * 2
        said = f"A good model would explain {about} {share_text(share)} of its variation"
        if self.effects is not None and self.effects.scale == "mean":
            error, spread = (
                value_text(float(f"{np.sqrt(max(one[0], 0)):.3g}"))
                for one in (noise.residual_variance, noise.variance)
            )
            said += f", and err by {up_to} {error}, against {spread} for guessing the mean"
        doubt = "That is so much that it may have been computed from these columns."
        return [f"{said}.", *[doubt] * (share >= _COMPUTED)]

    def about_rows(self) -> list[str]:
        """The notes say it if the rows were taken otherwise."""
        is_said = any(map(self.decided, (TakenAsSeries, TakenAsSubjects, Doubts)))  # type: ignore[arg-type]
        return [] if is_said else ["Each row was taken as an independent observation."]

    def details(self) -> dict[str, Any]:
        relations = [
            {
                "column": one.effect.column,
                "with": one.effect.target,
                "shape": one.effect.shape,
                "strength": one.strength,
            }
            for one in self.relations
        ]
        return {
            "rows": self.n_rows,
            "groups": list(map(asdict, self.groups)),
            "relations": relations,
            "links": self.network.node_link_data()["edges"] if self.network else [],
            "gaps": list(map(asdict, self.gaps)),
            "target": self.target,
            "leaks": {str(name): asdict(leak) for name, leak in self.leaks.items()},
            "keep": self.keep,
            "residual_variance": self.noise.residual_variance.tolist() if self.noise else None,
        }

    def report(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the overview as one web page that needs no other file.

        Returns
        -------
        str or None
            Without a path, the page itself.
        """
        # The report stands above the tasks, and is slow to import.
        pages = import_module("covaria.report")
        page = pages.render(self, pages.Subject("An overview of the table"))
        if path is None:
            return page
        with replacing(Path(path).expanduser()) as file:
            file.write(page.encode(errors="replace"))
        return None

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and the notebook's apart."""
        style = "width: 100%; height: 44rem; border: 0; resize: vertical"
        frame = f'title="Overview" sandbox="allow-scripts" style="{style}"'
        return f'<iframe {frame} srcdoc="{html.escape(self.report() or "")}"></iframe>'


def group_sentence(group: Group, named: Lister = quoted) -> str:
    parts = [
        f"{named(names)} {verbs[len(names) > 1]}"
        for names, verbs in [
            (group.copies, ("says the same", "say the same")),
            (group.coarser, ("follows from it", "follow from it")),
        ]
        if names
    ]
    return f"Keep {named([group.keep])}: {', and '.join(parts)}."


def gaps_sentence(gaps: SharedGaps, named: Lister = quoted) -> str:
    verb = "is empty" if len(gaps.columns) == 1 else "are empty together,"
    reason = "" if gaps.follows is None else f"; {named([gaps.follows])} tells which"
    return f"{named(gaps.columns)} {verb} in {share_text(gaps.empty)} of the rows{reason}."
