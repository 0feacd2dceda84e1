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
    """Something in a file was left out, merged or changed."""


def read_table(
    path: Location,
    *,
    columns: Iterable[str] | str | None = None,
    exclude: Iterable[str] | str = (),
    categorical: Iterable[str] | str = (),
    numeric: Iterable[str] | str = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header_row: int | None = None,
    date_format: str | None = None,
    sheet: str | int | None = None,
    transpose: bool = False,
    missing: Iterable[str | float] | str | float | None = None,
    keep_rows: bool = False,
    layer: str | None = None,
    zero: Iterable[str] | str = (),
    drop_rows: Iterable[str | int] | str | int = (),
) -> "pl.DataFrame":
    """Read a table as people save it, into a Polars frame.

    Parameters
    ----------
    path : path or binary file
        Delimited text, Excel, Parquet, Arrow, .npy, JSON Lines, ARFF, Stata, SPSS, SAS or .h5ad,
        compressed or not; the content tells which. It may also be a folder of Parquet parts,
        a .zarr store, or "-" for standard input.
    columns, exclude : names, optional
        The columns to keep and to leave out. A name may hold the wildcard ``*``.
    categorical : names, optional
        Columns to keep as text, even if they look like numbers or dates.
    numeric : names, optional
        Columns to read as numbers, even if they look like codes. Their words become missing.
    encoding : str, optional
        The text's encoding, where the one that is found is wrong.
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
        The file has a variable in each row and a sample in each column. `exclude` then also
        takes the file's columns that are no samples.
    missing : words or numbers, optional
        What means a missing cell, besides an empty one. Among labels it replaces NA, ? and so on.
    keep_rows : bool
        Keep every row below the header: totals, units, notes, empty lines and short rows.
    layer : str, optional
        The layer of an AnnData file to read in place of X, or "raw".
    zero : words, optional
        What means 0 among numbers, as a dash does in many official tables.
    drop_rows : numbers or text, optional
        The rows of a text file or a sheet to pass over, from 1: for example "2-4,30-".

    Returns
    -------
    polars.DataFrame
        The table, with its columns in the file's order and its missing cells as nulls.

    Raises
    ------
    InputError
        If the file is damaged, ambiguous or too large for the memory that is free.

    Warns
    -----
    ReadingWarning
        For whatever was left out, merged or changed. It names the option that keeps it.

    Examples
    --------
    >>> import io
    >>> read_table(io.BytesIO(b"item;cost\\ntea;1,50\\ncake;1.200,00\\n")).rows()
    [('tea', 1.5), ('cake', 1200.0)]
    """
    from covaria.files.tables import read_file

    words = None if missing is None else _texts(missing)
    options = FileOptions(
        encoding,
        delimiter,
        decimal,
        header_row,
        date_format,
        sheet,
        transpose,
        words,
        keep_rows,
        layer,
        _texts(zero),
        _texts(drop_rows),
    )
    kept = None if columns is None else _texts(columns)
    wanted = Wanted(kept, _texts(exclude), (), _texts(categorical), _texts(numeric))
    reading = read_file(path, options, wanted)
    for caution in reading.log.cautions:
        warnings.warn(caution, ReadingWarning, stacklevel=2)
    return reading.frame


def _texts(names: object) -> list[str]:
    is_many = isinstance(names, Iterable) and not isinstance(names, str)
    return [str(name) for name in (names if is_many else [names])]  # type: ignore[attr-defined]
