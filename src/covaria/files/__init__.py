"""Table files, read into frames."""

from covaria.files.reading import read_table

__all__ = ["read_table"]
