"""Forward selection over a table of any size, and as the ranking of an iterative screen.

The steps run on a pool of columns that fits in memory. In a wider table, a screen against what is
left of the target refills the pool, as in Fan and Lv's (2008) iterative sure screening.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.data.sources import Source, Subset
from covaria.data.variables import Kind, Variables
from covaria.decisions import Decision, Remark, Rescaled
from covaria.executors.threads import begin_work
from covaria.inference.adjustment import Adjustment
from covaria.inference.features import NORMAL_SCORE, RankScores
from covaria.inference.resampling import Rng, seed_of
from covaria.inference.survival import martingale_features
from covaria.measures.catalogue import CATALOGUE
from covaria.measures.shared.regression import standardised
from covaria.search.blocks import level_codes
from covaria.search.effects import relations, weigh_effects
from covaria.search.forward import Forward
from covaria.search.pool import Pool
from covaria.search.ridge import columns_of
from covaria.search.series import select
from covaria.structure import Structure
from covaria.tasks.preparing import structure_for_fit
from covaria.tasks.question import Question
from covaria.tasks.scoring import Scorer
from covaria.tasks.tables.against_target import score_columns

LEAST_CHOSEN, MOST_CHOSEN = 16, 128
"""Later columns are ranked by what they would add to these. It bounds the time and the memory."""
POOL_CELLS = 1 << 23
_LEAST_POOL, _MOST_POOL = 256, 8192
ENOUGH_ROWS, _ROWS_PER_KURTOSIS = 1 << 15, 2000
"""So many rows show any gain that matters. A rare class needs more, and its kurtosis says so."""
_MOST_REFILLS, _DIRECTIONS, _MOST_CLASSES = 4, 3, 64
_SKEWED, _TRIAL_STEPS = 1.0, 6
_OWN_SCALE = 0.9
"""Gains mean most on the target's own scale, so another must do better by this factor."""


def target_rows(target: Variables) -> FloatArray:
    """(outputs, rows), standardised, so that a small class counts as much as a large one."""
    if target.kind is not Kind.CATEGORY:
        return np.ascontiguousarray(standardised(target.coordinates()).T)
    codes = level_codes(target.values[0])
    classes = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CLASSES]
    indicators = codes[:, None] == classes[: 1 if len(classes) == 2 else None]
    return np.ascontiguousarray(standardised(indicators * 1.0).T)


def scales_of(target: Variables) -> dict[str, FloatArray]:
    """The scales on which the target may be judged, by name. Its own is the last, and has none."""
    scales, values = {"": target_rows(target)}, target.values[0]
    if target.kind is not Kind.NUMBER or not _is_skewed(values) or len(np.unique(values)) < 3:
        return scales
    if values.min() > 0:
        scales = {"logarithm": standardised(np.log(values)[:, None]).T} | scales
        if not _is_skewed(np.log(values)):
            return scales
    scores = RankScores(target.values).of((NORMAL_SCORE,))[0]
    return {"normal scores": standardised(scores.T).T} | scales


def _is_skewed(values: FloatArray) -> bool:
    return bool(abs(np.mean(standardised(values[:, None]) ** 3)) > _SKEWED)


@dataclass(frozen=True)
class Chosen:
    forward: Forward
    judge: Forward
    """The selection that weighed the evidence. It differs from `forward` only in a series."""
    places: IntArray
    """Where the pool's columns stand in the source."""
    scale: str

    def decisions(self) -> list[Decision]:
        return [Rescaled(self.scale)] if self.scale else []

    def leading(self, count: int) -> IntArray:
        """List the worthwhile columns, and up to `count`, those that would add most to them."""
        forward = self.forward
        rest = np.argsort(-forward.weigh(forward.fit)[0].round(7), kind="stable").tolist()
        order = list(dict.fromkeys([*columns_of(forward.terms), *rest]))
        return np.array(order[: max(count, len(columns_of(forward.worthwhile)))])


