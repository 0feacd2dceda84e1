"""Forward selection: each step takes the column that adds most to those already chosen.

The model is a ridge regression with a prior variance for each column's block of features, and a
step is judged by its Bayes factor, as in Tipping and Faul (2003). So a weak column is shrunk, and
a rare level or a curve must earn its degrees of freedom. When no step pays, each term in turn is
withdrawn and weighed against its rivals. The same weighing says how sure it is: see effects.py.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from math import log
from typing import NamedTuple

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.executors.products import sums_of_products
from covaria.executors.threads import tracked
from covaria.kernels.cpu.gains import update_grams, weigh_blocks
from covaria.search.blocks import NUMBER, Blocks, Part, encode
from covaria.search.luck import marked_down
from covaria.search.pairs import Factors, Product, cancelling, pair_features
from covaria.search.pool import Pool
from covaria.search.ridge import Ridge, Term, columns_of

PRICE = 1.5
"""A term is worthwhile if its log odds exceed this. Before the data, each column's odds are one
over their number. The benchmark `inclusion` counts how often chance pays this price."""
SHRINK = 0.05
"""A column that chance could have put first gets only this share of its best prior."""
_MOST_PAIRS, _MOST_CHECKS, _MOST_REVISIONS = 8, 8, 3
_FLOOR, _SWAP_MARGIN, _FEW_CHOSEN = 1e-10, 0.1, 4
LEAST_GAIN, LEAST_SHARE = 0.001, 0.02
"""A gain matters if it is this share of the target's variance, or that share of what is left."""
_HOPELESS, _FAR_BEHIND = -4.0, 8.0
"""Log odds that are so low, or so far behind a rival's, are not worth marking down."""


class Rivals(NamedTuple):
    """What could take the place of a term."""

    terms: list[Term]
    """The best of them, the term itself included, and the best first."""
    weighed: FloatArray
    """Every column's weighing in that place."""
    fit: Ridge
    """The fit without the term."""


