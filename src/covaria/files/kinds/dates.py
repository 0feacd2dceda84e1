"""Dates and times as people write them, in microseconds."""

import numpy as np
import polars as pl

from covaria.basics import BoolArray, FloatArray, InputError

DAY = 86_400e6
_CENTURY = 36_525 * DAY

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:[0-9]{4}|[0-9]{2})"
_DATE = "|".join(
    [
        *(rf"[0-9]{{4}}[{mark}][0-9]{{1,2}}[{mark}][0-9]{{1,2}}" for mark in "-/."),
        rf"[0-9]{{1,2}}[-/][0-9]{{1,2}}[-/]{_YEAR}",
        r"[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}|[0-9]{2}\.[0-9]{2}\.[0-9]{2}",
        rf"{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}",
        rf"[0-9]{{4}}[-/ ]{_MONTH}(?:[-/ ][0-9]{{1,2}})?",
        rf"{_MONTH}[-/ ][0-9]{{4}}|[0-9]{{4}}[-/][0-9]{{2}}|[0-9]{{2}}/[0-9]{{4}}",
    ]
)
_TIME = (
    r"(?<hour>[0-9]{1,6}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-6][0-9](?:[.,][0-9]+)?)|(?<fraction>\.[0-9]+))?"
    r"\s?(?<half>[AaPp]\.?[Mm]\.?)?\s?(?:Z|UTC|GMT)?"
    r"(?:(?<east>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?"
)
_WEEKDAY = r"(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? "
MOMENT = rf"^(?:(?:{_WEEKDAY})?(?<date>{_DATE}))?(?:(?:^|[T:]|,? +){_TIME})?$"

# A date's shape picks its format, once hyphens join its parts. {} is day and month in either order.
_FORMATS = {
    r"^\d{4}-\d+-\d+$": "%Y-%m-%d",
    r"^\d\d?-\d+-\d{4}$": "{}-%Y",
    r"^\d\d?-\d+-\d\d$": "{}-%y",
    r"^\d\d?-[a-z]+-\d{4}$": "%d-%b-%Y",
    r"^\d\d?-[a-z]+-\d\d$": "%d-%b-%y",
    r"^[a-z]+-\d+-\d{4}$": "%b-%d-%Y",
    r"^[a-z]+-\d+-\d\d$": "%b-%d-%y",
    r"^\d{4}-[a-z]+-\d+$": "%Y-%b-%d",
}


def read_dates(cells: pl.Series) -> tuple[FloatArray, FloatArray, BoolArray]:
    """Return two readings of each cell, with NaN where one fails, and whether it is a time alone.

    The ways are day first and month first; for a time such as 59:30, hours and minutes first.
    """
    parts = cells.to_frame("cell").lazy().select(pl.col("cell").str.extract_groups(MOMENT))
    is_short = pl.all_horizontal(pl.col("second", "half", "east").is_null())
    seconds = pl.col("fraction").cast(pl.Float64).fill_null(0)
    in_hours = pl.when(pl.col("fraction").is_null()).then(_time())
    other = pl.when(is_short).then((_time() / 60 + seconds * 1e6).round()).otherwise(_time())
    fields = parts.unnest("cell").select("date", time=in_hours, other=other)
    days = fields.collect(engine="streaming")
    spellings = days["date"].drop_nulls().unique()
    days = days.join(_days(spellings), on="date", how="left", maintain_order="left")
    time, alone = days["time"].to_numpy(), days["date"].is_null().to_numpy()
    day_first, month_first = (
        days[order].to_numpy() * DAY + np.nan_to_num(time) for order in ("%d-%m", "%m-%d")
    )
    return np.where(alone, time, day_first), np.where(alone, days["other"], month_first), alone


def read_formatted(cells: pl.Series, format: str) -> FloatArray:
    """Read the cells that follow a strftime format. The others become NaN."""
    try:
        moments = cells.str.to_datetime(format.replace(".%f", "%.f"), time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"the date format {format!r} cannot be used: {error}") from None
    return moments.to_physical().cast(pl.Float64).to_numpy()


def within_a_century(moments: FloatArray) -> FloatArray:
    """Keep two-digit years close together: 50, 85 and 05 are 1950, 1985 and 2005."""
    known = np.unique(moments[moments == moments])
    gaps = np.diff(known, append=known[:1] + _CENTURY)
    if not len(known) or gaps[-1] < 0:  # Some years have four digits.
        return moments
    return np.where(moments > known[gaps.argmax()], moments - _CENTURY, moments)


def as_times(microseconds: pl.Series) -> pl.Series:
    """Return times of day if all of them lie within a day, and durations otherwise."""
    whole = microseconds.cast(pl.Int64)
    if whole.is_between(0, DAY, closed="left").all():
        return (whole * 1000).cast(pl.Time)
    return whole.cast(pl.Duration("us"))


def _time() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64)

    afternoon = pl.col("half").str.contains("[Pp]")
    hour = pl.coalesce(number("hour") % 12 + 12 * afternoon.cast(pl.Float64), number("hour"))
    zone = 60 * number("zone_hour") + number("zone_minute").fill_null(0)
    offset = pl.when(pl.col("east") == "-").then(-zone).otherwise(zone).fill_null(0)
    seconds = 60 * (60 * hour + number("minute") - offset) + number("second").fill_null(0)
    return pl.when((hour < 1000) | pl.col("second").is_not_null()).then((seconds * 1e6).round())


def _days(spellings: pl.Series) -> pl.DataFrame:
    """Return the days since 1970 for each spelling, under both orders."""
    plain = pl.col("date").str.to_lowercase()
    for pattern, replacement in [
        (r"(\d)(?:st|nd|rd|th)", "${1}"),
        (r"([a-z]{3})[a-z]*", "-${1}-"),
        (r"[-/., ]+", "-"),
        (r"^-|-$", ""),
        (r"^(\d{4}-\w+)$", "${1}-1"),  # A month stands for its first day.
        (r"^([a-z]+)-(\d{4})$", "1-${1}-${2}"),
        (r"^(\d\d)-(\d{4})$", "${2}-${1}-1"),
    ]:
        plain = plain.str.replace_all(pattern, replacement)

    def days(order: str) -> pl.Expr:
        readings = [
            pl.when(pl.col("plain").str.contains(shape))
            .then(pl.col("plain"))
            .str.to_date(format.format(order), strict=False)
            for shape, format in _FORMATS.items()
        ]
        return pl.coalesce(readings).to_physical().cast(pl.Float64).alias(order)

    dotted = pl.col("date").str.contains(".", literal=True)  # These always have the day first.
    month_first = pl.when(dotted).then(pl.col("%d-%m")).otherwise(pl.col("%m-%d"))
    both = spellings.to_frame().with_columns(plain=plain)
    both = both.select("date", days("%d-%m"), days("%m-%d"))
    return both.with_columns(month_first.alias("%m-%d"))
