"""A prefix tree with 8 children per node: Huo and Szekely's dyadic partial sums, made wide.

Slot k of a node holds the total of the children below (or above) child k. A query therefore reads
one slot per level, and an update is one masked vector addition per level. The lowest levels store
less: within a word of 64 keys, a count is a count of bits; within 8, a sum is the sorted values
themselves under those bits.

The number of instructions sets the pace. So everything lies in one array, at places that follow
from the depth alone: where that is a constant, one register addresses it all.

    masks | sums of two trees | their counts | a word of bits for each leaf | a node for each word

There is a tree for each side of the median. A leaf's number is doubled, and has its side added.
"""

from typing import Any

import numpy as np
from numba import int32, uint64
from numpy.typing import DTypeLike, NDArray

from covaria.basics import FloatArray
from covaria.kernels.cpu import lanes
from covaria.kernels.cpu.compiler import also_in_kernels, fused, inlined, subroutine
from covaria.kernels.cpu.lanes import add_product, load_octet, recast, splat_octet, store

FAN_BITS, FAN = 3, lanes.OCTET
WORD_BITS, WORD = 6, 64
LINE = 64

_SUM_MASKS, _COUNT_MASKS, _SUMS = 0, FAN * FAN, 2 * FAN * FAN
"""Each child has a line of masks, of zeros and ones."""


@also_in_kernels
def on_cache_line(raw: NDArray[Any]) -> NDArray[Any]:
    """All but LINE items, from the start of a cache line, so that no vector store spans two."""
    start = (LINE - int(raw.ctypes.data % LINE)) // raw.itemsize
    return raw[start : start + len(raw) - LINE]


def aligned_empty(size: int, dtype: DTypeLike) -> NDArray[Any]:
    return on_cache_line(np.empty(size + LINE, dtype))


def depth_for(leaves: int) -> int:
    """Give the depth of a tree with so many leaves on a side."""
    return max(1, -(-(leaves - 1).bit_length() // FAN_BITS))


@inlined
def _layout(depth: int) -> tuple[int, int, int, int]:
    """The slots of one tree, and where the counts, the words and their nodes begin."""
    leaves = 1 << FAN_BITS * depth
    slots = (leaves - 1) // (FAN - 1) * FAN
    return slots, _SUMS + 2 * slots, _SUMS + 3 * slots, _SUMS + 3 * slots + 2 * leaves


@subroutine
def allocate(depth: int, keys: int, sums_lower: np.bool_) -> FloatArray:
    """A query sums the values in lower leaves, or else in higher ones."""
    tree = on_cache_line(np.empty(_layout(depth)[3] + keys // FAN + LINE))
    counts = recast(tree, np.int32)
    for child in range(FAN):
        for slot in range(FAN):
            tree[_SUM_MASKS + FAN * child + slot] = slot > child if sums_lower else slot < child
            counts[2 * (_COUNT_MASKS + FAN * child) + slot] = slot < child
    return tree


@inlined
def clear(tree: FloatArray, depth: int, keys: int) -> None:
    _, _, words, nodes = _layout(depth)
    for slot in range(_SUMS, words + (keys >> WORD_BITS)):
        tree[uint64(slot)] = 0.0
    for slot in range(nodes, nodes + (keys >> FAN_BITS)):
        tree[uint64(slot)] = 0.0


@fused
def _add(tree: FloatArray, node: int, masks: int, values: Any) -> None:
    store(tree, node, add_product(load_octet(tree, node), load_octet(tree, masks), values))


@fused
def enter(tree: FloatArray, depth: int, leaf: int, value: float) -> tuple[float, int]:
    """Add a point. Of the earlier ones on its side, return the sum of the values in lower leaves
    (or else in higher ones), and the count of those in higher leaves."""
    (slots, first_count, _, _), counts = _layout(depth), recast(tree, np.int32)
    side, start, total, higher = (leaf & 1) * slots, 0, -0.0, int32(0)
    for level in range(depth):
        child = leaf >> 1 + FAN_BITS * level
        sums_at, counts_at = _SUMS + start, 2 * first_count + start
        slot, masks = side + child, FAN * (child & FAN - 1)
        total += tree[uint64(sums_at + slot)]
        higher = int32(higher + counts[uint64(counts_at + slot)])
        _add(tree, sums_at + (slot & -FAN), _SUM_MASKS + masks, splat_octet(value))
        node, ones = counts_at + (slot & -FAN), load_octet(counts, 2 * (_COUNT_MASKS + masks))
        store(counts, node, lanes.add(load_octet(counts, node), ones))
        start += 1 << FAN_BITS * (depth - level)
    return total, higher


@fused
def enter_key(
    tree: FloatArray, depth: int, leaf: int, key: int, by_key: FloatArray
) -> tuple[float, Any]:
    """Add a point. Return its sum of min(y, y') over earlier ones, as a number and some lanes."""
    (_, _, words, nodes), bits = _layout(depth), recast(tree, np.uint64)
    value, at, bit = by_key[uint64(key)], uint64(words + (key >> WORD_BITS)), uint64(key & WORD - 1)
    word, own = bits[at], uint64(1) << bit
    bits[at] = word | own
    lower, higher = enter(tree, depth, leaf, value)
    lower += tree[uint64(nodes + (key >> FAN_BITS))]
    octet = key & WORD - FAN
    _add(tree, nodes + (key >> FAN_BITS & -FAN), _SUM_MASKS + octet, splat_octet(value))
    seen = (word & own - uint64(1)) >> uint64(octet)
    nearest = lanes.chosen(load_octet(by_key, key & -FAN), seen)
    return lower + int32(higher + lanes.count_bits(word >> bit)) * value, nearest
