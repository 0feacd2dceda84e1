"""The residuals of a cubic smoothing spline (Buckley, Eagleson and Silverman, 1988), in O(n)."""

import numpy as np

from covaria.basics import FloatArray
from covaria.executors.threads import tracked
from covaria.kernels.cpu.spline import solve_process
from covaria.noise.design import Design, Outputs

PENALTIES = 10.0 ** np.arange(2, -60, -0.5)
"""Per row, from a straight line downwards."""
_COMPLEX_STEP = 1e-20


def spline(design: Design, outputs: Outputs, smoothing: float | None = None) -> FloatArray:
    """|(I - A) y|^2 / tr (I - A)^2. By default each output's penalty minimises its GCV score."""
    if smoothing is not None:
        squares, _, freedom = _fit(design, outputs, smoothing)
        return squares / freedom
    best, estimates = np.full((2, outputs.means.shape[1]), np.inf)
    for penalty in tracked(PENALTIES, len(PENALTIES), "Fitting splines"):
        squares, trace, freedom = _fit(design, outputs, design.n * penalty)
        # Near interpolation a few close pairs decide the score, which can then dip by chance.
        if trace < design.n / 2 and np.isfinite(best).all():
            break
        score = squares / trace**2
        estimates, best = np.where(score < best, squares / freedom, estimates), np.fmin(best, score)
        if design.n - trace > len(design.sites) - 1e-3:
            break
    return estimates


def _fit(design: Design, outputs: Outputs, penalty: float) -> tuple[FloatArray, float, float]:
    """|(I - A) y|^2, tr (I - A) and tr (I - A)^2, with x scaled to [0, 1].

    The last is t - dt / d log(penalty) for the first trace t, and a complex step in the penalty
    gives that derivative to full precision.
    """
    x = design.sites[:, 0]
    x = (x - x[0]) / (x[-1] - x[0])
    noise = (penalty / design.counts * (1 + 1j * _COMPLEX_STEP)).astype(np.complex128)
    line = np.array([np.ones_like(x), x])
    solved = np.ascontiguousarray(np.vstack([line, outputs.means.T]), np.complex128)
    diagonal = np.empty_like(noise)
    solve_process(np.diff(x, append=1.0), noise, solved, diagonal)

    # A straight line goes unpenalised: project it out by generalised least squares.
    projection = np.linalg.solve(line @ solved[:2].T, solved[:2])
    residuals = (noise * (solved[2:] - solved[2:] @ line.T @ projection)).real
    trace = noise @ (diagonal - (solved[:2] * projection).sum(axis=0)) + (design.n - len(x))
    squares = residuals**2 @ design.counts + design.pure_error(outputs)
    return squares, trace.real, trace.real - trace.imag / _COMPLEX_STEP
