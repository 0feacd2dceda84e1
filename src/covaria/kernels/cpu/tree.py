"""A prefix tree with 8 children per node: Huo and Szekely's dyadic partial sums, made wide.

Slot k of a node holds the total of the children below (or above) child k. A query therefore reads
one slot per level, and an update is one masked vector addition per level. The slot of a leaf at
some level is `starts[level] + (leaf >> FAN_BITS * level)`.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from covaria.kernels.cpu import lanes
from covaria.kernels.cpu.compiler import also_in_kernels, inlined

FAN_BITS, FAN = 3, lanes.OCTET
WORD_BITS, WORD = 6, 64
"""Under the tree lies a set of bits, one for each rank. A word of it makes a leaf."""
LINE = 64


@lru_cache(maxsize=256)
def level_starts(leaves: int) -> tuple[int, ...]:
    """Where each level begins in a flat tree, leaves first, and then the size of the tree."""
    starts = [0]
    while leaves > 1 or len(starts) == 1:
        leaves = -(-leaves // FAN)
        starts.append(starts[-1] + leaves * FAN)
    return tuple(starts)


@also_in_kernels
def on_cache_line(raw: NDArray[Any]) -> NDArray[Any]:
    """All but LINE items, from the start of a cache line, so that no vector store spans two."""
    start = (LINE - int(raw.ctypes.data % LINE)) // raw.itemsize
    return raw[start : start + len(raw) - LINE]


def aligned_empty(size: int, dtype: DTypeLike) -> NDArray[Any]:
    return on_cache_line(np.empty(size + LINE, dtype))


@inlined
def add_above(tree: NDArray[Any], slot: int, value: Any) -> None:
    """Add a value, of the tree's own dtype, to the slot's later siblings."""
    node, addend = slot & -FAN, lanes.above(lanes.splat_octet(value), slot & (FAN - 1))
    lanes.store(tree, node, lanes.add(lanes.load_octet(tree, node), addend))


@inlined
def add_below(tree: NDArray[Any], slot: int, value: Any) -> None:
    """Add a value, of the tree's own dtype, to the slot's earlier siblings."""
    node, addend = slot & -FAN, lanes.below(lanes.splat_octet(value), slot & (FAN - 1))
    lanes.store(tree, node, lanes.add(lanes.load_octet(tree, node), addend))
