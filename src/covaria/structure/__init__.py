"""How the rows of a table depend on each other. Every test and every selection asks this object."""

from covaria.structure.independent import Fold, Structure
from covaria.structure.series import Series
from covaria.structure.subjects import Panel, Subjects

__all__ = ["Fold", "Panel", "Series", "Structure", "Subjects"]
