"""Reads a table from CSV or Parquet."""

from pathlib import Path
from typing import Any

from covaria.basics import InputError


def read_table(path: str | Path) -> Any:
    """A Polars frame with the file's columns."""
    import polars as pl

    path = Path(path)
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".parquet":
                return pl.read_parquet(file)
            return pl.read_csv(file, infer_schema_length=None, null_values=["NA"])
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
