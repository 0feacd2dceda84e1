"""Prints a result as a table, CSV or JSON."""

import json
import sys
from enum import StrEnum

from covaria.tasks.results import Result


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def show(result: Result, format: Format) -> None:
    if format is Format.TABLE:
        print(result)
    elif format is Format.CSV:
        sys.stdout.write(result.to_polars().write_csv())
    else:
        print(json.dumps(result.details() | {"results": result.to_polars().to_dicts()}, indent=2))
