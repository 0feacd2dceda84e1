"""Table files, read into frames and written from them."""

from covaria.files.reading import ReadingWarning, read_table

__all__ = ["ReadingWarning", "read_table"]
