"""Measures of dependence. Pass one as `measure=`, by name or as an object with options."""

from covaria.measures.catalogue import CATALOGUE
from covaria.measures.distance import BiasCorrectedDistanceCorrelation, DistanceCorrelation
from covaria.measures.pearson import Pearson
from covaria.measures.protocol import Measure, Pairs, PairwiseMeasure
from covaria.measures.xi import Xi

__all__ = [
    "CATALOGUE",
    "BiasCorrectedDistanceCorrelation",
    "DistanceCorrelation",
    "Measure",
    "Pairs",
    "PairwiseMeasure",
    "Pearson",
    "Xi",
]
