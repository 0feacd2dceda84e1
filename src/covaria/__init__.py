"""Which of these variables depend on each other, in any way, and which should I keep?"""

from covaria import measures
from covaria.basics import InputError
from covaria.files import read_table
from covaria.tasks.pair import dcor, dcov, dependence
from covaria.tasks.screening import Screening, screen

__all__ = [
    "InputError",
    "Screening",
    "dcor",
    "dcov",
    "dependence",
    "measures",
    "read_table",
    "screen",
]
