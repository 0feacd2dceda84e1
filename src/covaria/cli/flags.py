"""The library's options, as the command spells them."""

import shlex

from covaria.messages import Option, spelt

_FLAGS = {
    "client": "scheduler",
    "groups": "group",
    "k": "top",
    "rng": "seed",
    "top_pairs": "top",
}
"""Those that are not simply the keyword with hyphens."""


def with_flags(text: str) -> str:
    return spelt(text, _as_flag)


def _as_flag(option: Option) -> str:
    name = _FLAGS.get(option.name, option.name).removeprefix("n_").replace("_", "-")
    if not option.has_value or option.value is True:
        return f"--{name}"
    if option.value is False:
        return f"--no-{name}"
    values = option.value if isinstance(option.value, list) else [option.value]
    return " ".join(f"--{name} {shlex.quote(str(value))}" for value in values)
