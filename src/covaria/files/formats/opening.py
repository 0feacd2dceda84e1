"""The bytes of a file or stream, unpacked if they are compressed."""

import bz2
import gzip
import io
import lzma
import mmap
import os
import re
import sys
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, TypeAlias

from covaria.basics import InputError
from covaria.data.memory import available_bytes
from covaria.files.limits import check_bytes
from covaria.files.options import Log
from covaria.text import some

Location: TypeAlias = str | os.PathLike[str] | IO[bytes]
Content: TypeAlias = bytes | mmap.mmap
"""A file is mapped, as a copy of a long one takes time and memory. A slice of either is bytes."""

_PIECE = 1 << 24
_TELLING_SIZE = 1 << 27
"""Once this much is unpacked, the ratio so far tells a file that is far too large."""
_PACKINGS: dict[str, tuple[bytes, Any]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
}
DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)
"""What unpacking a broken file can raise."""


def label_of(location: Location) -> str:
    if not isinstance(location, str | os.PathLike):
        return str(getattr(location, "name", "the stream"))
    return "standard input" if str(location) == "-" else os.fspath(location)


def load(location: Location, log: Log) -> Content:
    """A workbook, which is a zip archive too, is checked for size and stays packed."""
    free = available_bytes()
    content = _read(location, free)
    try:
        for name, (magic, unpack) in _PACKINGS.items():
            if re.match(magic, content):
                log.form.append(name)
                packed = io.BytesIO(content)
                content = _drain(unpack(packed), free, packed, len(content))
        if content[:4] == b"PK\x03\x04":
            content = _unzip(content[:], free, log)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"the compressed data is damaged or cut short ({error})") from None
    if not content:
        raise InputError("it is empty")
    return content


def _read(location: Location, free: int) -> Content:
    try:
        if not isinstance(location, str | os.PathLike):
            if isinstance(location, io.TextIOBase) or not hasattr(location, "read"):
                raise TypeError("read_table takes a path, or a file that is open in binary mode")
            return _drain(location, free)
        if str(location) == "-":
            return _drain(sys.stdin.buffer, free)
        path = Path(location).expanduser()
        with path.open("rb") as file:
            size = path.stat().st_size
            if not size or not path.is_file():  # a pipe, whose length nobody knows
                return _drain(file, free)
            check_bytes(size, free)
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise InputError((error.strerror or str(error)).lower()) from None


def _drain(stream: IO[bytes], free: int, packed: IO[bytes] | None = None, size: int = 0) -> bytes:
    content = io.BytesIO()
    while piece := stream.read(_PIECE):
        content.write(piece)
        check_bytes(content.tell(), free, "it holds more than")
        if packed is not None and content.tell() >= _TELLING_SIZE:
            half_of_projected = content.tell() * size / packed.tell() / 2
            sample = piece[: 1 << 16]
            cells = half_of_projected * len(re.findall(rb"[,;\t\n]", sample)) / len(sample)
            check_bytes(half_of_projected, free, "at this rate it unpacks to more than", cells)
    return content.getvalue()


def _unzip(content: bytes, free: int, log: Log) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        # zipfile never yields more than a member's declared size.
        check_bytes(sum(member.file_size for member in archive.infolist()), free, "it unpacks to")
        names = [name for name in archive.namelist() if not re.search("/$|^__MACOSX/", name)]
        if "[Content_Types].xml" in names or "mimetype" in names:
            return content
        if len(names) != 1:
            raise InputError(f"it is an archive of several files ({some(names)}); unpack it first")
        log.form.append("zip")
        return archive.read(names[0])
