"""How sure a selection is of each column, and how the columns stand to each other.

Each chosen column is one effect, and so is the next one that could be added. As in Wang, Sarkar,
Carbonetto and Stephens' (2020) sum of single effects, an effect has a probability of lying in each
column, or in none, so near copies share it. The other effects are fitted again for each rival.
"""

from dataclasses import replace

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.executors.threads import parallel_map
from covaria.search.forward import Forward, Rivals
from covaria.search.ridge import Term, columns_of

_WINDOW = 50.0
"""A column stands in for another if its odds in that place are within this factor."""
_AS_GOOD = 0.99
"""It also does if it explains this share of as much, which a long table can tell from all."""
_STRONG = 0.01
"""A column that explains this share of the variance by itself is missed if it is left out."""
LEAST_INCLUSION = 0.25
"""Otherwise nine sure columns would leave room, at a rate of 0.1, for any useless one."""
_CHANGE = 4.0
"""Beside a column that it repeats, or beside its partner, a gain changes by this factor."""


def weigh_effects(forward: Forward) -> tuple[FloatArray, dict[int, list[int]]]:
    """Return each column's probability of being needed, and the stand-ins of the chosen ones."""
    fit, chosen, none = forward.fit, columns_of(forward.terms), forward.even_odds
    forward.best_columns(fit, next_one := forward.weigh(fit))
    needless, stand_ins = 1 - _shares(next_one[0][None], none), {}
    rivals = dict(zip(fit.terms, parallel_map(forward.rivals, fit.terms), strict=True))
    against = forward.against(fit)
    background = forward.pool.background([*chosen, *forward.barred] if chosen else [])
    diffuse = forward.weigh_background(fit, background)
    for place in chosen:
        own = [term for term in fit.terms if place in term.columns]
        odds = np.array([_in_place_of(place, term, rivals[term]) for term in own])
        follows = (odds > next_one[0] + 1).any(axis=0)  # otherwise it is an effect of its own
        if len(own) > 1:  # a rival that took all these terms would be a chosen column too
            odds += against - against[place]
        # A column may only mimic the sum of many slight effects, which then take its place.
        odds[0] -= max(forward.weigh_background(rivals[own[0]].fit, background) - diffuse, 0.0)
        shares = _shares(odds, none)
        needless *= 1 - shares
        is_close = shares > shares[place] / _WINDOW
        if [term.columns for term in own] == [(place,)]:
            explained = rivals[own[0]].weighed[3]
            is_close |= explained > _AS_GOOD * explained[place]
        others = np.setdiff1d(np.flatnonzero(is_close & follows), chosen)
        others = others[np.argsort(-odds.sum(axis=0)[others].round(7), kind="stable")]
        stand_ins[place] = [*forward.pool.copies(place).tolist(), *others.tolist()]
    return 1 - needless, stand_ins


def _in_place_of(place: int, term: Term, rivals: Rivals) -> FloatArray:
    """Give the log odds of a term for each column that could stand where this one does in it."""
    odds = rivals.weighed[0].copy()
    for product in (one for one in rivals.terms if one.factors is not None):
        (at,) = {place} if place in product.columns else set(product.columns) - set(term.columns)
        odds[at] = np.logaddexp(odds[at], product.evidence)
    return odds


def _shares(log_odds: FloatArray, none: float) -> FloatArray:
    """Find the probability that an effect lies in each column, from (terms, columns) log odds.

    Its terms move together, and each may be absent, for which the log odds are `none`.
    """
    logs = np.r_[np.logaddexp(log_odds, none).sum(axis=0), none * len(log_odds)]
    weights = np.exp(logs - logs.max())
    some = np.maximum(weights[:-1] - weights[-1], 0.0)
    return np.asarray(some / (some.sum() + weights[-1]))


def needed(inclusion: FloatArray, rate: float) -> IntArray:
    """Take columns while their mean chance of being needless is within the rate (Newton, 2004)."""
    order = np.argsort(-np.nan_to_num(inclusion).round(12), kind="stable")
    false_shares = np.cumsum(1 - inclusion[order]) / np.arange(1, len(order) + 1)
    return order[(false_shares <= rate) & (inclusion[order] >= LEAST_INCLUSION)]


def relations(forward: Forward, terms: list[Term]) -> tuple[dict[int, int | None], dict[int, int]]:
    """Return the column that each strong one outside these terms repeats, and any partners.

    A column that repeats only several together has None. A column has a partner if it counts only
    beside that one.
    """

    def gains(some: list[Term]) -> FloatArray:
        fit = forward.fit.refitted(some, replace(forward.empty, noise=forward.fit.noise))
        return forward.weigh(fit)[3] * forward.noise(fit) / forward.empty.noise

    if not terms:
        return {}, {}
    chosen, (odds, _, _, alone) = columns_of(terms), forward.weigh(forward.empty)
    beside = np.array([gains([term]) for term in terms])
    is_missed = (odds > forward.price) & (alone > _STRONG) & (gains(terms) < alone / _CHANGE)
    repeats: dict[int, int | None] = {}
    missed = np.setdiff1d(np.flatnonzero(is_missed), chosen)
    for place in missed[np.argsort(-alone[missed].round(9), kind="stable")].tolist():
        best = int(beside[:, place].argmin())
        is_one = beside[best, place] < alone[place] / _CHANGE and terms[best].factors is None
        repeats[place] = terms[best].columns[0] if is_one else None
    singles = [term.columns[0] for term in terms if term.factors is None]
    partners = {
        place: terms[best].columns[0]
        for place in singles
        if odds[place] < forward.price
        and beside[best := int(beside[:, place].argmax()), place] > _CHANGE * alone[place]
        and terms[best].factors is None
    }
    for term in reversed(terms):
        pairs = zip(term.columns, reversed(term.columns), strict=True)
        partners |= {one: other for one, other in pairs if one not in singles}
    return repeats, partners
