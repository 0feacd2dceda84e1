"""A first rotation for ICA, by FastICA's iteration with a nonlinearity fitted to each source.

Hyvarinen's (1999) symmetric step is most accurate when its nonlinearity is the source's own score
function, -p'/p. That is fitted by least squares in a small basis (Pham and Garat, 1997).
"""

import numpy as np

from covaria.basics import FloatArray
from covaria.executors.threads import heed_stop

_MOST_STEPS = 100
_SETTLED = 0.05
"""A step of this many standard errors is too small to matter."""
_CENTRES, _STEEPNESS = np.linspace(-1.5, 1.5, 5)[:, None], 2.5
_EVIDENCE = 2.0
"""Terms beyond tanh count once they explain this many times what chance would. After a change
to these constants, run the benchmark `residual_ica`."""


def first_rotation(signals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Find the rotation of whitened signals in rows, and the precision of each plane's angle."""
    rotation = np.eye(len(signals))
    for fine in (False, True):  # a dense mixture is nearly normal, so its fine detail is noise
        for _ in range(_MOST_STEPS):
            heed_stop()
            turn, precision = _step(rotation @ signals, fine)
            rotation = turn @ rotation
            if np.abs(np.triu(turn, 1) * precision).max() < _SETTLED:
                break
    return rotation, precision


def _step(signals: FloatArray, fine: bool) -> tuple[FloatArray, FloatArray]:
    """The next turn, and one over the standard error of each of its angles."""
    count, n = signals.shape
    scores, information = np.empty_like(signals), np.empty(count)
    for k, signal in enumerate(signals):
        scores[k], information[k] = _score_function(signal, fine)
    left, _, right = np.linalg.svd(np.diag(information) - scores @ signals.T / n)
    return left @ right, np.sqrt(n * (information[:, None] + information))


def _score_function(signal: FloatArray, fine: bool) -> tuple[FloatArray, float]:
    """The score less its linear part, and the Fisher information beyond a normal's."""
    n = len(signal)
    functions, slopes = _basis(signal, fine)
    linear = functions @ signal / n
    functions -= functions.mean(axis=1, keepdims=True) + linear[:, None] * signal
    slopes -= linear[:, None]
    # The ridge keeps a source with two or three values from seeming infinitely informative.
    covariance = (functions @ functions.T + np.eye(len(functions))) / n
    orthonormal = np.linalg.inv(np.linalg.cholesky(covariance))
    slopes = orthonormal @ slopes
    fitted = slopes.mean(axis=1)  # by parts, a function's product with the score is its mean slope
    weights = fitted.copy()
    if fine:
        chance = slopes.var(axis=1) / n
        for terms in (slice(1, 2), slice(2, None)):  # James and Stein's shrinkage
            explained = max(float(fitted[terms] @ fitted[terms]), 1e-300)
            weights[terms] *= max(1 - _EVIDENCE * chance[terms].sum() / explained, 0.0)
    return weights @ orthonormal @ functions, float(weights @ fitted)


def _basis(signal: FloatArray, fine: bool) -> tuple[FloatArray, FloatArray]:
    """Functions and their slopes: one for the tails, one for skew, and steps for cusps or modes."""
    odd = np.tanh(signal)
    even = 1 - odd * odd
    steps = np.tanh(_STEEPNESS * (signal - _CENTRES[: len(_CENTRES) * fine]))
    return (
        np.vstack([odd, even, steps]),
        np.vstack([even, -2 * odd * even, _STEEPNESS * (1 - steps * steps)]),
    )
