"""The checks of options. Each names the option, what it takes and what it was given."""

from collections.abc import Collection
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any

from covaria.basics import InputError
from covaria.messages import Option

Name = str | tuple[object, str]
"""A task's keyword; or a measure and one of its fields."""


def check_choice(name: Name, value: Any, choices: Collection[object]) -> None:
    if not any(value is one or (isinstance(value, str | Real) and value == one) for one in choices):
        *others, last = (f'"{one}"' if isinstance(one, str) else repr(one) for one in choices)
        raise _refusal(name, value, f"{', '.join(others)} or {last}")


def check_count(name: Name, value: Any, least: int = 1, most: float = inf) -> None:
    """None stands for the default, and passes; so it does in `check_positive`."""
    if value is not None:
        check_range(name, value, least, most, whole=True)


def check_positive(name: Name, value: Any, most: float = inf) -> None:
    if value is not None and not (_is_number(value) and 0 < value <= most):
        wanted = "a positive number" if most == inf else f"above 0 and at most {most:g}"
        raise _refusal(name, value, wanted)


def check_range(
    name: Name, value: Any, least: float = -inf, most: float = inf, *, whole: bool = False
) -> None:
    if _is_number(value) and least <= value <= most and (isinstance(value, Integral) or not whole):
        return
    bounds = f" from {least:,} to {most:,}" if most < inf else f" of at least {least:,}"
    raise _refusal(name, value, f"a {'whole ' * whole}number{bounds * (least > -inf)}")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def _refusal(name: Name, value: Any, wanted: str) -> InputError:
    subject = Option(name) if isinstance(name, str) else f"{type(name[0]).__name__}'s {name[1]}"
    return InputError(subject, f" must be {wanted}, not {value!r}")
