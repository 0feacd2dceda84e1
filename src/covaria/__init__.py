"""Which of these variables depend on each other, in any way, and which should I keep?"""

from covaria import causal, decisions, measures
from covaria.basics import InputError, __version__
from covaria.executors.cluster import ClusterError
from covaria.files import ReadingWarning, read_table
from covaria.files.scanning import scan
from covaria.tasks.drift.comparison import Comparison, compare
from covaria.tasks.effects.fitting import effects
from covaria.tasks.effects.results import Effect, Effects
from covaria.tasks.links.network import Network, network
from covaria.tasks.modelling.ica import Separation, ica
from covaria.tasks.modelling.lags import LagSelection, select_lags
from covaria.tasks.modelling.noise import (
    GammaTest,
    NoiseEstimate,
    estimate_noise,
    gamma_test,
    residual_variance,
)
from covaria.tasks.modelling.selection import Selection, select_inputs
from covaria.tasks.modelling.weighting import Weighting, weight_inputs
from covaria.tasks.overview.composing import overview
from covaria.tasks.overview.results import Overview
from covaria.tasks.pairs.independence import HypothesisTest, independence_test
from covaria.tasks.pairs.scores import dcor, dcov, dependence, partial_dcor
from covaria.tasks.pairs.transformations import Transformations, ace_transformations
from covaria.tasks.pairs.two_sample import two_sample_test
from covaria.tasks.tables.lag_profile import LagProfile, lag_profile
from covaria.tasks.tables.markers import Markers, markers
from covaria.tasks.tables.matrix import Matrix, matrix
from covaria.tasks.tables.screening import Screening, screen
from covaria.tasks.tables.strongest import TopPairs, top_pairs

__all__ = [
    "ClusterError",
    "Comparison",
    "Effect",
    "Effects",
    "GammaTest",
    "HypothesisTest",
    "InputError",
    "LagProfile",
    "LagSelection",
    "Markers",
    "Matrix",
    "Network",
    "NoiseEstimate",
    "Overview",
    "ReadingWarning",
    "Screening",
    "Selection",
    "Separation",
    "TopPairs",
    "Transformations",
    "Weighting",
    "__version__",
    "ace_transformations",
    "causal",
    "compare",
    "dcor",
    "dcov",
    "decisions",
    "dependence",
    "effects",
    "estimate_noise",
    "gamma_test",
    "ica",
    "independence_test",
    "lag_profile",
    "markers",
    "matrix",
    "measures",
    "network",
    "overview",
    "partial_dcor",
    "read_table",
    "residual_variance",
    "scan",
    "screen",
    "select_inputs",
    "select_lags",
    "top_pairs",
    "two_sample_test",
    "weight_inputs",
]
