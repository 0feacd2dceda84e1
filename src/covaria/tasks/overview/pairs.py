"""What an overview says about pairs of columns: repeats, the strongest relations, the network."""

from collections.abc import Collection, Hashable

import numpy as np

from covaria.basics import FloatArray, lazy
from covaria.data.plain import PlainColumn
from covaria.decisions import LinksCut, Remark
from covaria.tasks.batches import ranking_key
from covaria.tasks.links.network import Effort, Network, network_of
from covaria.tasks.overview import repeats
from covaria.tasks.overview.looking import Look
from covaria.tasks.overview.profiles import MOSTLY
from covaria.tasks.overview.results import Relation
from covaria.tasks.results import LEVEL
from covaria.tasks.tables.matrix import matrix_of

NETWORK_ROWS, NETWORK_COLUMNS, NETWORK_FDR = 2_000, 30, 0.1
_EFFORT = Effort(neighbours=5, links=30)
_RELATIONS, _TIMES_SHOWN, _MOST_FITS, _LEAST_STRENGTH = 6, 2, 24, 0.01


class Pairs:
    """`aside` names the columns that may be in a group, but in no relation or link."""

    def __init__(self, look: Look, aside: Collection[Hashable]) -> None:
        self.look, self.aside = look, aside
        self.columns = [repeats.gaps_as_ticks(one) for one in look.columns]
        self.shares = repeats.explained(self.columns, self.columns)
        self.matrix = matrix_of(look.among(self.columns).asked, None, None)
        look.log.add(*(one for one in self.matrix.decisions if not isinstance(one, Remark)))
        order = look.time_order(self.matrix)
        self._repeating = repeats.beyond_trends(self.shares, self.columns, self.columns, order)

    def groups(self, least: float = repeats.REPEATS) -> list[repeats.Group]:
        return repeats.groups_of(self.columns, self._repeating, least)

    @lazy
    def _homes(self) -> list[Hashable]:
        """For each column, name the one to keep in its place."""
        homes = {name: group.keep for group in self.groups() for name in group.columns}
        return [homes.get(one.name, one.name) for one in self.columns]

    @lazy
    def _strengths(self) -> FloatArray:
        """A pair has none if it is no finding, or lies within a group, or has a mere copy in it."""
        hidden = {*self.aside, *(name for group in self.groups() for name in group.copies)}
        is_shown = np.array([one.name not in hidden for one in self.columns])
        homes = np.array(list(map(self._homes.index, self._homes)))
        are_found = False if self.matrix.qvalues is None else self.matrix.qvalues <= LEVEL
        counts = are_found & np.outer(is_shown, is_shown) & (homes[:, None] != homes)
        strengths = np.fmax(np.maximum(self.shares, self.shares.T), self.matrix.values.clip(0) ** 2)
        return np.where(counts, strengths, 0.0)

    def relations(self) -> list[Relation]:
        """A few columns would fill the list with one story, so each is shown only so often."""
        keys = np.triu(ranking_key(self._strengths, self.matrix.n, self.look.question.rows.n), 1)
        found, shown, fits = list[Relation](), list[set[Hashable]](), 0
        for at in np.argsort(-keys, axis=None, kind="stable").tolist():
            i, j = divmod(at, len(keys))
            if keys[i, j] < _LEAST_STRENGTH or len(found) == _RELATIONS or fits == _MOST_FITS:
                break
            ends = {self._homes[i], self._homes[j]}
            if (
                ends in shown
                or max(sum(end in one for one in shown) for end in ends) >= _TIMES_SHOWN
            ):
                continue
            x, y = _oriented(
                self.columns[i], self.columns[j], self.shares[i, j] - self.shares[j, i]
            )
            effects, fits = self.look.among([x], y).effects([x.name]), fits + 1
            if effects is not None and effects[x.name].clear:
                found.append(Relation(effects, float(self._strengths[i, j])))
                shown.append(ends)
        return found

    def network(self) -> Network | None:
        order = np.argsort(-self._strengths.max(axis=1), kind="stable").tolist()
        fit = [at for at in order if self._homes[at] == self.columns[at].name not in self.aside]
        fit = [at for at in fit if self.columns[at].gaps <= MOSTLY]
        nodes = [self.columns[at] for at in sorted(fit[:NETWORK_COLUMNS])]
        target = self.look.target
        nodes += [target] if target and all(one.name != target.name for one in nodes) else []
        if len(nodes) < 2:
            return None
        look = self.look.among(nodes).sampled(NETWORK_ROWS, "the network")
        if sum(one.distinct > 1 and len(one.known) > 3 for one in look.columns) < 2:
            return None
        among = f" among the {NETWORK_COLUMNS} columns whose relations are strongest"
        among *= len(fit) > NETWORK_COLUMNS
        found = network_of(look.asked, NETWORK_FDR, None, _EFFORT)
        if among or found.decided(LinksCut):
            look.log.add(Remark(f"The network has only the leading links{among}."))
        return found


def _oriented(a: PlainColumn, b: PlainColumn, lead: float) -> tuple[PlainColumn, PlainColumn]:
    """A reader expects times, then labels, on the first axis, or else the better predictor."""

    def rank(one: PlainColumn) -> tuple[bool, int]:
        return not one.is_time, -one.distinct if one.type == "category" else one.distinct > 2

    return (a, b) if (rank(a), -lead) <= (rank(b), 0) else (b, a)
