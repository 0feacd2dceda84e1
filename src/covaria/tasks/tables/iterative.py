"""Forward selection over a table of any size, and as the ranking of an iterative screen.

The steps run on a pool of columns that fits in memory. In a wider table, a screen against what is
left of the target refills the pool, as in Fan and Lv's (2008) iterative sure screening.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.sources import Source, Subset
from covaria.data.variables import Kind, Variables
from covaria.decisions import Decision, Remark
from covaria.executors.threads import begin_work
from covaria.inference.adjustment import Adjustment
from covaria.inference.resampling import Rng, seed_of
from covaria.inference.survival import martingale_features
from covaria.measures.catalogue import CATALOGUE
from covaria.measures.shared.regression import standardised
from covaria.search.blocks import level_codes
from covaria.search.forward import Forward, columns_of
from covaria.structure import Structure
from covaria.tasks.preparing import structure_for_fit
from covaria.tasks.question import Question
from covaria.tasks.scoring import Scorer
from covaria.tasks.tables.against_target import score_columns

MOST_CHOSEN = 128
"""Later columns are ranked by what they would add to these. It bounds the time and the memory."""
POOL_CELLS = 1 << 23
_LEAST_POOL, _MOST_POOL, _LEAST_ROWS = 256, 8192, 1 << 15
_MOST_REFILLS, _DIRECTIONS, _MOST_CLASSES = 4, 3, 64


def target_rows(target: Variables) -> FloatArray:
    """(outputs, rows), standardised, so that a small class counts as much as a large one."""
    if target.kind is not Kind.CATEGORY:
        return np.ascontiguousarray(standardised(target.coordinates()).T)
    codes = level_codes(target.values[0])
    classes = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CLASSES]
    indicators = codes[:, None] == classes[: 1 if len(classes) == 2 else None]
    return np.ascontiguousarray(standardised(indicators * 1.0).T)


def choose(
    source: Source, y: FloatArray, structure: Structure, most: int, least: int = 0, **options: Any
) -> tuple[Forward, IntArray]:
    """The finished selection, and where its pool stands in the source. See `Forward`."""
    width = len(source.names)
    size = int(np.clip(POOL_CELLS // source.n_rows, _LEAST_POOL, _MOST_POOL))
    begin_work()
    if width <= size:
        pool = np.arange(width)
        return Forward(source.read(pool), y, structure, **options).run(most, least), pool
    left, pool, chosen = y, np.empty(0, np.int64), np.empty(0, np.int64)
    for _ in range(_MOST_REFILLS):
        strengths = _strengths(source, left)
        strengths[chosen] = np.inf
        earlier, pool = pool, np.sort(np.argsort(-strengths, kind="stable")[:size])
        forward = Forward(source.read(pool), y, structure, width=width, **options).run(most)
        chosen = pool[columns_of(forward.worthwhile)]
        if np.isin(chosen, earlier).all():
            break
        left = forward.left
    return forward.run(most, least), pool


def _strengths(source: Source, left: FloatArray) -> FloatArray:
    """By distance correlation with a number, which is quick on sparse and stored tables."""
    axes = np.linalg.eigh(left @ left.T)[1][:, ::-1][:, :_DIRECTIONS]
    scorer = Scorer(CATALOGUE["dcor_bc"], 4, None)
    targets = (Variables(Kind.NUMBER, one[None]) for one in axes.T @ left)
    scores = [score_columns(scorer, source, one)[0].scores.values for one in targets]
    return np.asarray(np.nan_to_num(scores, nan=-np.inf).max(axis=0))


@dataclass(frozen=True)
class Steps:
    """The arrays follow the columns of the table, with NaN for a copy or a skipped column."""

    ranking: IntArray
    gains: FloatArray
    shares: FloatArray
    n_worthwhile: int
    decisions: list[Decision]


def iterate(question: Question, marginal: IntArray, steps: range, rng: Rng) -> Steps:
    """Choose `steps.start` columns, and while it pays, up to `steps.stop`.

    `marginal` ranks the usable ones, each alone.
    """
    usable, width, notes = np.sort(marginal), len(question.candidates.names), []
    if not len(usable):
        return Steps(marginal, np.full(width, np.nan), np.full(width, np.nan), 0, [])
    structure = structure_for_fit(question)
    most_rows = max(_LEAST_ROWS, POOL_CELLS // len(usable))
    if question.rows.n > most_rows:
        generator = np.random.default_rng(seed_of(rng))
        rows = np.sort(generator.choice(question.rows.n, most_rows, replace=False))
        question, structure = question.on_rows(rows), structure.take(rows)
        notes.append(f"The order of choice comes from a sample of {most_rows:,} rows.")
    y, adjustment = _target(question)
    least, most = min(steps.start, MOST_CHOSEN), min(steps.stop, MOST_CHOSEN)
    source = Subset(question.candidates, usable)
    # Whatever shortens the follow-up would seem to weaken each effect on a censored time.
    modifiers = question.rows.events is None
    forward, pool = choose(
        source, y, structure, most, least, adjustment=adjustment, modifiers=modifiers
    )
    if len(pool) < len(usable):
        notes.append(f"Pairs that act only together were sought among {len(pool):,} columns.")

    pool, (evidence, _, _, would_add) = usable[pool], forward.weigh()
    chosen, gains, shares = columns_of(forward.terms), *np.full((2, width), np.nan)
    gains[usable] = shares[usable] = 0.0
    shares[pool] = np.where(forward.is_copy, np.nan, would_add)
    gains[pool] = shares[pool] * np.vdot(forward.left, forward.left) / forward.total
    gains[pool[chosen]] = shares[pool[chosen]] = 0.0
    for term in forward.terms:  # a pair's gain goes to the column that completes it
        last = pool[max(term.columns, key=chosen.index)]
        gains[last] += term.gain
        shares[last] += (1 - shares[last]) * term.share
    rest = np.argsort(-evidence.round(7), kind="stable")
    rest = rest[~np.isin(rest, chosen) & ~forward.is_copy[rest]]
    order = pool[chosen], pool[rest], marginal[~np.isin(marginal, pool)], pool[forward.is_copy]
    decisions = [*structure.decisions(), *map(Remark, notes)]
    count = len(columns_of(forward.worthwhile))
    return Steps(np.concatenate(order), gains, shares, count, decisions)


def _target(question: Question) -> tuple[FloatArray, Adjustment | None]:
    """What the covariates leave of the target; of a censored time, its martingale residuals."""
    rows = question.rows
    if not rows.held_fixed and rows.events is None:
        return target_rows(question.y), None
    adjustment = rows.adjustment
    if rows.events is None:
        y = target_rows(question.y)
    else:
        y = martingale_features(question.y.values[0], rows.events, adjustment).values[0, :1]
    return adjustment.refined(y)[0], adjustment
