"""Spearman's rank correlation."""

from dataclasses import dataclass
from typing import Any

from covaria.data.variables import Kind, Variables
from covaria.measures.pearson import Pearson
from covaria.measures.ranks import Ranks


@dataclass(frozen=True)
class Spearman(Pearson):
    """Pearson's correlation of the ranks, from -1 to 1. Tied values share their mean rank."""

    name = "spearman"
    title = "Spearman's rank correlation"
    cost = "n log n"

    def prepare(self, variables: Variables) -> Any:
        return super().prepare(Variables(Kind.NUMBER, Ranks.of(variables).midranks()))
