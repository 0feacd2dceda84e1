"""`read_table`: the command line's reader, for programs."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING

from covaria.files.formats.opening import Location
from covaria.files.options import FileOptions
from covaria.files.wanted import Wanted

if TYPE_CHECKING:
    import polars as pl


class ReadingWarning(UserWarning):
    """A file was read on a judgement that may change a result."""


def read_table(
    path: Location,
    *,
    columns: Iterable[str] | str | None = None,
    exclude: Iterable[str] | str = (),
    categorical: Iterable[str] | str = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    date_format: str | None = None,
    sheet: str | int | None = None,
    transpose: bool = False,
    missing: Iterable[str] | str | None = None,
) -> "pl.DataFrame":
    """Read a table as people save it, into a Polars frame.

    Parameters
    ----------
    path : path or binary file
        Delimited text, Parquet, Arrow, Excel or .npy, compressed or not. The content tells which.
        "-" is standard input.
    columns, exclude : names, optional
        The columns to keep and to leave out. A name may hold the wildcard ``*``.
    categorical : names, optional
        Columns to keep as text, even if they look like numbers or dates.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.
    delimiter : str, optional
    decimal : {".", ","}, optional
        Settles numbers such as 1,234.
    header_row : int, optional
        The row that holds the names, from 1; or 0 if none does.
    date_format : str, optional
        A strftime format. It also settles dates such as 01/02/2024.
    sheet : str or int, optional
        A workbook's sheet, by name or from 1.
    transpose : bool
        The file has a variable in each row and a sample in each column.
    missing : words, optional
        What means a missing cell among labels, besides an empty one, in place of NA, ? and so on.

    Raises
    ------
    InputError
        If the file is damaged, ambiguous or too large for the memory that is free.

    Warns
    -----
    ReadingWarning
        If stray words became missing values, a row of units or totals was left out, and the like.

    Examples
    --------
    >>> import io
    >>> read_table(io.BytesIO(b"Prices\\n\\nitem;cost\\ntea;1,50\\ncake;1.200,00\\n")).rows()
    [('tea', 1.5), ('cake', 1200.0)]
    """
    from covaria.files.tables import read_file

    words = None if missing is None else _texts(missing)
    options = FileOptions(
        encoding, delimiter, decimal, header_row, date_format, sheet, transpose, words
    )
    kept = None if columns is None else _texts(columns)
    reading = read_file(path, options, Wanted(kept, _texts(exclude), (), _texts(categorical)))
    for caution in reading.log.cautions:
        warnings.warn(caution, ReadingWarning, stacklevel=2)
    return reading.frame


def _texts(names: Iterable[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]
