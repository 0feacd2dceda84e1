"""Lets commands share options: a parameter whose type is a dataclass stands for its fields."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

settings: ContextVar[dict[str, str]] = ContextVar("settings")
"""The running command's options that differ from their defaults, without a path or address."""


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command with a flat signature, which is what Typer reads."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in own.items() if is_dataclass(one.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [one for name, one in own.items() if name not in groups]
    flat += [one for parameters in members.values() for one in parameters.values()]

    def run(**values: Any) -> None:
        settings.set(
            {
                "--" + one.name.replace("_", "-"): _spelt(values[one.name])
                for one in flat
                if values[one.name] != one.default
                and not isinstance(values[one.name], Path)
                and one.name != "scheduler"
            }
        )
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in members[name]})
        command(**values)

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {one.name: one.annotation for one in flat}
    keywords = [one.replace(kind=one.KEYWORD_ONLY) for one in flat]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    return run


def _spelt(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, list) else str(value)
