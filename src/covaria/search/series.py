"""Selection along a series, by Cochrane and Orcutt's (1949) alternation of fit and whitening."""

from collections.abc import Callable
from dataclasses import replace
from math import log

from covaria.search.forward import Forward
from covaria.search.pool import Pool
from covaria.search.ridge import Term, columns_of

_LEAST_STEPS = 32
"""The first steps on changes need not be the first on levels, so at least so many may be taken."""
_MOST_SMOOTH = 3
_PER_FEATURE = 2.0
"""The price of each feature of a smooth driver, in log odds."""


def select(start: Callable[[Pool], Forward], pool: Pool, most: int) -> tuple[Forward, Forward]:
    """Return the selection on the target's levels, and the one that weighed the evidence for it.

    They differ only in a series, where evidence is weighed without the memory of the errors.
    """
    levels = start(pool)
    if pool.structure.whitening(levels.y) is None:
        return levels.run(most), levels
    drivers = _smooth_drivers(start(pool))
    levels.adopt(drivers)
    for _ in range(2):
        judge = start(pool.whitened(pool.structure.whitening(levels.fit.left))).adopt(drivers)
        levels = start(pool).adopt(judge.run(max(most, _LEAST_STEPS)).terms)
    terms = levels.arranged(levels.terms).terms
    count = sum(len(columns_of(terms[: at + 1])) <= most for at in range(len(terms)))
    levels.refit(terms[:count])
    return levels, judge


def _smooth_drivers(levels: Forward) -> list[Term]:
    """The few columns that explain the target's memory, and that whitening would therefore hide."""
    levels.counts_every_row, structure, before = True, levels.pool.structure, 0.0
    while len(levels.terms) < _MOST_SMOOTH and (step := levels.best_columns(levels.fit)[:1]):
        fit = levels.fit.plus(step)
        total = structure.agreement_on_levels(levels.y, levels.y - fit.left) ** 2 / 2
        price = log(levels.pool.width) + _PER_FEATURE * step[0].width
        levels.add([replace(step[0], evidence=total - before - price)])
        before = total
    return levels.worthwhile
