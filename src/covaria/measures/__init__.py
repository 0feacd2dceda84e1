"""Measures of dependence. Pass one as `measure=`, by name or as an object with options."""

from covaria.measures.ace import ACE
from covaria.measures.catalogue import CATALOGUE
from covaria.measures.cca import CCA
from covaria.measures.concordance import Hoeffding, Kendall
from covaria.measures.copula_mmd import CopulaMMD
from covaria.measures.distance import BiasCorrectedDistanceCorrelation, DistanceCorrelation
from covaria.measures.hsic import HSIC
from covaria.measures.information import MutualInformation
from covaria.measures.kcca import KCCA, KGV
from covaria.measures.mic import MAS, MCN, MEV, MIC, MICe, TICe
from covaria.measures.pearson import Pearson
from covaria.measures.predictability import KernelPredictability, Predictability
from covaria.measures.protocol import Measure, Pairs, PairwiseMeasure
from covaria.measures.rdc import RDC
from covaria.measures.sirs import SIRS
from covaria.measures.spearman import Spearman
from covaria.measures.xi import Xi

__all__ = [
    "ACE",
    "CATALOGUE",
    "CCA",
    "HSIC",
    "KCCA",
    "KGV",
    "MAS",
    "MCN",
    "MEV",
    "MIC",
    "RDC",
    "SIRS",
    "BiasCorrectedDistanceCorrelation",
    "CopulaMMD",
    "DistanceCorrelation",
    "Hoeffding",
    "Kendall",
    "KernelPredictability",
    "MICe",
    "Measure",
    "MutualInformation",
    "Pairs",
    "PairwiseMeasure",
    "Pearson",
    "Predictability",
    "Spearman",
    "TICe",
    "Xi",
]
