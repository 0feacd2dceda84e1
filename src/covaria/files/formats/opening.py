"""The bytes of a file or stream, unpacked if they are compressed."""

import bz2
import gzip
import io
import lzma
import os
import platform
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

from covaria.basics import InputError
from covaria.data.memory import available_bytes
from covaria.files.formats.signatures import OPENING, format_of, format_of_folder, zarr_records
from covaria.files.limits import check_bytes
from covaria.files.options import Log
from covaria.text import some

Location: TypeAlias = str | os.PathLike[str] | IO[bytes]
Stamp: TypeAlias = tuple[str, list[tuple[int, int, int]]]
"""A stamp holds the machine that looked, and each file's size and times of change."""

_PIECE = 1 << 24
_TELLING_SIZE = 1 << 27
"""Once this much is unpacked, the ratio so far tells a file that is far too large."""
_HIDDEN = re.compile(r"(^|/)(\.|_[^=/]*(/|$))")
"""Writers start their own records with a dot or an underscore, but _year=2024 is a partition."""
_PACKINGS: dict[str, tuple[bytes, Any]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
}
DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)
"""Unpacking a broken file can raise any of these."""


def label_of(location: Location) -> str:
    if not isinstance(location, str | os.PathLike):
        return str(getattr(location, "name", "the stream"))
    return "standard input" if str(location) == "-" else os.fspath(location)


def load(location: Location, log: Log) -> bytes:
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
            content = _unzip(content, free, log)
    except InputError:
        raise
    except DAMAGE as error:
        raise InputError(f"the compressed data is damaged or cut short ({error})") from None
    if not content:
        raise InputError("it is empty")
    return content


def _read(location: Location, free: int) -> bytes:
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
            if not size or not path.is_file():  # The length of a pipe is unknown.
                return _drain(file, free)
            check_bytes(size, free)
            with unchanged(path):  # A mapped file would kill the process if it shrank.
                return file.read()
    except OSError as error:
        raise InputError((error.strerror or str(error)).lower()) from None


def parts_of(folder: Path) -> list[Path]:
    """List a folder's Parquet files, with part-2 before part-10."""

    def is_part(path: Path) -> bool:
        if not path.is_file() or _HIDDEN.search(path.relative_to(folder).as_posix()):
            return False
        if re.fullmatch(r"(\.c\d+)?", path.suffix):  # Hive's parts have no suffix, or a counter.
            with path.open("rb") as file:
                return file.read(4) == b"PAR1"
        return path.suffix in (".parquet", ".parq", ".pq")

    def order(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())

    if not (parts := sorted(filter(is_part, folder.rglob("*")), key=order)):
        raise InputError("it is a folder with no Parquet files")
    return parts


def format_in_place(path: Path) -> str | None:
    """Name the format of a folder, or of a file that is not packed. Text has none."""
    if os.path.isdir(path):
        return format_of_folder(path)
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with path.open("rb") as file:
        return format_of(file.read(OPENING))


def stamp_of(path: Path) -> Stamp:
    # A Zarr store has too many chunks to look at before each read, so its own records stand in.
    files = (zarr_records(path) or parts_of(path)) if path.is_dir() else [path]
    found = [one.stat() for one in files]
    return platform.node(), [(one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in found]


@contextmanager
def unchanged(path: Path | None, since: Stamp | None = None) -> Iterator[None]:
    """Refuse a file or folder that changes within the block, or has changed `since`."""
    if path is None:
        yield
        return
    before = stamp_of(path)
    # Another machine may hold a copy, of which only the sizes need agree.
    told = slice(None if since is None or since[0] == before[0] else 1)
    if since is not None and [one[told] for one in since[1]] != [one[told] for one in before[1]]:
        raise InputError("it has changed since it was scanned")
    try:
        yield
    finally:  # A change also explains any other error.
        if stamp_of(path) != before:
            raise InputError("it changed while it was being read; try again once it is whole")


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
        if "word/document.xml" in names:
            raise InputError("it is a Word document; save the table as CSV or in a workbook")
        if "[Content_Types].xml" in names or "mimetype" in names:
            return content
        if all(name.endswith(".npy") for name in names) and len(names) > 1:
            raise InputError("it is an .npz archive of several arrays; save one of them as .npy")
        if len(names) != 1:
            raise InputError(f"it is an archive of several files ({some(names)}); unpack it first")
        log.form.append("zip")
        return archive.read(names[0])
