"""Writes bakery.csv, the synthetic table of the demo. No real shop is behind it."""

from pathlib import Path

import numpy as np
import polars as pl

rng = np.random.default_rng(1)
days = 500
temperature = rng.uniform(0, 36, days)
hour_opened = rng.uniform(5, 11, days)
price = rng.normal(3.0, 0.4, days)
weather = rng.choice(["dry", "rain", "wind"], days)
sales = (
    400
    - 0.45 * (temperature - 18) ** 2  # best in mild weather: no linear trend
    + 45 * np.cos(2 * np.pi * (hour_opened - 5) / 3)  # two commuter peaks: no linear trend
    - 60 * (price - 3)
    - 40 * (weather == "rain")
    + rng.normal(0, 10, days)
)
table = {
    "sales": sales.round(),
    "temperature": temperature.round(1),
    "hour_opened": hour_opened.round(2),
    "price": price.round(2),
    "weather": weather,
    "wind_direction": rng.uniform(0, 360, days).round(),
    "moon_phase": rng.uniform(0, 1, days).round(2),
    "lottery_number": rng.integers(1, 50, days),
    "ovens": np.full(days, 2),
}
pl.DataFrame(table).write_csv(Path(__file__).with_name("bakery.csv"))
