"""What tells the formats apart, for the reader and the scanner alike."""

import re
from pathlib import Path

from covaria.basics import InputError
from covaria.messages import Message, Option

OPENING = 1 << 16
"""This many leading bytes are enough to tell a format."""

_BOM = rb"(?:\xef\xbb\xbf)?"
_REMARKS = _BOM + rb"(?:(?:#|//|```).*\n)*+"
_READ = {
    "Parquet": rb"(?![ -~\t\r\n]{8})PAR1",  # A text file may start with the name PAR1.
    "Arrow": rb"ARROW1\0|\xff{4}",
    ".npy": rb"\x93NUMPY",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "JSON Lines": _REMARKS + rb'\s*\{[ \t]*"[^"\n]*"[ \t]*:(?:.*\}[ \t\r]*(?:\n|\Z)|.{60000})',
    "JSON": _REMARKS + rb'\s*\[\s*\{\s*"[^"]*"\s*:',
    "ARFF": _BOM + rb"(?i:(?:\s*+%.*+)*+\s*+@relation\s)",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]@\(#\)",
    "SPSS portable": rb"(?s:.{456,470})SPSSPORT",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "AnnData": rb"\x89HDF\r\n",
}
_NOT_READ = {
    "JSON, but no list of records": _BOM + rb'\s*(?:\{\s*"[^"]*"\s*:|\[\s*\n|\[\s*\[)',
    "HTML or XML": _BOM + rb"(?i:\s*<(?:!doctype|html|table|\?xml)\b)",
    "a PDF document": rb"%PDF-\d",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*",
    "an SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb"(?s:.{8})DUCK[\0-\x7f]\0",
    "R data (.rds or .RData)": rb"RD[XAB][23]\n|X\n\0\0\0[\x02\x03]",
    "a Python pickle, which is unsafe to load": rb"\x80[\x02-\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "NetCDF": rb"CDF[\x01\x02\x05]",
    "FITS": rb"SIMPLE  = {20}T",
    "Avro": rb"Obj\x01",
    "ORC": rb"ORC[\0-\x08\x0e-\x1f]",
    "Feather, version 1": rb"FEA1\0",
    "a Matrix Market file": rb"%%MatrixMarket",
    "a SAS catalogue of value labels": rb"\0{12}\xc2\xea\x81\x63",
    "a tar archive": rb"(?s:.{257})ustar[\0 ]",
    "packed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "packed with 7-Zip, RAR or LZ4": rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18",
}
_VERSIONED = {
    "Delta Lake": ("_delta_log", "polars.read_delta"),
    "Iceberg": ("metadata/*.metadata.json*", "polars.scan_iceberg"),
    "Hudi": (".hoodie", "the package hudi"),
}
"""These tables keep superseded files. Each is listed with what marks it and what can read it."""
NOT_TEXT = Message(
    "it is binary in an unknown format, or text that needs ", Option("encoding", ...)
)


def format_of(opening: bytes) -> str | None:
    """Name the format, or return None for text. A known format that is not read is refused."""
    for name, magic in (_READ | _NOT_READ).items():
        if re.match(magic, opening):
            if name in _NOT_READ:
                raise InputError(f"it is {name}; save the table as CSV or Parquet")
            return name
    return None


def format_of_folder(folder: Path) -> str:
    """A table that keeps its history is refused, and so is a folder inside it or around it."""
    if zarr_records(folder):
        return "AnnData"
    for name, (mark, reader) in _VERSIONED.items():
        around = (found for parent in folder.resolve().parents for found in parent.glob(mark))
        if any(folder.rglob(mark)) or any(around):
            raise InputError(
                f"it holds files of a table in {name} format, and only the table's log says which "
                f"are still live; read it with {reader}, and save the result as Parquet elsewhere"
            )
    return "Parquet"


def zarr_records(folder: Path) -> list[Path]:
    return [*folder.glob("zarr.json"), *folder.glob(".zgroup")]


def damaged(name: str, error: BaseException) -> InputError:
    if isinstance(error, ValueError) and re.search("(?i)object arrays|Python objects", str(error)):
        return InputError("it holds pickled Python objects, which are unsafe to load")
    cause = str(error).partition("\n")[0][:200]
    return InputError(f"this {name} file is damaged or cut short ({cause})")
