"""Small files, made and read in one line."""

import io
import tempfile
import warnings
from pathlib import Path

import xlsxwriter

from covaria import ReadingWarning, read_table


def lines_of(*rows):
    return "\n".join(rows).encode()


def saved(write):
    out = io.BytesIO()
    write(out)
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return out.getvalue()


def read(content, **options):
    if isinstance(content, Path):
        return read_table(content, **options)
    content = content.encode() if isinstance(content, str) else content
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (path := Path(folder, "table")).write_bytes(content)
        return read_table(path, **options)


def told(content, **options):
    """The frame, and its warnings as one text."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ReadingWarning)
        frame = read(content, **options)
    remarks = "\n".join(str(warning.message) for warning in caught)
    assert " --" not in remarks.replace("---", "")  # a program is told keywords
    return frame, remarks
