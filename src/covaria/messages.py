"""Messages that hold the options they mention as data, so that each front end spells its own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

_NO_VALUE: Any = type


@dataclass(frozen=True)
class Option:
    """An option, by its keyword in Python.

    Python spells `Option("k")` as k, `Option("k", ...)` as k= and `Option("k", 3)` as k=3.
    """

    name: str
    value: Any = _NO_VALUE

    @property
    def has_value(self) -> bool:
        return self.value is not _NO_VALUE and self.value is not ...

    def __str__(self) -> str:
        if not self.has_value:
            return self.name + "=" * (self.value is ...)
        value = f'"{self.value}"' if isinstance(self.value, str) else repr(self.value)
        return f"{self.name}={value}"


class Message(str):
    """The text that a Python caller reads, joined from pieces of text and options."""

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> Self:
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, self.parts


def spelt(text: str | Option, spell: Callable[[Option], str]) -> str:
    """The text, with each option that it holds written by `spell`."""
    if isinstance(text, Option):
        return spell(text)
    return "".join(spelt(part, spell) for part in text.parts) if isinstance(text, Message) else text
