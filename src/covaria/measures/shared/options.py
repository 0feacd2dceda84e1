"""Checks of a measure's options, made when it is created."""

from math import inf, isfinite
from numbers import Integral, Real

from covaria.basics import InputError


def _refuse(measure: object, option: str, wanted: str) -> InputError:
    value = getattr(measure, option)
    return InputError(f"{type(measure).__name__}'s {option} must be {wanted}, not {value!r}")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def check_positive(measure: object, option: str, *, or_none: bool = False) -> None:
    value = getattr(measure, option)
    if not ((value is None and or_none) or (_is_number(value) and value > 0)):
        raise _refuse(measure, option, "a positive number" + " or None" * or_none)


def check_range(
    measure: object, option: str, least: float, most: float = inf, *, whole: bool = False
) -> None:
    value = getattr(measure, option)
    if not (_is_number(value) and least <= value <= most) or (
        whole and not isinstance(value, Integral)
    ):
        bounds = f"of at least {least:g}" if most == inf else f"from {least:g} to {most:g}"
        raise _refuse(measure, option, f"a {'whole ' * whole}number {bounds}")


def check_choice(measure: object, option: str, *choices: object) -> None:
    if getattr(measure, option) not in choices:
        raise _refuse(measure, option, " or ".join(map(repr, choices)))
