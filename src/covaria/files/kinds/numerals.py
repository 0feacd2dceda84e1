"""Numbers as people write them: either decimal mark, grouped digits, signs and units."""

import numpy as np
import polars as pl

from covaria.basics import FloatArray
from covaria.files.grid import matching

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_BARE = rf"^[+-]?[0-9.,]+{_EXPONENT}$"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL"
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{_CODES}"
SYMBOL = rf"{_CURRENCY}|[%‰]"
_WORD = r"[\p{L}°][\p{L}/²³.]{0,5}"
_SPACED = r"[1-9][0-9]{0,2}(?:[\s'\u2019][0-9]{3})+(?:[.,][0-9]+)?"
_SIGN = r"[-+\u2212\u2013]"


def _decorated(suffix: str) -> str:
    return (
        rf"^'?(?<open>\()?(?<sign>{_SIGN})?\s?(?<prefix>{SYMBOL})?\s*(?<inner>{_SIGN}|\()?"
        rf"(?<digits>{_SPACED}|[0-9.,]*[0-9][.,]?{_EXPONENT})"
        rf"\s?(?<suffix>{suffix})?(?<close>[)-])?$"
    )


NUMBER = _decorated(SYMBOL)
"""What looks like a number at a glance; a name such as 24h does not."""
_WITH_UNIT = _decorated(f"{SYMBOL}|{_WORD}")
EITHER_MARK = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
"""What Polars reads as a fraction although its point may group thousands."""

_FULL_WIDTH = {chr(0xFF00 + ord(char) - 0x20): char for char in "0123456789.,+-%"}


def read_numbers(cells: pl.Series) -> tuple[FloatArray, FloatArray, pl.Series]:
    """Each cell with a decimal point and with a decimal comma, or else NaN; and its unit."""
    units = pl.repeat("", len(cells), eager=True)
    fancy = np.flatnonzero(~matching(cells, _BARE) & matching(cells, r"\d"))
    if len(fancy):
        digits, found = _undecorated(cells.gather(fancy))
        cells, units = cells.clone().scatter(fancy, digits), units.scatter(fancy, found)
    both = cells.to_frame("cell").lazy().select(point=_value(".", ","), comma=_value(",", "."))
    point, comma = (one.to_numpy(writable=True) for one in both.collect(engine="streaming"))
    return point, comma, units


def _value(decimal: str, group: str) -> pl.Expr:
    # Groups of two before the last three are the Indian way.
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}})*[{group}][0-9]{{3}}"
    fraction = rf"(?:[{decimal}][0-9]*)?"
    pattern = rf"^[+-]?(?:{grouped}{fraction}|[0-9]*{fraction}{_EXPONENT}|(?i:inf|infinity))$"
    cell = pl.when(pl.col("cell").str.contains(pattern)).then(pl.col("cell"))
    plain = cell.str.replace_all(group, "", literal=True).str.replace(decimal, ".", literal=True)
    return plain.cast(pl.Float64, strict=False)


def _undecorated(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The signed digits, or null; and the unit. Accountants write -5 as (5) or 5-."""
    cell = pl.col("cell").str.replace_many(_FULL_WIDTH).str.extract_groups(_WITH_UNIT)
    before = pl.concat_str("open", "sign", "inner", ignore_nulls=True)
    balanced = before.str.contains("(", literal=True) == pl.col("close").eq_missing(")")
    balanced &= ~pl.col("suffix").is_in(["st", "nd", "rd", "th"]).fill_null(False)
    negative = before.str.contains("[^+]") | pl.col("close").is_not_null()
    digits = pl.col("digits").str.replace_all(r"[\s'\u2019]", "")
    parts = cells.to_frame("cell").lazy().select(cell).unnest("cell")
    result = parts.select(
        digits=pl.when(balanced).then(pl.when(negative).then("-" + digits).otherwise(digits)),
        unit=pl.coalesce("prefix", "suffix", pl.lit("")),
    ).collect(engine="streaming")
    return result["digits"], result["unit"]
