"""How sure a selection is of each column, and how the columns stand to each other.

Each term of the fit is one effect, and so is the next one that could be added. As in Wang, Sarkar,
Carbonetto and Stephens' (2020) sum of single effects, an effect has a probability of lying in each
column, or in none, so near copies share it. The other effects are fitted again for each rival.
"""

from dataclasses import replace
from math import log

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.search.forward import Forward
from covaria.search.ridge import Term, columns_of

_LEARNING = 0.5
"""With 1, the odds of one more effect would follow a uniform prior on the share of true columns."""
_WINDOW = log(50)
"""A column stands in for another if its odds in that place are within this factor."""
_AS_GOOD = 0.99
"""It also does if it explains this share of as much, which a long table can tell from all."""
_STRONG = 0.01
"""A column that explains this share of the variance by itself is missed if it is left out."""
_LESS, _MORE = 0.5, 4.0
"""Beside a column that it repeats, or beside its partner, a gain changes by this factor."""


def weigh_effects(forward: Forward) -> tuple[FloatArray, dict[int, list[int]]]:
    """Return each column's probability of being needed, and the stand-ins of the chosen ones."""
    next_one = forward.weigh(forward.fit)
    forward.best_columns(forward.fit, next_one)
    # The more effects a table has shown, the likelier is one more (Scott and Berger, 2010).
    bonus = _LEARNING * log(1 + len(forward.worthwhile))
    needless = 1 - _shares(next_one[0], [], bonus)
    stand_ins: dict[int, list[int]] = {}
    for term in forward.terms:
        rivals, weighed = forward.rivals(term)
        products = [one for one in rivals if one.factors is not None]
        needless *= 1 - _shares(weighed[0], products, bonus)
        for place in term.columns:
            if term.factors is None:
                odds, explained = weighed[0], weighed[3]
                is_close = (odds > odds[place] - _WINDOW) | (
                    explained > _AS_GOOD * explained[place]
                )
                is_close &= odds > next_one[0] + 1  # otherwise it is an effect of its own
                others = np.flatnonzero(is_close)[
                    np.argsort(-odds[is_close], kind="stable")
                ].tolist()
            else:
                kept, least = set(term.columns) - {place}, products[0].evidence - _WINDOW
                others = columns_of(
                    [t for t in products if kept < set(t.columns) and t.evidence > least]
                )
            others = [at for at in others if at not in columns_of(forward.terms)]
            stand_ins.setdefault(place, [*forward.pool.copies(place).tolist(), *others])
    return 1 - needless, stand_ins


def _shares(log_odds: FloatArray, products: list[Term], bonus: float) -> FloatArray:
    """The probability that one effect lies in each column, alone or in one of these products."""
    every = np.r_[log_odds, [term.evidence for term in products], -bonus]
    weights = np.exp(every - every.max())
    weights /= weights.sum()
    for at, term in enumerate(products, len(log_odds)):
        weights[list(term.columns)] += weights[at]
    return np.minimum(weights[: len(log_odds)], 1.0)


def needed(inclusion: FloatArray, rate: float) -> IntArray:
    """Take columns while their mean chance of being needless is within the rate (Newton, 2004)."""
    order = np.argsort(-np.nan_to_num(inclusion).round(12), kind="stable")
    false_shares = np.cumsum(1 - inclusion[order]) / np.arange(1, len(order) + 1)
    return order[false_shares <= rate]


def relations(forward: Forward, terms: list[Term]) -> tuple[dict[int, int | None], dict[int, int]]:
    """Return the column that each strong one outside these terms repeats, and any partners.

    A column that repeats only several together has None. A column has a partner if it counts only
    beside that one.
    """

    def gains(some: list[Term]) -> FloatArray:
        fit = replace(forward.empty, noise=forward.fit.noise).plus(some)
        return forward.weigh(fit)[3] * forward.noise(fit) / forward.empty.noise

    if not terms:
        return {}, {}
    chosen, (odds, _, _, alone) = columns_of(terms), forward.weigh(forward.empty)
    beside = np.array([gains([term]) for term in terms])
    is_missed = (odds > forward.price) & (alone > _STRONG) & (gains(terms) < _LESS * alone)
    repeats: dict[int, int | None] = {}
    for place in np.setdiff1d(np.flatnonzero(is_missed), chosen).tolist():
        best = int(beside[:, place].argmin())
        is_one = beside[best, place] < _LESS * alone[place] and terms[best].factors is None
        repeats[place] = terms[best].columns[0] if is_one else None
    singles = [term.columns[0] for term in terms if term.factors is None]
    partners = {
        place: terms[best].columns[0]
        for place in singles
        if odds[place] < forward.price
        and beside[best := int(beside[:, place].argmax()), place] > _MORE * alone[place]
        and terms[best].factors is None
    }
    for term in reversed(terms):
        pairs = zip(term.columns, reversed(term.columns), strict=True)
        partners |= {one: other for one, other in pairs if one not in singles}
    return repeats, partners
