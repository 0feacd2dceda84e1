"""The estimators by name: their options, the data that each fits, and the automatic choice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.basics import FloatArray, InputError
from covaria.checks import check_choice, check_count, check_positive
from covaria.messages import Option
from covaria.noise import differences, neighbours, smoothing, spline
from covaria.noise.design import Design
from covaria.text import keyword, unknown

FEWEST_ROWS = 10
"""Below this there is too little to choose a penalty or to extrapolate from."""
MULLER_ROWS = 20_000
"""Beyond three dimensions Muller's statistic takes quadratic time, which is long from here on."""


@dataclass(frozen=True)
class NoiseMethod:
    title: str
    estimate: Callable[..., FloatArray]
    least_rows: int
    options: tuple[str, ...] = ()
    one_input: bool = False


METHODS = {
    "rice": NoiseMethod("Rice's first differences", differences.rice, 2, (), True),
    "gasser": NoiseMethod("Gasser's three-point residuals", differences.gasser, 3, (), True),
    "optimal": NoiseMethod(
        "an optimal difference sequence", differences.optimal, 3, ("order",), True
    ),
    "polynomial": NoiseMethod(
        "polynomial differences", differences.polynomial, 3, ("order",), True
    ),
    "grid": NoiseMethod("Munk's differences on a grid", differences.grid, 3, ("order",)),
    "hall_marron": NoiseMethod(
        "Hall and Marron's residuals", smoothing.hall_marron, 3, ("bandwidth",)
    ),
    "spline": NoiseMethod("a smoothing spline", spline.spline, 4, ("smoothing",), True),
    "tong_wang": NoiseMethod(
        "Tong and Wang's regression", differences.tong_wang, 3, ("order",), True
    ),
    "delta": NoiseMethod("the Delta test", neighbours.delta, 2),
    "gamma": NoiseMethod(
        "the Gamma test", neighbours.gamma, neighbours.GAMMA_NEIGHBOURS + 1, ("neighbours",)
    ),
    "muller": NoiseMethod("Muller's U-statistic", smoothing.muller, 2, ("bandwidth", "debias")),
}


class Estimator:
    """A method and its options, checked. An option of None is one that was not given."""

    def __init__(self, method: str, **options: Any) -> None:
        self.name = keyword(method)
        self.options = {name: value for name, value in options.items() if value is not None}
        if self.name not in (names := ["auto", *METHODS]):
            raise InputError(unknown("method", method, names))
        if self.name == "auto" and self.options.keys() & METHODS["muller"].options:
            self.name = "muller"
        for option, value in self.options.items():
            takers = [name for name, one in METHODS.items() if option in one.options]
            if not takers:
                known = {name for one in METHODS.values() for name in one.options}
                raise InputError(unknown("option", option, sorted(known)))
            _check_option(option, value)
            if self.name not in takers:
                raise InputError(
                    f'"{self.name}" takes no ',
                    Option(option),
                    f"; leave it out, or use {' or '.join(takers)}",
                )

    def choose(self, design: Design) -> str:
        """The method to use, once it is known to fit these inputs."""
        name = automatic(design) if self.name == "auto" else self.name
        method = METHODS[name]
        if method.one_input and design.dimension > 1:
            raise InputError(
                f'"{name}" takes one numeric input, not {design.dimension} dimensions; '
                'use "muller", "gamma" or "delta"'
            )
        span = self.options.get("order") or self.options.get("neighbours")
        needed = span + 1 if span else method.least_rows
        if design.n < needed:
            raise InputError(
                f'"{name}" needs at least {needed} rows, not {design.n}; "delta" needs only 2'
            )
        if name in ("tong_wang", "gamma") and span == 1:
            raise InputError(f'"{name}" fits a line, so needs at least 2 points; use "delta"')
        if name == "spline" and len(design.sites) < 3:
            raise InputError('"spline" needs at least 3 different values of x; use "delta"')
        if name in ("optimal", "polynomial") and (span or 0) > differences.MAX_ORDER:
            raise InputError(f'the order of "{name}" may be at most {differences.MAX_ORDER}')
        return name

    def estimate(self, design: Design, y: FloatArray) -> FloatArray:
        """The noise variance of each column of y."""
        method = METHODS[self.choose(design)]
        estimates = method.estimate(design, design.gather(y), **self.options)
        return np.maximum(estimates, 0.0) if self.name == "auto" else estimates


def automatic(design: Design) -> str:
    """The most accurate method in the benchmark `residual_accuracy`, where time allows."""
    if design.n < FEWEST_ROWS:
        return "delta"
    if design.dimension == 1 and len(design.sites) >= 3:
        return "spline"
    return "gamma" if design.dimension > 3 and design.n > MULLER_ROWS else "muller"


def _check_option(name: str, value: Any) -> None:
    if name == "debias":
        check_choice(name, bool(value) if isinstance(value, np.bool_) else value, (True, False))
    else:
        (check_count if name in ("order", "neighbours") else check_positive)(name, value)