class Forward:
    """Selection from a pool, for a target given as (outputs, rows)."""

    def __init__(
        self,
        pool: Pool,
        y: FloatArray,
        price: float = PRICE,
        modifiers: bool = True,
        barred: Sequence[int] = (),
    ) -> None:
        """`barred` columns are never taken, as where the target is one of the pool.

        Without `modifiers`, products of two columns are tried only while none is chosen.
        """
        self.pool, self.target, self.price = pool, y, price
        self.modifiers, self.barred = modifiers, barred
        self.y = pool.changed(y - y.mean(axis=1, keepdims=True))
        self._squares = self.y @ self.y.T
        self.total = float(self._squares.trace())
        sizes, axes = np.linalg.eigh(self._squares)
        self._axes = axes[:, sizes > _FLOOR * self.total]
        self.priors = np.r_[np.geomspace(2 / pool.structure.n, 1, 5), 30, 1e4, 1e8]
        self.fit = self.empty = Ridge.empty(pool.blocks, self.y)
        self.counts_every_row = pool.structure.are_independent

    @property
    def terms(self) -> list[Term]:
        return self.fit.terms

    @property
    def worthwhile(self) -> list[Term]:
        return self._paying(self.price)

    @property
    def even_odds(self) -> float:
        """The evidence from which a term is likelier than not.

        The more effects a table has shown, the likelier is one more (Scott and Berger, 2010).
        """
        return min(self.price, -log(1 + len(self.worthwhile)))

    @property
    def likely(self) -> list[Term]:
        """The terms that are likelier than not, and so form the model."""
        return self._paying(self.even_odds)

    def _paying(self, price: float) -> list[Term]:
        """The first terms, up to where the evidence for them all is greatest."""
        totals = list(accumulate((term.evidence - price for term in self.terms), initial=0.0))
        return self.terms[: totals.index(max(totals))]

    def run(self, most: int) -> "Forward":
        """Choose at most so many columns, and stop once adding stops paying."""
        pairs_tried, revised = 0, [0]
        for _ in tracked(range(3 * most + _MOST_PAIRS), most, "Choosing columns"):
            if len(self.terms) > len(self.likely):
                break
            room, entry = most - len(columns_of(self.terms)), self.even_odds
            step = self.best_columns(self.fit)[:1] if room else []
            evidence = step[0].evidence if step else -np.inf
            if room and (evidence < self.price or room == 2) and pairs_tried < _MOST_PAIRS:
                pair = self._best_pair(room)
                gain = sum(term.evidence - PRICE for term in pair)
                if gain > 2 * max(evidence - self.price, 0.0):
                    step, evidence, pairs_tried = pair, gain, pairs_tried + 1
                elif evidence < entry:
                    pairs_tried = _MOST_PAIRS
            is_due = len(self.likely) > revised[-1] and len(revised) <= _MOST_REVISIONS
            if evidence < entry and is_due:
                has_changed = self._revise()
                revised.append(len(self.likely))
                if has_changed:
                    continue
            if not step:
                break
            self.add(step)
        return self.arranged(self.likely)

    def arranged(self, terms: list[Term]) -> "Forward":
        """Fit just these terms, the worthwhile ones first, as forward steps would take them."""
        self.refit(terms)
        self.refit(sorted(self.fit.in_forward_order(), key=lambda one: one.evidence <= self.price))
        return self

    @property
    def mattering(self) -> list[Term]:
        """The worthwhile terms, less the last ones if their gains are too small to matter."""
        terms = self.worthwhile
        gains, shares = (one[: len(terms)] for one in self.gains())
        matter = np.flatnonzero((gains >= LEAST_GAIN) | (shares >= LEAST_SHARE))
        return terms[: matter.max(initial=-1) + 1]

    def gains(self) -> tuple[FloatArray, FloatArray]:
        """Give each term's gain as a share of the target's variance, and of what was left."""
        gains = self.fit.gains() / self.total
        return gains, gains / np.maximum(1 - gains.cumsum() + gains, gains + _FLOOR)

    def extend(self, least: int) -> "Forward":
        """Rank further columns by taking them in turn, until there are so many."""
        while len(columns_of(self.terms)) < least and (step := self.best_columns(self.fit)):
            self.add([replace(step[0], evidence=min(step[0].evidence, self.even_odds) - 1e-9)])
        return self

    def add(self, terms: list[Term]) -> None:
        self.fit = self.fit.plus(terms)
        while self.noise(self.fit) < self.fit.noise / 2:  # the terms are now shrunk too much
            self.refit(self.terms)

    def refit(self, terms: list[Term]) -> None:
        self.fit = self.fit.refitted(terms, replace(self.empty, noise=self.noise(self.fit)))

    def noise(self, fit: Ridge) -> float:
        left = max(self.total - float(fit.explained.trace()), 0.0)
        return (left + _FLOOR * self.total) / self.y.size

    def _revise(self) -> bool:
        """Drop each term that later ones made needless, or swap it for one that now does more."""
        has_changed, count, entry = False, len(self.likely), self.even_odds
        self.refit(self.fit.retuned(self.noise(self.fit), count))
        evidence: dict[Term, float] = {}
        for term in self.terms[:count]:
            rivals = self.rivals(term).terms
            own = next((one for one in rivals if set(one.columns) == set(term.columns)), None)
            is_needed = own is not None and own.evidence > entry and own.width <= term.width
            if own and is_needed and rivals[0].evidence < own.evidence + _SWAP_MARGIN:
                evidence[term] = own.evidence
                continue
            at, has_changed = self.terms.index(term), True
            best = [one for one in rivals[:1] if one.evidence > entry]
            self.refit([*self.terms[:at], *best, *self.terms[at + 1 :]])
        terms = [replace(one, evidence=evidence.get(one, one.evidence)) for one in self.terms]
        self.fit = replace(self.fit, terms=terms)
        return has_changed

    def rivals(self, term: Term) -> Rivals:
        fit = self.fit.without(term)
        weighed = self.weigh(fit)
        if len(term.columns) == 1:
            weighed[0, self.pool.copies(term.columns[0])] = -np.inf
        rivals = self.best_columns(fit, weighed, term.columns if term.factors is None else ())
        if term.factors is not None:
            product = term.columns, term.factors
            variants = self.pool.pairs.variants(product, self._on_rows(fit), self.closed(self.fit))
            each = self._weigh_products(fit, tries := [product, *variants])
            rivals.append(own := self._term(fit, *product, each[:, 0]))
            close = 1 + np.flatnonzero(each[0, 1:] > own.evidence - _FAR_BEHIND)
            rivals += [self._term(fit, *tries[at], each[:, at]) for at in close]
        return Rivals(sorted(rivals, key=lambda one: -round(one.evidence, 6)), weighed, fit)

    def closed(self, fit: Ridge) -> IntArray:
        """The columns that are barred, or are copies of chosen ones."""
        copies = [self.pool.copies(place) for place in columns_of(fit.terms)]
        return np.concatenate([np.array(self.barred, np.int64), *copies])

    def weigh(self, fit: Ridge) -> FloatArray:
        """Give each open column's log odds, and its best prior, width and share explained."""
        pool = self.pool
        freedom = np.full(len(pool.blocks), float(pool.freedom))
        if not self.counts_every_row:
            freedom /= self._inflation(pool.blocks, pool.profiles)
        freedom[self.closed(fit)] = 0.0
        freedom[[term.columns[0] for term in fit.terms if len(term.columns) == 1]] = 0.0
        weighed = self._weighed(fit, pool.blocks, fit.grams, fit.products, freedom)
        if places := [place for place in pool.codes if freedom[place]]:
            encoded = [self._encoded(fit, place) for place in places]
            # Each pair of a level's rows enters twice.
            weighed[:, places] = self._weigh_more(fit, encoded, len(self.y), pool.freedom / 2)
        weighed[0] -= self.against(fit)
        return weighed

    def against(self, fit: Ridge) -> FloatArray:
        """Give the log odds against each column, before the data.

        A further term is about as likely to be of a chosen column as of all others together. So a
        product takes a chosen column rather than its near copy.
        """
        chosen, width = columns_of(fit.terms), self.pool.width
        against = np.full(len(self.pool.blocks), log(width))
        against[chosen] = log(min(len(chosen) + _FEW_CHOSEN, width))
        return against

    def _against_term(self, fit: Ridge, columns: tuple[int, ...]) -> float:
        against = float(self.against(fit)[list(columns)].sum())
        return against + (self.pool.log_shapes if len(columns) > 1 else 0.0)

    def weigh_background(self, fit: Ridge, features: FloatArray) -> float:
        """Give the log of what the fit's likelihood gains, if these may or may not be added."""
        if not len(features):
            return 0.0
        factor = self._weigh_more(fit, [features], len(features), self.pool.freedom)[0, 0]
        return float(np.logaddexp(factor, 0.0))

    def _weigh_more(
        self, fit: Ridge, each: Iterable[FloatArray], plain: int, freedom: float
    ) -> FloatArray:
        """Weigh blocks of features that the pool does not hold."""
        blocks = Blocks([Part(np.array([at]), -1, one[None], plain) for at, one in enumerate(each)])
        loadings = sums_of_products(blocks.values, fit.features) @ fit.directions.T
        for sign in (1.0, -1.0):
            update_grams(blocks.grams, *blocks.layout, loadings * (fit.signs == sign), -sign)
        rows = np.full(len(blocks), float(freedom))
        if not self.counts_every_row:
            rows /= self._inflation(blocks, self.pool.structure.profiles(blocks.values))
        return self._weighed(fit, blocks, blocks.grams, blocks.values @ fit.left.T, rows)

    def _inflation(self, blocks: Blocks, profiles: FloatArray) -> FloatArray:
        """It follows what the whole fit leaves, even while a term is withdrawn."""
        return blocks.largest(self.pool.structure.inflation(profiles, self.fit.left))

    def _weighed(
        self, fit: Ridge, blocks: Blocks, grams: FloatArray, products: FloatArray, rows: FloatArray
    ) -> FloatArray:
        """The outputs are first made uncorrelated and equally noisy, as in Pillai's trace."""
        sizes, turn = np.linalg.eigh(self._axes.T @ (self._squares - fit.explained) @ self._axes)
        scales = np.sqrt(np.maximum(sizes, 0.0) + _FLOOR * self.total)
        products = products @ (self._axes @ turn / scales)
        out, total = np.zeros((4, len(blocks))), float(len(sizes))
        weigh_blocks(grams, *blocks.layout, blocks.plain, products, total, rows, self.priors, out)
        return out

    def _encoded(self, fit: Ridge, place: int) -> FloatArray:
        """A category with many levels is its levels' mean errors, which change at every step."""
        pool = self.pool
        features = encode(pool.codes[place], fit.left, pool.structure.subjects)
        features = features if pool.adjustment is None else pool.adjustment.residuals(features)
        # Left out of its own mean, a row runs against it by chance alone.
        features[np.vecdot(features, fit.left) < 0] = 0.0
        return features

    def best_columns(
        self, fit: Ridge, weighed: FloatArray | None = None, also: Sequence[int] = ()
    ) -> list[Term]:
        """The best column first, and of equals the first. `also` are always among the rest.

        Evidence from a few rows is marked down, in `weighed` too, and may lose the lead.
        """
        weighed = self.weigh(fit) if weighed is None else weighed
        odds, paired = weighed[0].round(7), columns_of(fit.terms)
        odds[paired] = np.where(odds[paired] > self.price, odds[paired], -np.inf)
        checked: dict[int, Term] = {}
        bar = -np.inf
        for at in np.argsort(-odds, kind="stable")[:_MOST_CHECKS].tolist():
            if odds[at] <= bar:
                break
            checked[at] = last = self._term(fit, (at,), None, weighed[:, at])
            is_exact = odds[at] <= _HOPELESS or not fit.has_long_tails
            bar = np.inf if is_exact else max(bar, _HOPELESS, last.evidence - _FAR_BEHIND)
        ceiling = last.evidence if len(checked) == _MOST_CHECKS else np.inf
        more = (at for at in also if at not in checked and odds[at] > -np.inf)
        terms = [*checked.values(), *(self._term(fit, (at,), None, weighed[:, at]) for at in more)]
        np.minimum(weighed[0], ceiling, out=weighed[0])  # the rest are no better than the last
        weighed[0, columns_of(terms)] = [term.evidence for term in terms]
        return sorted(terms, key=lambda term: -round(term.evidence, 6))

    def adopt(self, terms: list[Term]) -> "Forward":
        """Add the terms of a selection from the same columns, whitened otherwise."""
        for term in terms:
            features, rows = self._features(self.fit, term.columns, term.factors, term.width)
            self.add([replace(term, features=features, rows=rows)])
        return self

    def _features(
        self, fit: Ridge, columns: tuple[int, ...], factors: Factors | None, width: int
    ) -> tuple[FloatArray, slice | None]:
        pool, place = self.pool, columns[0]
        if factors is not None:
            return pool.changed(pair_features(pool.blocks, columns, factors)[:width]), None
        if place in pool.codes:
            return self._encoded(fit, place), None
        rows = pool.blocks.rows(place, width)
        return pool.blocks.values[rows], rows

    def _term(
        self, fit: Ridge, columns: tuple[int, ...], factors: Factors | None, weighed: FloatArray
    ) -> Term:
        against = self._against_term(fit, columns)
        odds, prior, width, _ = weighed.tolist()
        features, rows = self._features(fit, columns, factors, int(width))
        if odds > _HOPELESS:
            odds = marked_down(odds + against, fit, features, rows, prior, bool(factors)) - against
        prior *= self.noise(fit) * (1.0 if odds > self.even_odds else SHRINK)
        return Term(columns, features, prior, odds, rows, factors)

    def _best_pair(self, room: int) -> list[Term]:
        """A product of two columns, or two columns whose difference matters, as their terms."""
        fit, pool, chosen = self.fit, self.pool, set(columns_of(self.terms))
        closed, steps = self.closed(fit), []
        if self.modifiers or not chosen:
            tries = pool.pairs.interacting(self._on_rows(fit), closed)
            tries = [one for one in tries if len(set(one[0]) - chosen) <= room]
            steps += [[term] for term in self._best_product(tries)]
        numbers = np.setdiff1d(np.flatnonzero(pool.blocks.forms == NUMBER), [*chosen, *closed])
        if room > 1 and len(numbers) > 1:
            values = fit.residuals(
                pool.blocks.values[rows := pool.blocks.starts[numbers]], fit.crosses[:, rows]
            )
            steps += self._differences(fit, numbers[cancelling(values, fit.left)])
        return max(steps, key=lambda step: sum(t.evidence - PRICE for t in step), default=[])

    def _weigh_products(self, fit: Ridge, tries: list[Product]) -> FloatArray:
        pool = self.pool
        each = (pool.changed(pair_features(pool.blocks, *one)) for one in tries)
        weighed = self._weigh_more(fit, each, 1, pool.freedom)
        weighed[0] -= [self._against_term(fit, columns) for columns, _ in tries]
        return weighed

    def _best_product(self, tries: list[Product]) -> list[Term]:
        """A long table has countless slight products, so one must matter to be taken."""
        if not tries:
            return []
        weighed = self._weigh_products(self.fit, tries)
        best = int(weighed[0].round(7).argmax())
        share, left = weighed[3, best], self.noise(self.fit) / self.empty.noise
        if share < LEAST_SHARE and share * left < LEAST_GAIN:
            return []
        return [self._term(self.fit, *tries[best], weighed[:, best])]

    def _differences(self, fit: Ridge, pairs: IntArray) -> list[list[Term]]:
        """The best of these pairs as two lines, which share its evidence; none if there is none."""
        if not len(pairs):
            return []
        blocks = self.pool.blocks
        weighed = self._weigh_more(fit, blocks.values[blocks.starts[pairs]], 2, self.pool.freedom)
        best = int(weighed[0].round(7).argmax())
        factor, prior, _, _ = weighed[:, best]
        features = blocks.values[blocks.starts[pairs[best]]]
        factor = marked_down(factor, fit, features, None, prior, True)
        odds = (factor + log(2)) / 2 - log(self.pool.width)
        steps = []
        for at in pairs[best].tolist():
            features, rows = self._features(fit, (at,), None, 1)
            steps.append(Term((at,), features, prior * self.noise(fit), odds, rows))
        return [steps]

    def _on_rows(self, fit: Ridge) -> FloatArray:
        """The residuals, as weights for the products of features that are not whitened."""
        whitening = self.pool.whitening
        return fit.left if whitening is None else whitening.transposed(fit.left)
