"""The markers of each class: every column, screened against that class and the rest."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import InputError, IntArray
from covaria.checks import check_count
from covaria.display import Table, name_column
from covaria.tasks.opening import open_table
from covaria.tasks.tables.results import TableResult
from covaria.tasks.tables.screening import Screening, screen
from covaria.text import counted

MOST_CLASSES = 500


@dataclass(frozen=True, eq=False, repr=False)
class Markers(TableResult):
    screenings: dict[Hashable, Screening]
    """For each class, against the rest. A direction of +1 means higher in the class."""

    def top(self, k: int = 10) -> dict[Hashable, list[Hashable]]:
        """For each class, the names of the k best columns among those that are higher in it."""
        check_count("k", k, 0)
        return {
            label: [one.names[at] for at in one.ranking[_directions(one) > 0][:k].tolist()]
            for label, one in self.screenings.items()
        }

    def headline(self) -> str:
        return f"Markers of {len(self.screenings):,} classes, by {self.estimator}"

    def table(self) -> Table:
        """Each class's first, then each one's second, and so on. In a class, the columns that are
        higher there come first."""
        parts = []
        for label, one in self.screenings.items():
            order = np.argsort(_directions(one) <= 0, kind="stable")
            about = {"class": name_column([label] * len(order)), "rank": np.arange(len(order)) + 1}
            parts.append(about | {name: cells[order] for name, cells in one.table().items()})
        names = dict.fromkeys(name for part in parts for name in part)
        whole = {  # a class may lack p-values, where they would have been slow
            name: np.concatenate([one.get(name, np.full(len(one["n"]), np.nan)) for one in parts])
            for name in names
        }
        order = np.argsort(whole["rank"], kind="stable")
        return {name: cells[order] for name, cells in whole.items()}


def _directions(screening: Screening) -> IntArray:
    assert screening.directions is not None
    return screening.directions[screening.ranking].astype(np.int64)


def markers(
    X: Any,
    y: Any,
    *,
    categorical: Iterable[Hashable] | None = None,
    layer: str | None = None,
    **options: Any,
) -> Markers:
    """Find the columns that set each class apart from the rest, and which way.

    Parameters
    ----------
    X : table
        As in `screen`; often AnnData.
    y : name or data
        The class of each row. Numbers are taken as labels.
    categorical, layer, **options
        As in `screen`, such as `given=` and `clusters=`. Q-values are found within each class.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(300, 20))
    >>> kinds = np.array(["a", "b", "c"]).repeat(100)
    >>> x[kinds == "a", 4] += 2; x[kinds == "b", 9] += 2; x[kinds == "c", 0] += 2
    >>> markers(x, kinds).top(1)
    {'a': [4], 'b': [9], 'c': [0]}
    """
    question = open_table(X, y, categorical=categorical, layer=layer)
    assert question.targets is not None
    if len(question.targets.names) != 1:
        raise InputError("the classes must be one column")
    codes, cells = question.y.values[0], question.targets.cells(0)
    known = np.flatnonzero(~np.isnan(codes))
    levels, firsts = np.unique(codes[known], return_index=True)
    if not 1 < len(levels) <= MOST_CLASSES:
        found = counted(len(levels), "value")
        raise InputError(f"the target has {found}; markers take 2 to {MOST_CLASSES} classes")
    labels = (levels if cells is None else cells[known[firsts]]).tolist()
    screenings = {
        label: screen(
            question.candidates, np.where(np.isnan(codes), np.nan, codes == level), **options
        )
        for label, level in zip(labels, levels, strict=True)
    }
    first, *_ = each = list(screenings.values())
    return Markers(
        screenings=screenings,
        skipped={name: why for one in each for name, why in one.skipped.items()},
        measure=first.measure,
        estimator=first.estimator,
        method=first.method,
        notes=list(dict.fromkeys(note for one in each for note in one.notes)),
        given=first.given,
        strata=first.strata,
        pulled_in=first.pulled_in,
        layer=layer,
    )
