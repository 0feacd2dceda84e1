"""Numbers as people write them: either decimal mark, grouped digits, signs, bounds and units."""

import numpy as np
import polars as pl

from covaria.files.grid import matching

_EXPONENT = r"(?:[eE][+-]?[0-9]+|[dD][+-][0-9]+)?"  # Fortran writes D
_BARE = rf"^[+-]?[0-9.,]+{_EXPONENT}$"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL"
SYMBOL = rf"[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|[%‰]"
_WORD = r"[\p{L}°][\p{L}/²³.]{0,5}"
_SPACED = r"[1-9][0-9]{0,2}(?:[\s'\u2019][0-9]{3})+(?:[.,][0-9]+)?"
_SIGN, _BOUND = r"[-+\u2212\u2013]", r"[<>]=?|[≤≥]"
FLAG = r" [bcdefnprsuz]| [bde][bdeprsu]{1,2}| ?\*+"
"""A flag is a footnote's stars, or Eurostat's letters for provisional, estimated and so on."""
_POWERS = {"k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}


def _decorated(suffix: str, bound: str = "", plus: str = "") -> str:
    return (
        rf"^'?(?<bound>{bound})?\s?(?<open>\()?(?<sign>{_SIGN})?\s?(?<prefix>{SYMBOL})?\s*"
        rf"(?<inner>{_SIGN}|\()?(?<digits>{_SPACED}|[0-9.,]*[0-9][.,]?{_EXPONENT})"
        rf"(?<suffix>{suffix})?(?<close>[)-])?(?<plus>{plus})?$"
    )


NUMBER = _decorated(rf"\s?(?:{SYMBOL})")
"""This matches what looks like a number at a glance. A name such as 24h does not."""
QUALIFIED = _decorated(rf"\s?(?:{SYMBOL})|{FLAG}|{'|'.join(_POWERS)}", _BOUND, r"\+")
"""This also matches <5, 65+ and 10K, which may be numbers or names."""
_WITH_UNIT = _decorated(rf"\s?(?:{SYMBOL}|{_WORD})|{FLAG}", _BOUND, r"\+")
EITHER_MARK = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
"""Polars reads such a number as a fraction, although its point may group thousands."""

_FULL_WIDTH = {chr(0xFF00 + ord(char) - 0x20): char for char in "0123456789.,+-%"}


def read_numbers(cells: pl.Series) -> pl.DataFrame:
    """Read each cell with a decimal `point` and with a decimal `comma`, or else as null.

    The frame also holds each cell's `unit`, the `power` of ten that its K or M stood for, the side
    of its `bound`, and whether it has a `flag`.
    """
    plain = cells.to_frame("digits").with_columns(unit=pl.lit(""), power=0, bound=0, flag=False)
    fancy = np.flatnonzero(~matching(cells, _BARE) & matching(cells, r"\d"))
    if len(fancy):
        found = _undecorated(cells.gather(fancy))
        plain = pl.DataFrame([one.scatter(fancy, found[one.name]) for one in plain])
    values = plain.lazy().with_columns(point=_value(".", ","), comma=_value(",", "."))
    return values.collect(engine="streaming")


def _value(decimal: str, group: str) -> pl.Expr:
    # Groups of two before the last three are the Indian way.
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{2,3}})*[{group}][0-9]{{3}}"
    fraction = rf"(?:[{decimal}][0-9]*)?"
    pattern = rf"^[+-]?(?:(?:{grouped}|[0-9]*){fraction}{_EXPONENT}|(?i:inf|infinity))$"
    cell = pl.when(pl.col("digits").str.contains(pattern)).then(pl.col("digits"))
    plain = cell.str.replace_many([group, decimal, "d", "D"], ["", ".", "e", "e"])
    return plain.cast(pl.Float64, strict=False)


def _undecorated(cells: pl.Series) -> pl.DataFrame:
    """Accountants write -5 as (5) or 5-."""
    cell = pl.col("cell").str.replace_many(_FULL_WIDTH).str.extract_groups(_WITH_UNIT)
    before = pl.concat_str("open", "sign", "inner", ignore_nulls=True)
    suffix = pl.col("suffix").fill_null("")
    balanced = before.str.contains("(", literal=True) == pl.col("close").eq_missing(")")
    balanced &= ~suffix.is_in(["st", "nd", "rd", "th"])
    negative = before.str.contains("[^+]") | pl.col("close").is_not_null()
    power, flag = suffix.replace_strict(_POWERS, default=0), suffix.str.contains(f"^(?:{FLAG})$")
    digits = pl.col("digits").str.replace_all(r"[\s'\u2019]", "")
    digits = pl.when(power > 0).then(digits + "e" + power.cast(pl.String)).otherwise(digits)
    word = pl.when((power == 0) & ~flag).then(suffix).otherwise(pl.lit(""))
    bound = pl.concat_str("bound", "plus", ignore_nulls=True)
    parts = cells.to_frame("cell").lazy().select(cell).unnest("cell")
    return parts.select(
        digits=pl.when(balanced).then(pl.when(negative).then("-" + digits).otherwise(digits)),
        unit=(pl.col("prefix").fill_null("") + word).str.replace(rf"^\s({SYMBOL})$", "${1}"),
        power=power.cast(pl.Int32),
        bound=bound.str.contains("[>≥+]").cast(pl.Int32) - bound.str.contains("[<≤]"),
        flag=flag,
    ).collect(engine="streaming")
