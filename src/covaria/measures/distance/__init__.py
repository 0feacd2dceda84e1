"""Distance correlation: one final formula, over a form of the data that suits each kind."""

from covaria.measures.distance.correlation import (
    BiasCorrectedDistanceCorrelation,
    DefaultMeasure,
    DistanceCorrelation,
)

__all__ = ["BiasCorrectedDistanceCorrelation", "DefaultMeasure", "DistanceCorrelation"]
