"""Writes clinic.csv, the synthetic export of the worked example. No real patient is in it."""

from pathlib import Path

import numpy as np
import polars as pl

rng = np.random.default_rng(1)
n = 600
age, site = rng.uniform(25, 85, n).round(), rng.integers(0, 3, n)
sodium, sleep, noise = rng.normal(size=(3, n))
pressure = 100 + 0.6 * age + 7 * site + 4 * sodium + 3 * sleep**2 + 4 * noise
table = pl.DataFrame(
    {
        "pressure": pressure.round(),
        "age": age,
        "site": np.array(["North", "Centre", "South"])[site],
        "sodium": np.where(rng.random(n) < 0.05, np.nan, 3.5 + 0.7 * sodium).round(2),
        "sleep": (7 + sleep).round(1),
        "hearing loss": (0.5 * age + rng.normal(0, 4, n)).round(1),  # follows age alone
        "assay": (50 + 8 * site + rng.normal(0, 3, n)).round(1),  # follows the site alone
        "height": rng.normal(170, 9, n).round(),
    },
    nan_to_null=True,
)
table[[17, 340], "pressure"] = 9999  # the instrument's code for a failed reading
text = table.write_csv(separator=";", decimal_comma=True, null_value="n/a")
Path(__file__).with_name("clinic.csv").write_text("Blood pressure study (synthetic)\n\n" + text)
