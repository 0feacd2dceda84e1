"""What tells the formats that store their columns' types, for the reader and the scanner alike."""

import re

from covaria.basics import InputError

PANDAS_INDEX = re.compile(r"__index_level_\d+__")

_MAGIC = {b"PAR1": "Parquet", b"ARROW1": "Arrow", b"\xff" * 4: "Arrow", b"\x93NUMPY": ".npy"}


def format_of(content: bytes) -> str | None:
    """From the first 8 bytes."""
    is_text = re.match(rb"[ -~\t\r\n]{8}", content)  # a text file may start with the name PAR1
    found = [name for magic, name in _MAGIC.items() if content.startswith(magic)]
    return found[0] if found and not is_text else None


def damaged(name: str, error: BaseException) -> InputError:
    if isinstance(error, ValueError) and re.search("(?i)object arrays|Python objects", str(error)):
        return InputError("it holds pickled Python objects, which are unsafe to load")
    cause = str(error).partition("\n")[0]
    return InputError(f"this {name} file is damaged or cut short ({cause})")
