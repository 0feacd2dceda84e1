"""Which of these variables depend on each other, in any way, and which should I keep?"""

from covaria import measures
from covaria.basics import InputError
from covaria.files import read_table
from covaria.tasks.independence import HypothesisTest, independence_test
from covaria.tasks.matrix import Matrix, matrix
from covaria.tasks.pair import dcor, dcov, dependence, partial_dcor
from covaria.tasks.screening import Screening, screen
from covaria.tasks.strongest import TopPairs, top_pairs

__all__ = [
    "HypothesisTest",
    "InputError",
    "Matrix",
    "Screening",
    "TopPairs",
    "dcor",
    "dcov",
    "dependence",
    "independence_test",
    "matrix",
    "measures",
    "partial_dcor",
    "read_table",
    "screen",
    "top_pairs",
]
