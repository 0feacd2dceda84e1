"""The dates and times of Stata, SPSS and SAS, which are numbers that carry a display format.

pyreadstat knows only some of these formats, and it wraps durations around at 24 hours.
"""

import re
from datetime import date

import polars as pl

from covaria.files.kinds.dates import DAY, as_times

_EPOCHS = {"Stata": date(1960, 1, 1), "SPSS": date(1582, 10, 14), "SAS": date(1960, 1, 1)}
_FORMATS = {
    "Stata": [
        (r"%-?t[cC][hHmMsSaApP:._]+", "time", 1e3),
        (r"%-?t[cC].*", "moment", 1e3),
        (r"%-?t?d.*", "date", DAY),
        (r"%-?tw.*", "weeks", 52),
        (r"%-?tm.*", "months", 1),
        (r"%-?tq.*", "months", 3),
        (r"%-?th.*", "months", 6),
    ],
    "SPSS": [
        (r"[DM]?TIME", "time", 1e6),
        (r"DATETIME|YMDHMS", "moment", 1e6),
        (r"[AEJS]?DATE|QYR|MOYR|WKYR", "date", 1e6),
    ],
    "SAS": [
        (r"TIME(AMPM)?|HHMM|MMSS|TOD|(E|B|IS)8601T[MZ]", "time", 1e6),
        (r"DATETIME|(DATE|MDY)AMPM|(E|B|IS)8601D[NTXZ]|DT[A-Z]+|NLDATM[A-Z]*", "moment", 1e6),
        (r"(NL)?DATE|(WEEK|WORD)DAT[EX]|(E|B|IS)8601DA|JULIAN|MONYY|YYMON", "date", DAY),
        (r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?", "date", DAY),
    ],
}
"""Each format has a kind and a scale: microseconds or months in a unit, or weeks in a year."""


def with_calendar(numbers: pl.Series, package: str, display: str) -> pl.Series:
    """Convert numbers whose display format shows dates or times. A period is its first day."""
    for pattern, kind, scale in _FORMATS[package]:
        if re.fullmatch(rf"(?:{pattern})[\d.]*", display):
            counts = pl.lit(numbers).cast(pl.Float64).fill_nan(None)
            found = pl.select(_converted(counts, kind, scale, _EPOCHS[package])).to_series()
            return (as_times(found) if kind == "time" else found).alias(numbers.name)
    return numbers


def _converted(counts: pl.Expr, kind: str, scale: float, epoch: date) -> pl.Expr:
    if kind == "weeks":  # Stata's weeks start anew each year, and the last takes the spare days.
        return pl.date(epoch.year + counts // scale, 1, 1) + pl.duration(weeks=counts % scale)
    scaled = (counts * scale).round().cast(pl.Int64)
    if kind == "months":
        return pl.date(epoch.year + scaled // 12, scaled % 12 + 1, 1)
    moments = (scaled + (epoch - date(1970, 1, 1)).days * int(DAY)).cast(pl.Datetime("us"))
    return {"time": scaled, "moment": moments, "date": moments.dt.date()}[kind]
