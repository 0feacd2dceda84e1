"""A ridge regression on a few terms, worked out from their Gram matrix.

`features` and y are (count, rows). `owners` gives the term of each feature, and `ridge` the penalty
of each term.
"""

import numpy as np

from covaria.basics import BoolArray, FloatArray, IntArray

LEAST_RIDGE = 1e-12
"""Per row. It only keeps copies of a column from making the fit singular."""
_MOST_RIDGE, _RETUNINGS = 1e3, 8


def retuned(
    features: FloatArray,
    y: FloatArray,
    owners: IntArray,
    ridge: FloatArray,
    noise: float,
    is_free: BoolArray,
) -> FloatArray:
    """The penalties that suit the terms together, by MacKay's (1992) updates."""
    gram, products, n = features @ features.T, features @ y.T, y.shape[1]
    for _ in range(_RETUNINGS):
        inverse = np.linalg.inv(gram + np.diag(ridge[owners]))
        sizes = np.bincount(owners, np.square(inverse @ products).mean(axis=1))
        degrees = np.bincount(owners, 1 - ridge[owners] * inverse.diagonal())
        found = np.clip(noise * degrees / (sizes + 1e-300), LEAST_RIDGE * n, _MOST_RIDGE * n)
        ridge = np.where(is_free, found, ridge)
    return ridge


def withdrawn(features: FloatArray, owners: IntArray, ridge: FloatArray, term: int) -> FloatArray:
    """The directions that go back into the residuals when one term leaves the fit."""
    own, gram = np.flatnonzero(owners == term), features @ features.T + np.diag(ridge[owners])
    inverse = np.linalg.solve(gram, np.eye(len(gram))[:, own])
    sizes, axes = np.linalg.eigh(inverse[own])
    return (inverse @ axes / np.sqrt(np.maximum(sizes, 1e-300))).T @ features


def sweep_order(
    features: FloatArray, y: FloatArray, owners: IntArray, ridge: FloatArray
) -> list[int]:
    """The terms, each the one that explains most of what those before it leave."""
    gram, products = features @ features.T + np.diag(ridge[owners]), features @ y.T
    edges = owners.searchsorted(np.arange(len(ridge) + 1))
    waiting = {term: slice(edges[term], edges[term + 1]) for term in range(len(ridge))}
    order = []
    while waiting:
        gains = {
            term: np.vdot(products[own], np.linalg.solve(gram[own, own], products[own]))
            for term, own in waiting.items()
        }
        order.append(max(gains, key=gains.__getitem__))
        own = waiting.pop(order[-1])
        weights = np.linalg.solve(gram[own, own], gram[own]).T
        gram, products = gram - weights @ gram[own], products - weights @ products[own]
    return order
