"""Forward selection: each step takes the column that adds most to those already chosen.

The model is a ridge regression with a prior variance for each column's block of features, and a
step is judged by its Bayes factor, as in Tipping and Faul (2003). So a weak column is shrunk, and
a rare level or a curve must earn its degrees of freedom. The fit is kept as directions U with
residuals y - U'U y, and one product with the new directions brings every candidate up to date.
"""

from dataclasses import dataclass, replace
from math import log

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray
from covaria.data.variables import Block, Kind, Variables
from covaria.executors.threads import tracked
from covaria.inference.adjustment import Adjustment
from covaria.kernels.cpu.gains import update_grams, weigh_blocks
from covaria.search.blocks import (
    MANY_LEVELS,
    NUMBER,
    Blocks,
    Part,
    are_copies,
    encode,
    level_codes,
    parts_of,
)
from covaria.search.luck import spread_share, tail_share
from covaria.search.pairs import Factors, PairFinder, cancelling, pair_features
from covaria.search.ridge import LEAST_RIDGE, retuned, sweep_order, withdrawn
from covaria.structure import Structure
from covaria.structure.whitening import Whitening

PRICE = 1.5
"""A step is worth it if its log Bayes factor exceeds this and the log of the number of candidates.
The benchmark `residual_selection` counts how often chance does that."""
PATIENCE = 3
"""Steps that are taken beyond the last worthwhile one, in case they pay together."""
_MOST_PAIRS, _MOST_CHECKS, _MOST_REVISIONS = 8, 8, 3
_FLOOR = 1e-10
SHRINK = 0.05
"""A column that chance could have put first gets only this share of its best prior."""
_MOST_SWAPPED, _SWAP_MARGIN = 16, 1.0
_MOST_IN_SERIES = 32
"""The first steps on changes need not be the first on levels, so at least so many may be taken."""
_PER_FEATURE = 2.0


@dataclass(frozen=True)
class Term:
    """A column, the values of two columns, or with `factors` their products."""

    columns: tuple[int, ...]
    width: int
    """How many of the block's features it takes."""
    variance: float
    """The prior of a coefficient."""
    evidence: float
    """The log Bayes factor, less the price."""
    features: FloatArray
    factors: Factors | None = None
    gain: float = 0.0
    """The share of the target's variance that it added."""
    share: float = 0.0
    """The same, as a share of what was left."""
    noise: float = 1.0
    """The variance that was then left."""


@dataclass(frozen=True)
class _Fit:
    directions: FloatArray
    signs: FloatArray
    left: FloatArray
    grams: FloatArray
    """Of what is left of each block."""
    products: FloatArray
    """Of each feature with the residuals."""

    def residuals(self, values: FloatArray) -> FloatArray:
        return values + (values @ self.directions.T * self.signs) @ self.directions


def columns_of(terms: list[Term]) -> list[int]:
    return list(dict.fromkeys(column for term in terms for column in term.columns))