def choose(
    source: Source,
    scales: dict[str, FloatArray],
    structure: Structure,
    most: int,
    adjustment: Adjustment | None = None,
    **options: Any,
) -> Chosen:
    """Select on the scale of which the first steps explain most. `options` go to `Forward`."""
    width = len(source.names)
    size = int(np.clip(POOL_CELLS // source.n_rows, _LEAST_POOL, _MOST_POOL))
    left, places, chosen = next(iter(scales.values())), np.arange(width), np.empty(0, np.int64)
    earlier = places if width <= size else chosen

    def by_name(place: int) -> str:
        """Ties go to the first name, so that the order of a frame's columns cannot matter."""
        return name if isinstance(name := source.names[place], str) else ""

    def unexplained(name: str) -> float:
        """Judge the fit by the order of the rows, which means the same on every scale."""
        trial = Forward(pool, scales[name], **options)
        while len(trial.terms) < _TRIAL_STEPS and (step := trial.best_columns(trial.fit)):
            trial.add(step[:1])
        trial.refit(trial.likely)
        both = np.vstack([trial.y, trial.y - trial.fit.left]).round(9)
        target, fit = RankScores(both).of((NORMAL_SCORE,))[:, 0]
        return round(float(1 - np.mean(target * fit)) * (1 if name else _OWN_SCALE), 9)

    begin_work()
    for _ in range(_MOST_REFILLS):
        if width > size:
            strengths = _strengths(source, left)
            strengths[chosen] = np.inf
            places = np.sort(np.argsort(-strengths, kind="stable")[:size])
        places = np.array(sorted(places.tolist(), key=by_name))
        pool = Pool(source.read(places), structure, adjustment, width)
        scale = min(scales, key=unexplained) if len(scales) > 1 else ""
        forward, judge = select(partial(Forward, y=scales[scale], **options), pool, most)
        chosen = places[columns_of(forward.worthwhile)]
        if np.isin(chosen, earlier).all():
            break
        left, earlier = forward.fit.left, places
    return Chosen(forward, judge, places, scale)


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
    inclusion: FloatArray
    stand_ins: dict[int, list[int]] = field(default_factory=dict)
    repeats: dict[int, int | None] = field(default_factory=dict)
    partners: dict[int, int] = field(default_factory=dict)

    def fields(self, names: list[Hashable]) -> dict[str, Any]:
        """Return the fields of a result that only an iterative screen has."""
        return {
            "gains": self.gains,
            "n_worthwhile": self.n_worthwhile,
            "inclusion": self.inclusion,
            "stand_ins": {
                names[at]: [names[other] for other in others]
                for at, others in self.stand_ins.items()
            },
            "repeats": {
                names[at]: None if other is None else names[other]
                for at, other in self.repeats.items()
            },
            "partners": {names[at]: names[other] for at, other in self.partners.items()},
        }


def iterate(question: Question, marginal: IntArray, steps: range, rng: Rng) -> Steps:
    """Choose `steps.start` columns, and while it pays, up to `steps.stop`.

    `marginal` ranks the usable ones, each alone.
    """
    usable, width, notes = np.sort(marginal), len(question.candidates.names), []
    if not len(usable):
        return Steps(
            marginal, np.full(width, np.nan), np.full(width, np.nan), 0, [], np.full(width, np.nan)
        )
    structure = structure_for_fit(question)
    scales, adjustment = _target(question)
    most_rows = _rows_needed(next(iter(scales.values())), len(usable))
    if question.rows.n > most_rows:
        generator = np.random.default_rng(seed_of(rng))
        rows = np.sort(generator.choice(question.rows.n, most_rows, replace=False))
        question, structure = question.on_rows(rows), structure.take(rows)
        notes.append(f"The order of choice comes from a sample of {most_rows:,} rows.")
        scales, adjustment = _target(question)
    least, most = min(steps.start, MOST_CHOSEN), min(steps.stop, MOST_CHOSEN)
    source = Subset(question.candidates, usable)
    # Whatever shortens the follow-up would seem to weaken each effect on a censored time.
    modifiers = question.rows.events is None
    found = choose(source, scales, structure, most, adjustment, modifiers=modifiers)
    forward, pool = found.forward, usable[found.places]
    if len(pool) < len(usable):
        notes.append(f"Pairs that act only together were sought among {len(pool):,} columns.")

    inclusion, gains, shares = np.full((3, width), np.nan)
    inclusion[usable] = gains[usable] = shares[usable] = 0.0
    inclusion[pool], stand_ins = weigh_effects(found.judge)
    repeats, partners = relations(forward, worthwhile := forward.mattering)

    fit = forward.extend(least).fit
    evidence, _, _, shares[pool] = forward.weigh(fit)
    gains[pool] = shares[pool] * np.vdot(fit.left, fit.left) / forward.total
    ranks = np.argsort(marginal)[found.places]
    in_turn = (sorted(term.columns, key=ranks.__getitem__) for term in fit.terms)
    chosen = list(dict.fromkeys(place for columns in in_turn for place in columns))
    copies = np.setdiff1d(forward.closed(fit), chosen)
    gains[pool[chosen]] = shares[pool[chosen]] = 0.0
    gains[pool[copies]] = shares[pool[copies]] = np.nan
    for term, gain, share in zip(fit.terms, *forward.gains(), strict=True):
        last = pool[max(term.columns, key=chosen.index)]  # it completes a pair, so it gets the gain
        gains[last] += gain
        shares[last] += (1 - shares[last]) * share
    rest = np.argsort(-evidence.round(7), kind="stable")
    rest = rest[~np.isin(rest, [*chosen, *copies])]
    order = pool[chosen], pool[rest], marginal[~np.isin(marginal, pool)], pool[copies]
    at, count = pool.tolist(), len(columns_of(worthwhile))
    return Steps(
        np.concatenate(order),
        gains,
        shares,
        count,
        [*structure.decisions(), *found.decisions(), *map(Remark, notes)],
        inclusion,
        {at[one]: [at[other] for other in stand_ins[one]] for one in chosen[:count]},
        {at[one]: None if other is None else at[other] for one, other in repeats.items()},
        {at[one]: at[other] for one, other in partners.items()},
    )


def _rows_needed(y: FloatArray, width: int) -> int:
    squares = np.square(y)
    kurtosis = (np.square(squares).mean(axis=1) / (squares.mean(axis=1) ** 2 + 1e-300)).max()
    return max(ENOUGH_ROWS, min(POOL_CELLS // width, round(_ROWS_PER_KURTOSIS * kurtosis)))


def _target(question: Question) -> tuple[dict[str, FloatArray], Adjustment | None]:
    """What the covariates leave of the target; of a censored time, its martingale residuals."""
    rows = question.rows
    if not rows.held_fixed and rows.events is None:
        return scales_of(question.y), None
    adjustment = rows.adjustment
    if rows.events is None:
        scales = scales_of(question.y)
    else:
        scales = {
            "": martingale_features(question.y.values[0], rows.events, adjustment).values[0, :1]
        }
    return {name: adjustment.refined(y)[0] for name, y in scales.items()}, adjustment
