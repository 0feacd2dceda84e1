"""Each column's selection from all the others, as in Meinshausen and Buhlmann (2006)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.data.sources import OneVariable, Subset
from covaria.data.stored import Columns
from covaria.data.variables import Kind, Variables
from covaria.decisions import Decision
from covaria.executors.jobs import Job, map_job
from covaria.inference.features import NORMAL_SCORE, RankScores
from covaria.search.effects import weigh_effects
from covaria.search.forward import Forward
from covaria.search.pool import Pool
from covaria.search.ridge import columns_of
from covaria.search.series import select
from covaria.structure import Structure
from covaria.tasks.asking import Asked
from covaria.tasks.options import TestOptions
from covaria.tasks.preparing import structure_for_fit
from covaria.tasks.question import Question
from covaria.tasks.tables.iterative import target_rows
from covaria.tasks.tables.matrix import matrix_of

WHOLE_UP_TO, SHORTLIST = 200, 32
"""In a wider table, each column chooses among those that it depends on most."""
_MOST_CLASSES, _ROWS_PER_COLUMN = 8, 2


@dataclass(frozen=True)
class Neighbourhood:
    """The arrays follow `places`, the columns that this one could choose."""

    places: IntArray
    inclusion: FloatArray
    shares: FloatArray
    """The share that each explains of what the other chosen columns leave."""
    chosen: list[int]
    in_products: list[int]
    """The chosen columns that count only together with another."""
    decisions: list[Decision]


def neighbourhoods(asked: Asked, min_rows: int, most: int) -> list[Neighbourhood]:
    width = len(asked.question.candidates.names)
    lists = None if width <= WHOLE_UP_TO else _shortlists(asked, min_rows)
    job = _Selecting(asked.question, lists, min_rows, most)
    return list(map_job(job, range(width), "Choosing neighbours"))


def _shortlists(asked: Asked, min_rows: int) -> IntArray:
    pairs = matrix_of(replace(asked, options=TestOptions(pvalues=False)), min_rows, None)
    scores = np.nan_to_num(pairs.values * np.sqrt(pairs.n, dtype=np.float32), False, -np.inf)
    np.fill_diagonal(scores, np.inf)
    return np.sort([np.argpartition(-row, SHORTLIST)[: SHORTLIST + 1].copy() for row in scores])


@dataclass(frozen=True)
class _Selecting(Job[int, Neighbourhood]):
    question: Question
    shortlists: IntArray | None
    min_rows: int
    most: int

    def places(self, column: int) -> IntArray:
        width = len(self.question.candidates.names)
        return np.arange(width) if self.shortlists is None else self.shortlists[column]

    def reads(self, column: int) -> list[Columns]:
        return [(self.question.candidates, self.places(column))]

    @lazy
    def _whole(self) -> Pool:
        """One pool serves all complete columns whose rows are independent."""
        return self._pool(self.question, self.places(0), Structure(self.question.rows.n))

    def _pool(self, question: Question, places: IntArray, structure: Structure) -> Pool:
        adjustment = question.rows.adjustment if question.rows.held_fixed else None
        width = len(self.question.candidates.names) - 1
        return Pool(question.candidates.read(places), structure, adjustment, width)

    def __call__(self, column: int) -> Neighbourhood:
        source, places = self.question.candidates, self.places(column)
        y = OneVariable(source.variable(np.array([column])), "y")
        question = replace(self.question, targets=y).with_target()
        if question.rows.n < source.n_rows:
            some = replace(question, candidates=Subset(question.candidates, places), skipped={})
            places = some.usable(self.min_rows).candidates.positions  # type: ignore[attr-defined]
            places = self.places(column)[places]
        others = places[places != column]
        if not len(others):
            return Neighbourhood(others, np.zeros(0), np.zeros(0), [], [], [])
        structure = structure_for_fit(
            replace(question, candidates=Subset(question.candidates, others))
        )
        is_whole = self.shortlists is None and question.rows.n == source.n_rows
        is_shared = is_whole and structure.are_independent
        pool = self._whole if is_shared else self._pool(question, places, structure)
        target, barred = _as_target(question.y), np.flatnonzero(places == column).tolist()
        if pool.adjustment is not None:
            target = pool.adjustment.refined(target)[0]
        if not target.any():
            return Neighbourhood(others[:0], np.zeros(0), np.zeros(0), [], [], [])
        _, judge = select(partial(_Greedy, y=target, barred=barred), pool, self.most)
        chosen = columns_of(judge.terms)
        alone = columns_of([term for term in judge.terms if term.factors is None])
        return Neighbourhood(
            places,
            weigh_effects(judge)[0],
            _shares(judge),
            places[chosen].tolist(),
            places[[at for at in chosen if at not in alone]].tolist(),
            structure.decisions(),
        )


class _Greedy(Forward):
    """It stops at the first step that does not pay, and revises none, as each link has two ends
    and a test. Products are sought only where the rows outnumber the columns enough to tell."""

    def run(self, most: int) -> Forward:
        seeks_pairs = self.pool.structure.n >= _ROWS_PER_COLUMN * self.pool.width
        while (room := most - len(columns_of(self.terms))) > 0 and len(self.terms) < 2 * most:
            step = [term for term in self.best_columns(self.fit)[:1] if term.evidence > 0]
            if not step and seeks_pairs:
                step = [term for term in self._best_pair(room) if term.evidence > self.price]
            if not step:
                break
            self.add(step)
        return self


def _as_target(column: Variables) -> FloatArray:
    """A number enters by its normal scores, so that its links do not depend on its scale."""
    if column.kind is Kind.NUMBER:
        column = Variables(Kind.NUMBER, RankScores(column.values).of((NORMAL_SCORE,))[0])
    return target_rows(column)[:_MOST_CLASSES]


def _shares(forward: Forward) -> FloatArray:
    """A column that was not chosen gets what it would explain in its likeliest place."""
    odds, _, _, shares = forward.weigh(forward.fit)
    own = np.zeros(len(shares))
    for term in forward.terms:
        there = forward.weigh(without := forward.fit.without(term))
        chances, columns = there[0] - np.logaddexp.reduce(there[0], initial=0.0), list(term.columns)
        odds, shares = np.maximum(odds, chances), np.where(chances > odds, there[3], shares)
        own[columns] = own[columns].clip(1 - forward.noise(forward.fit) / forward.noise(without))
    return np.where(own > 0, own, shares).clip(0, 1)
