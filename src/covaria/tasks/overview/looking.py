"""A question that the overview narrows for each of its parts, and what those parts decided."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from covaria.basics import BoolArray, InputError, IntArray, lazy
from covaria.data.outliers import guarded
from covaria.data.plain import PlainColumn, PlainTable, plain_columns
from covaria.data.sources import Source, Subset
from covaria.decisions import Decision, Remark, RowsSampled, TakenAsSeries
from covaria.tasks.asking import Asked
from covaria.tasks.effects.fitting import effects_of
from covaria.tasks.effects.results import Effects
from covaria.tasks.question import Question, column_names
from covaria.tasks.results import Result
from covaria.tasks.tables.classes import unguarded

_FEW_TIMES = 10


class Log:
    """Keeps the first of each kind of decision, since the parts would repeat each other."""

    def __init__(self, n_rows: int, seed: int) -> None:
        self.n_rows, self.seed = n_rows, seed
        self._decisions: dict[object, Decision] = {}
        self._samples: dict[str, int] = {}

    def add(self, *decisions: Decision) -> None:
        for one in decisions:
            self._decisions.setdefault(one if isinstance(one, Remark) else type(one), one)

    def sample(self, n: int, most: int, part: str) -> BoolArray:
        if n <= most:
            return np.ones(n, np.bool_)
        self._samples[part] = most
        return np.random.default_rng(self.seed).permutation(n) < most

    def decisions(self) -> tuple[Decision, ...]:
        sampled = [RowsSampled(self.n_rows, self._samples)] if self._samples else []
        return *self._decisions.values(), *sampled


@dataclass(frozen=True)
class Look:
    asked: Asked
    log: Log

    @property
    def question(self) -> Question:
        return self.asked.question

    @lazy
    def columns(self) -> list[PlainColumn]:
        return list(plain_columns(unguarded(self.question.candidates), {}))

    @lazy
    def target(self) -> PlainColumn | None:
        if (targets := self.question.targets) is None:
            return None
        return replace(
            next(plain_columns(unguarded(targets), {})), name=column_names(targets, "target")[0]
        )

    def time_order(self, result: Result) -> IntArray | None:
        """Order the rows by time, if they have times or this result took them for a series."""
        if timeline := self.question.rows.timeline:
            return np.argsort(timeline.ticks, kind="stable")
        clocks = (one for one in self.columns if one.is_time and one.distinct > _FEW_TIMES)
        is_series = result.decided(TakenAsSeries) or any(
            (np.diff(one.known / 2) >= 0).all() for one in clocks
        )
        return np.arange(self.question.rows.n) if is_series else None

    def sampled(self, most: int, part: str) -> "Look":
        return self._at(self.question.where(self.log.sample(self.question.rows.n, most, part)))

    def only(self, names: Iterable[Hashable]) -> "Look":
        source, wanted = self.question.candidates, set(names)
        some = Subset(source, np.flatnonzero([name in wanted for name in source.names]))
        return self._at(replace(self.question, candidates=some))

    def among(self, columns: list[PlainColumn], target: PlainColumn | None = None) -> "Look":
        """Ask about other columns, on the same rows."""

        def table(some: list[PlainColumn]) -> Source:
            return guarded(PlainTable(some)) if self.question.is_guarded else PlainTable(some)

        targets = None if target is None else table([target])
        question = replace(self.question, candidates=table(columns), targets=targets)
        return self._at(question if target is None else question.with_target())

    def _at(self, question: Question) -> "Look":
        return Look(replace(self.asked, question=question, n_rows=question.rows.n), self.log)

    def effects(self, names: list[Hashable]) -> Effects | None:
        """There are none if no column has a curve, or the target has too many classes."""
        every = list(self.question.candidates.names)
        try:
            return effects_of(self.asked, list(map(every.index, names)))
        except InputError:
            return None
