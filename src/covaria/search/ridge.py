"""A ridge regression on a few terms, and what it leaves of every candidate's block of features.

It works on products of features, so a step costs little more for a long table than for a short one.
The inverse of the terms' penalised Gram matrix is kept as a sum of outer products of directions,
and one product with the new directions brings every candidate up to date.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from covaria.basics import FloatArray, IntArray, lazy
from covaria.executors.products import less_fit, sums_of_products
from covaria.kernels.cpu.gains import update_grams
from covaria.search.blocks import Blocks
from covaria.search.pairs import Factors

LEAST_RIDGE = 1e-12
"""The least penalty per row. It only keeps copies of a column from making the fit singular."""
_MOST_RIDGE, _RETUNINGS = 1e3, 8
_LONG_TAILS = 5.0
"""From this kurtosis on, the tail of a sum of products is no longer taken for normal."""


@dataclass(frozen=True, eq=False)
class Term:
    """A column, or with `factors` the products of two."""

    columns: tuple[int, ...]
    features: FloatArray
    variance: float
    """The prior variance of a coefficient."""
    evidence: float
    """The log odds that it belongs in the model."""
    rows: slice | None = None
    """Where its features stand among those of the blocks, if they do."""
    factors: Factors | None = None

    @property
    def width(self) -> int:
        return len(self.features)


def columns_of(terms: Sequence[Term]) -> list[int]:
    return list(dict.fromkeys(column for term in terms for column in term.columns))


def has_long_tails(values: FloatArray) -> bool:
    """Whether any of these centred (count, rows) values has."""
    squares = values * values
    fourths = np.vecdot(squares, squares) * values.shape[-1]
    return bool((fourths > _LONG_TAILS * np.square(squares.sum(axis=-1))).any())


@dataclass(frozen=True, eq=False)
class Ridge:
    """The fit of (outputs, rows) y. Its penalties are `noise` over the terms' variances."""

    blocks: Blocks
    y: FloatArray
    noise: float
    terms: list[Term]
    features: FloatArray
    crosses: FloatArray
    """The products of the terms' features with those of all blocks."""
    gram: FloatArray
    """The products of the terms' features with each other, and then with y."""
    directions: FloatArray
    signs: FloatArray
    grams: FloatArray
    """The Gram matrices of what the fit leaves of each block."""
    products: FloatArray
    """The products of the blocks' features with the residuals."""

    @classmethod
    def empty(cls, blocks: Blocks, y: FloatArray) -> "Ridge":
        stacks = (np.empty((0, size)) for size in (y.shape[1], len(blocks.values), len(y), 0))
        features, crosses, gram, directions = stacks
        state = gram, directions, np.empty(0), blocks.grams, blocks.values @ y.T
        return cls(blocks, y, float(np.vdot(y, y)) / y.size, [], features, crosses, *state)

    def plus(self, terms: Sequence[Term]) -> "Ridge":
        """Add these terms to a fit from which none was withdrawn."""
        return self._stacked(terms)._solved(len(self.terms))

    def refitted(self, terms: Sequence[Term], empty: "Ridge") -> "Ridge":
        """Fit these terms to the `empty` fit, with the products that this one knows already."""
        known = {id(term.features) for term in self.terms}
        whole = self._stacked([term for term in terms if id(term.features) not in known])
        places = {id(term.features): at for at, term in enumerate(whole.terms)}
        spans = (np.flatnonzero(whole._owners == places[id(term.features)]) for term in terms)
        rows = np.concatenate([np.empty(0, np.int64), *spans])
        is_same = np.array_equal(rows, np.arange(len(whole.gram)))
        return replace(
            empty,
            terms=list(terms),
            features=whole.features if is_same else whole.features[rows],
            crosses=whole.crosses if is_same else whole.crosses[rows],
            gram=np.hstack([whole.gram[np.ix_(rows, rows)], whole._with_y[rows]]),
        )._solved(0)

    def _stacked(self, terms: Sequence[Term]) -> "Ridge":
        """Append the terms' features and their products, and leave the solving for later."""
        if not terms:
            return self
        blocks, known = self.blocks, len(self.features)
        features = np.concatenate([self.features, *(term.features for term in terms)])
        each = [
            sums_of_products(term.features, blocks.values)
            if term.rows is None
            else blocks.crosses(term.rows)
            for term in terms
        ]
        crosses = np.concatenate([self.crosses, *each])
        new = [
            sums_of_products(features, term.features)
            if term.rows is None
            else crosses[:, term.rows]
            for term in terms
        ]
        gram = np.empty((len(features), len(features) + len(self.y)))
        gram[:known, :known], gram[:known, len(gram) :] = self.gram[:, :known], self._with_y
        gram[:, known : len(gram)] = np.concatenate(new, axis=1)
        gram[known:, :known] = gram[:known, known : len(gram)].T
        gram[known:, len(gram) :] = features[known:] @ self.y.T
        every = [*self.terms, *terms]
        return replace(self, terms=every, features=features, crosses=crosses, gram=gram)

    def _solved(self, first: int) -> "Ridge":
        """Find the directions of the terms from the `first` on."""
        gram, known = self.gram, len(self.directions)
        directions, start = np.zeros((len(gram), len(gram))), known
        directions[:known, :known] = self.directions
        for term in self.terms[first:]:
            own, seen = slice(start, start := start + term.width), slice(start)
            loadings = directions[seen, seen] @ gram[seen, own]
            sizes, axes = np.linalg.eigh(gram[own, own] - loadings.T @ loadings)
            left = -loadings.T @ directions[seen, seen]
            left[:, own] = np.eye(term.width)
            scales = np.sqrt(np.maximum(sizes, 0.0) + self.penalty(term))
            directions[own, seen] = (axes / scales).T @ left
        return replace(self, directions=directions[:known])._moved(directions[known:], 1.0)

    def without(self, term: Term) -> "Ridge":
        """Withdraw one term, and fit the others again."""
        at = self.terms.index(term)
        own = self.directions[:, self._owners == at]
        sizes, axes = np.linalg.eigh(own.T @ own)
        back = (own @ axes / np.sqrt(np.maximum(sizes, 1e-300))).T @ self.directions
        return replace(self, terms=self.terms[:at] + self.terms[at + 1 :])._moved(back, -1.0)

    def _moved(self, directions: FloatArray, sign: float) -> "Ridge":
        loadings, grams = self.crosses.T @ directions.T, self.grams.copy()
        update_grams(grams, *self.blocks.layout, loadings, -sign)
        return replace(
            self,
            directions=np.vstack([self.directions, directions]),
            signs=np.append(self.signs, np.full(len(directions), sign)),
            grams=grams,
            products=self.products - loadings @ (sign * directions @ self._with_y),
        )

    def penalty(self, term: Term) -> float:
        return max(self.noise / term.variance, LEAST_RIDGE * self.y.shape[1])

    def residuals(self, values: FloatArray, products: FloatArray | None = None) -> FloatArray:
        """What the fit's terms leave of these (count, rows) values, which have these products."""
        products = sums_of_products(self.features, values) if products is None else products
        weights = ((self.directions @ products).T * self.signs) @ self.directions
        return less_fit(values, weights, self.features)

    @lazy
    def left(self) -> FloatArray:
        return self.residuals(self.y, self._with_y)

    @lazy
    def has_long_tails(self) -> bool:
        return has_long_tails(self.left)

    @lazy
    def explained(self) -> FloatArray:
        """The products of the fitted outputs with the true ones."""
        along = self.directions @ self._with_y
        return (along.T * self.signs) @ along

    def gains(self) -> FloatArray:
        """How far each term lowers the sum of squared residuals of those before it."""
        along, weights, gains = self.directions @ self._with_y, np.zeros(self._with_y.shape), [0.0]
        for at in range(len(self.terms)):
            own = self._owners == at
            weights += self.directions[own].T @ along[own]
            shrinkage = self._penalties[self._owners] @ np.square(weights).sum(axis=1)
            gains.append(np.square(along[self._owners <= at]).sum() + shrinkage)
        return np.maximum(np.diff(gains), 0.0)

    def retuned(self, noise: float, count: int) -> list[Term]:
        """Give the first terms the priors that suit them together, by MacKay's (1992) updates."""
        owners, ridge, n = self._owners, self._penalties.copy(), self.y.shape[1]
        for _ in range(_RETUNINGS):
            inverse = np.linalg.inv(self.gram[:, : len(owners)] + np.diag(ridge[owners]))
            sizes = np.bincount(owners, np.square(inverse @ self._with_y).mean(axis=1))
            degrees = np.bincount(owners, 1 - ridge[owners] * inverse.diagonal())
            found = np.clip(noise * degrees / (sizes + 1e-300), LEAST_RIDGE * n, _MOST_RIDGE * n)
            ridge[:count] = found[:count]
        pairs = zip(self.terms, ridge, strict=True)
        return [replace(term, variance=noise / penalty) for term, penalty in pairs]

    def in_forward_order(self) -> list[Term]:
        """The terms, each the one that explains most of what those before it leave."""
        count, owners = len(self.gram), self._owners
        table = self.gram + np.eye(*self.gram.shape) * self._penalties[owners, None]
        edges = owners.searchsorted(np.arange(len(self.terms) + 1))
        waiting = {term: slice(*edges[at : at + 2]) for at, term in enumerate(self.terms)}

        def gain(term: Term) -> float:
            rows = table[own := waiting[term]]
            return float(np.vdot(rows[:, count:], np.linalg.solve(rows[:, own], rows[:, count:])))

        order = []
        while waiting:
            order.append(max(waiting, key=gain))
            own = waiting.pop(order[-1])
            table -= table[:, own] @ np.linalg.solve(table[own, own], table[own])
        return order

    @property
    def _with_y(self) -> FloatArray:
        return self.gram[:, len(self.gram) :]

    @lazy
    def _owners(self) -> IntArray:
        return np.repeat(np.arange(len(self.terms)), [term.width for term in self.terms])

    @lazy
    def _penalties(self) -> FloatArray:
        return np.array([self.penalty(term) for term in self.terms])