class Forward:
    """Selection among the columns of a block, for a target given as (outputs, rows)."""

    def __init__(
        self,
        columns: Block,
        y: FloatArray,
        structure: Structure,
        adjustment: Adjustment | None = None,
        width: int | None = None,
        price: float = PRICE,
        modifiers: bool = True,
    ) -> None:
        """`width` is the number of columns, if these are the best of a wider table.

        Without `modifiers`, products of two columns are tried only while none is chosen.
        """
        self.modifiers = modifiers
        self.columns, self.structure, self.adjustment = columns, structure, adjustment
        self.n, self.target = structure.n, y - y.mean(axis=1, keepdims=True)
        self.freedom = self.n - 1 if adjustment is None else adjustment.freedom
        self.parts = list(parts_of(columns, len(y)))
        self.price = log(width or sum(len(part.places) for part in self.parts)) + price
        self.priors = np.r_[np.geomspace(2 / self.n, 1, 5), 30, 1e4, 1e8]
        self.terms: list[Term] = []
        self._now: _Fit
        self._restart(None, [])

    def _restart(self, whitening: Whitening | None, terms: list[Term]) -> None:
        """Fit these terms to the rows as `whitening` changes them, or else to their levels."""
        self.whitening, self.terms = whitening, []
        is_plain = self.adjustment is None and whitening is None
        self.blocks = blocks = Blocks(self.parts, None if is_plain else self._changed)
        self.y = self._changed(self.target)
        self.total = float(np.vdot(self.y, self.y))
        self.floor = _FLOOR * self.total
        sizes, axes = np.linalg.eigh(self.y @ self.y.T)
        self._axes = axes[:, sizes > _FLOOR * self.total]
        self.profiles = (
            None if self.structure.are_independent else self.structure.profiles(blocks.values)
        )
        self.pairs = PairFinder(blocks)
        self.codes = {
            place: level_codes(self.column(place).values[0])
            for place in np.flatnonzero(blocks.forms == MANY_LEVELS).tolist()
        }
        self.original = np.full(len(blocks), -1)
        """The chosen column, if any, of which each is a copy in other units or labels."""
        self._products = blocks.values @ self.y.T
        self._replay([], self.total / self.y.size)
        for term in terms:
            if len(term.columns) > 1:
                features = self._changed(pair_features(blocks, term.columns, term.factors))
            else:
                self._encode()
                features = blocks.values[blocks.rows(term.columns[0])].copy()
            self._add(replace(term, features=features[: term.width]))

    @property
    def is_copy(self) -> BoolArray:
        return self.original >= 0

    def column(self, place: int) -> Variables:
        return next(
            variables.select(np.flatnonzero(places == place))
            for places, variables in self.columns.parts
            if place in places
        )

    @property
    def worthwhile(self) -> list[Term]:
        """The first terms, up to where the evidence for them all is greatest."""
        return self.terms[: np.argmax(np.cumsum([0.0, *(term.evidence for term in self.terms)]))]

    def run(self, most: int, least: int = 0) -> "Forward":
        """Choose at most so many columns. Beyond `least`, stop soon after adding stops paying.

        In a series, evidence is weighed without the memory of what the fit leaves. The order and
        the gains are those of the levels.
        """
        if self.structure.whitening(self.y) is None:
            return self._step(most, least)
        if not self.terms:
            start = self._smooth_drivers()
            for _ in range(2):
                self._restart(self.structure.whitening(self.left), start)
                found = self._step(max(most, _MOST_IN_SERIES), 0).worthwhile
                self._restart(None, [replace(one, evidence=abs(one.evidence)) for one in found])
            terms = self._reordered()
            count = sum(len(columns_of(terms[: k + 1])) <= most for k in range(len(terms)))
            self._replay(terms[:count], self._noise_of(self._now))
        while len(columns_of(self.terms)) < least and (term := self._best_column(self.weigh())):
            self._add(replace(term, evidence=-abs(term.evidence)))
        return self

    def _smooth_drivers(self) -> list[Term]:
        """Fit the few columns that explain the target's memory, which whitening would hide."""
        profiles, self.profiles, left, before = self.profiles, None, self.left, 0.0
        for _ in range(PATIENCE):
            if (term := self._best_column(self.weigh())) is None:
                break
            self._add(term)
            total = self.structure.agreement_on_levels(left, left - self.left) ** 2 / 2
            evidence, before = total - before - self.price - _PER_FEATURE * term.width, total
            self.terms[-1] = replace(self.terms[-1], evidence=evidence)
        self.profiles = profiles
        self._replay(self.worthwhile, self._noise_of(self._now))
        return self.terms

    def _step(self, most: int, least: int) -> "Forward":
        pairs_tried, revised = 0, [0]
        for _ in tracked(range(3 * most + _MOST_PAIRS), most, "Choosing columns"):
            room = most - len(chosen := columns_of(self.terms))
            if len(self.terms) >= len(self.worthwhile) + PATIENCE and len(chosen) >= least:
                break
            term = self._best_column(self.weigh()) if room else None
            is_stuck = term is None or term.evidence < 0
            if room and (is_stuck or room == 2) and pairs_tried < _MOST_PAIRS:
                pair = self._best_pair(room)
                if pair and pair.evidence > 2 * max(term.evidence if term else 0.0, 0.0):
                    term, pairs_tried, is_stuck = pair, pairs_tried + 1, False
                elif is_stuck:
                    pairs_tried = _MOST_PAIRS
            if is_stuck and len(self.worthwhile) > revised[-1] and len(revised) <= _MOST_REVISIONS:
                has_changed = self._revise()
                revised.append(len(self.worthwhile))
                if has_changed:
                    continue
            if term is None:
                break
            self._add(term)
        return self

    def _revise(self) -> bool:
        """Drop each column that later ones made needless, or swap it for one that now does more."""
        changed = False
        if len(self.terms) > 1:
            self._replay(self._retuned(self.terms), self._noise_of(self._now))
        for term in self.terms[:-1][:_MOST_SWAPPED]:
            others = [one for one in self.terms if one.features is not term.features]
            if len(term.columns) > 1 or term.columns[0] in columns_of(others):
                continue
            at = next(k for k, one in enumerate(self.terms) if one.features is term.features)
            whole, terms = self._now, self.terms
            self._now, self.terms = self._moved(withdrawn(*self._stacked(terms), at), 1.0), others
            weighed = self.weigh(whole.left)
            own, is_needed = weighed[0, term.columns[0]], weighed[0, term.columns[0]] > self.price
            is_wider = weighed[2, term.columns[0]] > term.width
            if is_needed and not is_wider and weighed[0].max() < own + _SWAP_MARGIN:
                self._now, self.terms = whole, terms
                continue
            best = self._best_column(weighed)
            if best is not None and best.evidence > 0:
                others.insert(at, best)
            self._replay(others, self._noise_of(whole))
            changed = True
        if changed:
            self._replay(self._reordered(), self._noise_of(self._now))
        return changed

    def _reordered(self) -> list[Term]:
        """The terms as forward steps would take them, so that the first few are still the best."""
        count = next((at for at, one in enumerate(self.terms) if one.evidence < 0), len(self.terms))
        if count < 2:
            return self.terms
        features, owners, ridge = self._stacked(terms := self.terms[:count])
        order = sweep_order(features, self.y, owners, ridge)
        return [terms[at] for at in order] + self.terms[count:]

    def _retuned(self, terms: list[Term]) -> list[Term]:
        """With the priors that suit them all together."""
        features, owners, ridge = self._stacked(terms)
        noise, is_sure = self._noise_of(self._now), np.arange(len(terms)) < len(self.worthwhile)
        ridge = retuned(features, self.y, owners, ridge, noise, is_sure)
        return [replace(term, variance=noise / one) for term, one in zip(terms, ridge, strict=True)]

    def _stacked(self, terms: list[Term]) -> tuple[FloatArray, IntArray, FloatArray]:
        """Their features, the term of each feature, and the ridge of each term."""
        owners = np.repeat(np.arange(len(terms)), [term.width for term in terms])
        ridge = np.array([self._ridge(term) for term in terms])
        return np.vstack([term.features for term in terms]), owners, ridge

    @property
    def left(self) -> FloatArray:
        """The residuals, as (outputs, rows)."""
        return self._now.left

    def _noise_of(self, fit: "_Fit") -> float:
        return (max(float(np.vdot(fit.left, self.y)), 0.0) + self.floor) / self.y.size

    def weigh(self, errors: FloatArray | None = None) -> FloatArray:
        """For each open column: its log Bayes factor, and the best prior, width and share.

        It allows for the memory of these `errors`, or else of the residuals.
        """
        self._encode()
        freedom = self.freedom / self._inflation(self.blocks, self.profiles, errors)
        freedom[list(self.codes)] /= 2  # each pair of a level's rows enters twice
        closed = [term.columns[0] for term in self.terms if len(term.columns) == 1]
        freedom[self.is_copy] = freedom[closed] = 0.0
        return self._weighed(self.blocks, self._now.grams, self._now.products, freedom)

    def _changed(self, values: FloatArray) -> FloatArray:
        """Less what is held fixed, and less each row's memory of the one before."""
        values = values if self.adjustment is None else self.adjustment.residuals(values)
        return values if self.whitening is None else self.whitening(values)

    def _inflation(
        self, blocks: Blocks, profiles: FloatArray | None, errors: FloatArray | None = None
    ) -> FloatArray:
        if profiles is None:
            return np.ones(len(blocks))
        return blocks.largest(
            self.structure.inflation(profiles, self.left if errors is None else errors)
        )

    def _weighed(
        self, blocks: Blocks, grams: FloatArray, products: FloatArray, freedom: FloatArray
    ) -> FloatArray:
        """The outputs are first made uncorrelated and equally noisy, as in Pillai's trace."""
        spread = self._axes.T @ (self.left @ self.y.T) @ self._axes
        sizes, turn = np.linalg.eigh(spread)
        products = products @ (self._axes @ turn / np.sqrt(np.maximum(sizes, 0.0) + self.floor))
        out, total = np.zeros((4, len(blocks))), float(len(sizes))
        weigh_blocks(
            grams, *blocks.layout, blocks.plain, products, total, freedom, self.priors, out
        )
        return out

    def _encode(self) -> None:
        """A category with many levels is its levels' mean errors, which change at every step."""
        for place, codes in self.codes.items():
            rows, corner = self.blocks.rows(place), self.blocks.corners[place]
            features = encode(codes, self.left, self.structure.subjects)
            features = features if self.adjustment is None else self.adjustment.residuals(features)
            # Left out of its own mean, a row runs against it by chance alone.
            features[np.einsum("ij,ij->i", features, self.left) < 0] = 0.0
            self.blocks.values[rows] = features
            gram = self._now.residuals(features) @ features.T
            self._now.grams[corner : corner + gram.size] = gram.ravel()
            self._now.products[rows] = features @ self.left.T
            if self.profiles is not None:
                self.profiles[rows] = self.structure.profiles(features)

    def _best_column(self, weighed: FloatArray) -> Term | None:
        """Of equals, the first. Evidence from a few rows is marked down, and may lose the lead."""
        evidence, best, paired = weighed[0].round(7), None, columns_of(self.terms)
        evidence[paired] = np.where(evidence[paired] > self.price, evidence[paired], -np.inf)
        for place in np.argsort(-evidence, kind="stable")[:_MOST_CHECKS].tolist():
            if evidence[place] - self.price <= (best.evidence + 1e-6 if best else -np.inf):
                break
            term = self._term((place,), self.blocks, place, weighed, self.price)
            best = term if best is None or term.evidence > best.evidence + 1e-6 else best
        return best

    def _best_pair(self, room: int) -> Term | None:
        blocks, chosen = self.blocks, set(columns_of(self.terms))
        errors = self.left if self.whitening is None else self.whitening.transposed(self.left)
        tries: list[tuple[tuple[int, int], Factors | None]] = []
        if self.modifiers or not chosen:
            tries += self.pairs.interacting(errors, self.is_copy)
        numbers = np.setdiff1d(
            np.flatnonzero((blocks.forms == NUMBER) & ~self.is_copy), list(chosen)
        )
        if len(numbers) > 1:
            values = self._now.residuals(blocks.values[blocks.starts[numbers]])
            tries += [
                ((int(numbers[a]), int(numbers[b])), None) for a, b in cancelling(values, self.left)
            ]
        tries = [one for one in tries if len(set(one[0]) - chosen) <= room]
        if not tries:
            return None
        parts = []
        for index, (pair, best) in enumerate(tries):
            features = pair_features(blocks, pair, best)
            parts.append(Part(np.array([index]), -1, features[None], 1 if best else 2))
        found = Blocks(parts, self._changed)
        update_grams(found.grams, *found.layout, found.values @ self._now.directions.T, -1.0)
        profiles = None if self.profiles is None else self.structure.profiles(found.values)
        freedom = self.freedom / self._inflation(found, profiles)
        weighed = self._weighed(found, found.grams, found.values @ self.left.T, freedom)
        of_products = max(log(self.pairs.n_products) + PRICE, self.price)
        prices = np.where([best is None for _, best in tries], 2 * self.price - log(2), of_products)
        pair, best = tries[index := int((weighed[0] - prices).round(7).argmax())]
        price = float(prices[index])
        return replace(self._term(pair, found, index, weighed, price), factors=best)

    def _term(
        self, columns: tuple[int, ...], blocks: Blocks, at: int, weighed: FloatArray, price: float
    ) -> Term:
        evidence, prior, width, _ = weighed[:, at].tolist()
        features = blocks.values[blocks.rows(at, int(width))].copy()
        if evidence > price:
            added = self._directions(features, 1 / prior)
            along = added @ self.left.T
            output = int(np.square(along).sum(axis=0).argmax())
            fit, errors = along[:, output] @ added, self.left[output]
            evidence *= spread_share(fit, errors) if len(columns) > 1 else 1.0
            evidence *= tail_share(fit, errors)
        prior *= self._noise_of(self._now) * (1.0 if evidence > price else SHRINK)
        return Term(columns, int(width), prior, evidence - price, features)

    def _directions(self, features: FloatArray, ridge: float) -> FloatArray:
        left = self._now.residuals(features)
        sizes, axes = np.linalg.eigh(left @ features.T)
        return (axes / np.sqrt(np.maximum(sizes, 0.0) + ridge)).T @ left

    def _ridge(self, term: Term) -> float:
        return max(self._fitted_noise / term.variance, LEAST_RIDGE * self.n)

    def _add(self, term: Term) -> None:
        before, new = self._now, set(term.columns) - set(columns_of(self.terms))
        self._now = self._moved(self._directions(term.features, self._ridge(term)), -1.0)
        self._record(term, before.left)
        for place in new:
            self._mark_copies(place)
        while (noise := self._noise_of(self._now)) < self._fitted_noise / 2:
            self._replay(self.terms, noise)  # the earlier terms are now shrunk too much

    def _record(self, term: Term, before: FloatArray) -> None:
        size = float(np.vdot(before, before))
        gain = max(size - float(np.vdot(self.left, self.left)), 0.0)
        noise = self._noise_of(self._now)
        shares = gain / self.total, gain / (size + self.floor)
        self.terms = [*self.terms, replace(term, gain=shares[0], share=shares[1], noise=noise)]

    def _moved(self, directions: FloatArray, sign: float) -> _Fit:
        """The fit with these directions taken out (-1), or put back (+1)."""
        now, loadings = self._now, self.blocks.values @ directions.T
        grams, along = now.grams.copy(), sign * (directions @ self.y.T)
        update_grams(grams, *self.blocks.layout, loadings, sign)
        return _Fit(
            np.vstack([now.directions, directions]),
            np.r_[now.signs, np.full(len(directions), sign)],
            now.left + along.T @ directions,
            grams,
            now.products + loadings @ along,
        )

    def _replay(self, terms: list[Term], noise: float) -> None:
        """Fit these terms afresh, in this order."""
        blocks, had = self.blocks, set(columns_of(self.terms))
        blank = _Fit(np.empty((0, self.n)), np.empty(0), self.y, blocks.grams, self._products)
        self._now, self._fitted_noise, self.terms = blank, noise, []
        for term in terms:
            now, added = self._now, self._directions(term.features, self._ridge(term))
            directions = np.vstack([now.directions, added])
            left = now.left - (self.y @ added.T) @ added
            self._now = _Fit(directions, -np.ones(len(directions)), left, now.grams, now.products)
            self._record(term, now.left)
        directions, self._now = self._now.directions, blank
        self._now = self._moved(directions, -1.0)
        self.original[~np.isin(self.original, columns_of(terms))] = -1
        for place in set(columns_of(terms)) - had:
            self._mark_copies(place)

    def _mark_copies(self, place: int) -> None:
        blocks, column = self.blocks, self.column(place)
        if place in self.codes:
            is_suspect = blocks.forms == MANY_LEVELS
        else:
            own = blocks.values[blocks.rows(place)]
            lengths = np.sqrt(np.outer(blocks.grams[blocks.corners], np.square(own).sum(axis=1)))
            alike = np.abs(blocks.values[blocks.starts] @ own.T) > 0.9 * lengths
            is_suspect = alike.any(axis=1)
        is_suspect[columns_of(self.terms)] = False
        for places, variables in self.columns.parts:
            which = np.flatnonzero(is_suspect[places])
            if len(which) and variables.kind is column.kind is not Kind.VECTOR:
                self.original[places[which[are_copies(variables.select(which), column)]]] = place
