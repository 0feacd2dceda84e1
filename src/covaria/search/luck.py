"""Where chance does more for a fit than normal theory says, and by how much."""

import numpy as np

from covaria.basics import FloatArray, IntArray
from covaria.executors.products import sums_of_products
from covaria.search.ridge import Ridge, has_long_tails


def marked_down(
    log_factor: float,
    fit: Ridge,
    features: FloatArray,
    rows: slice | None,
    prior: float,
    is_pair: bool,
) -> float:
    """The log Bayes factor for adding these features, less what a few rows could give by luck."""
    if log_factor <= 0 or not (is_pair or fit.has_long_tails):
        return log_factor
    crosses = sums_of_products(fit.features, features) if rows is None else fit.crosses[:, rows]
    loadings, along = fit.directions @ crosses, features @ fit.left.T
    gram = features @ features.T - (loadings.T * fit.signs) @ loadings
    weights = np.linalg.solve(gram + np.eye(len(gram)) / prior, along)
    output = int((weights * along).sum(axis=0).argmax())
    best = weights[:, [output]]
    fitted, errors = fit.residuals(best.T @ features, crosses @ best)[0], fit.left[output]
    return (
        log_factor * tail_share(fitted, errors) * (spread_share(fitted, errors) if is_pair else 1)
    )


def spread_share(fit: FloatArray, errors: FloatArray) -> float:
    """How much of its evidence a fit keeps, if it lies where the errors are large (White, 1980)."""
    ours, theirs = np.square(fit), np.square(errors - fit)
    return min(
        1.0, float(ours.mean() * theirs.mean() + 1e-300) / float((ours * theirs).mean() + 1e-300)
    )


def tail_share(fit: FloatArray, errors: FloatArray) -> float:
    """How much of its normal evidence a product keeps, by Chernoff's bound for shuffled errors.

    A rare flag that meets a rare class twice is far likelier than the normal tail says.
    """
    fit, errors = (one / (one.std() or 1.0) for one in (fit - fit.mean(), errors - errors.mean()))
    n, total = len(fit), float(fit @ errors)
    if total <= 0 or not (has_long_tails(fit) and has_long_tails(errors)):
        return 1.0
    (levels, counts), (values, weights) = map(_histogram, (fit, errors))
    products = np.outer(levels, values)
    # Under long tails the best slope is far below the normal law's: near one over the top product.
    halvings = max(6.0, np.log2(total / n * products.max()) + 1)
    slopes = total / n * 2.0 ** -np.arange(0, halvings, 0.5)
    powers = np.minimum(slopes[:, None, None] * products, 600)
    rate = (slopes * total - np.log(np.exp(powers) @ weights / n) @ counts).max()
    return float(np.clip(rate / (total**2 / (2 * n)), 0.0, 1.0))


def _histogram(values: FloatArray) -> tuple[FloatArray, IntArray]:
    bins = ((values - values.min()) / np.ptp(values) * 31).astype(np.int64)
    counts = np.bincount(bins)
    return np.bincount(bins, values)[counts > 0] / counts[counts > 0], counts[counts > 0]
