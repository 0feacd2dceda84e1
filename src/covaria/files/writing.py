"""Output files, which replace an older one only once they are whole."""

import gzip
import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from covaria.basics import InputError

if TYPE_CHECKING:
    import polars as pl

TABLE_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".arrow", ".feather")

# A spreadsheet runs a cell that starts like this, unless it is a plain number or a lone sign.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^[+-]?(\d+\.?\d*([eE][+-]?\d+)?)?$"


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` if the block ends well."""
    try:
        if path.exists() and not path.is_file():  # A device or a pipe must stay what it is.
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        draft = target.with_name(f".covaria-{secrets.token_hex(6)}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def delimited_text(frame: "pl.DataFrame", separator: str = ",", header: bool = True) -> str:
    """Write CSV in which text that a spreadsheet would run as a formula gains an apostrophe."""
    import polars as pl

    def defused(cells: pl.Series) -> pl.Series:
        risky = cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)
        quoted = ("'" + cells).alias(cells.name) if risky.any() else cells
        return quoted.zip_with(risky.fill_null(False), cells)

    def writable(column: pl.Series) -> pl.Series:
        if column.dtype == pl.Duration:
            return column.dt.total_microseconds() / 1e6
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            return defused(column.cast(pl.String))
        return column

    body = pl.DataFrame([writable(column.alias(str(at))) for at, column in enumerate(frame)])
    names = defused(pl.Series(frame.columns, dtype=pl.String)).to_frame().transpose()
    parts = [names, body] if header else [body]
    return "".join(part.write_csv(separator=separator, include_header=False) for part in parts)


def write_table(frame: "pl.DataFrame", path: Path) -> None:
    """Write the format that the name ends with, which is one of `TABLE_SUFFIXES`."""
    name = path.name.lower()
    with replacing(path) as file:
        if name.endswith((".parquet", ".arrow", ".feather")):
            stored = io.BytesIO()  # Polars would report a full disk as an error of its own
            (frame.write_parquet if name.endswith(".parquet") else frame.write_ipc)(stored)
            file.write(stored.getbuffer())
        else:
            is_tabbed = name.removesuffix(".gz").endswith(".tsv")
            content = delimited_text(frame, "\t" if is_tabbed else ",").encode()
            file.write(gzip.compress(content, mtime=0) if name.endswith(".gz") else content)
