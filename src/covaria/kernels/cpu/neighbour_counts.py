"""The neighbour counts of the KSG estimator for two scalars, on a k-d tree in the maximum norm.

The tree is implicit: node i has children 2i and 2i + 1, and halves its points along its longer
side. Both coordinates arrive sorted, so a level takes one pass and no comparison of values.
"""

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel

_LEAF = 16
_LOW_BITS = (1 << 32) - 1


def leaf_count(n: int) -> int:
    return 1 << ((n - 1) // _LEAF).bit_length()


@kernel
def plant_trees(
    xs: FloatArray,
    x_order: RowArray,
    ys: FloatArray,
    y_order: RowArray,
    scratch: IntArray,
    points: FloatArray,
    boxes: FloatArray,
) -> None:
    """For each pair of sorted columns: the (2, n) points by leaf, and each node's bounds."""
    n, leaves = xs.shape[1], boxes.shape[1] // 2
    by_x, by_y, spare = scratch[0], scratch[1], scratch[2]  # items hold a place in x and one in y
    for pair in range(len(xs)):
        x, y = xs[pair], ys[pair]
        for place in range(n):
            spare[y_order[pair, place]] = place
        for place in range(n):
            y_place = spare[x_order[pair, place]]
            by_x[place] = by_y[uint64(y_place)] = place << 32 | y_place
        level = 1
        for node in range(1, 2 * leaves):
            level = node if node == 2 * level else level
            start, stop = (node - level) * n // level, (node - level + 1) * n // level
            box = boxes[pair, node]
            box[0], box[1] = x[by_x[start] >> 32], x[by_x[stop - 1] >> 32]
            box[2], box[3] = y[by_y[start] & _LOW_BITS], y[by_y[stop - 1] & _LOW_BITS]
            if level == leaves:
                continue
            middle = (2 * (node - level) + 1) * n // (2 * level)
            wide = box[1] - box[0] >= box[3] - box[2]
            cut, other, shift = (by_x, by_y, 32) if wide else (by_y, by_x, 0)
            border = cut[middle] >> shift & _LOW_BITS
            lower, upper = start, middle
            for place in range(uint64(start), uint64(stop)):
                is_lower = int64(other[place] >> shift & _LOW_BITS < border)
                spare[uint64(upper + is_lower * (lower - upper))] = other[place]
                lower, upper = lower + is_lower, upper + 1 - is_lower
            for place in range(uint64(start), uint64(stop)):
                other[place] = spare[place]
        for place in range(n):
            points[pair, 0, place] = x[uint64(by_x[place] >> 32)]
            points[pair, 1, place] = y[uint64(by_x[place] & _LOW_BITS)]


@inlined
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@inlined
def _gap(boxes: FloatArray, node: int, x: float, y: float) -> float:
    at = uint64(node)
    across = _larger(boxes[at, 0] - x, x - boxes[at, 1])
    return _larger(across, _larger(boxes[at, 2] - y, y - boxes[at, 3]))


@inlined
def _search(
    points: FloatArray, boxes: FloatArray, leaf: int, x: float, y: float, nearest: FloatArray
) -> None:
    """Keep the least distances in `nearest`, rising: from the point's own leaf, work outwards."""
    n, leaves, last = points.shape[1], len(boxes) // 2, uint64(len(nearest) - 1)
    depth = 0
    while 1 << depth < leaves:
        depth += 1
    # Visiting node `own ^ step` for rising steps tries the nearer child of every node first.
    own, step = leaves + leaf, 0
    while step < leaves:
        height = 0
        while step and not step >> height & 1:
            height += 1
        while _gap(boxes, (own ^ step) >> height, x, y) < nearest[last]:
            if height:
                height -= 1
                continue
            index = leaf ^ step
            for place in range(uint64(index * n >> depth), uint64((index + 1) * n >> depth)):
                distance = _larger(abs(points[0, place] - x), abs(points[1, place] - y))
                if distance < nearest[last]:
                    for slot in range(len(nearest)):
                        held = nearest[slot]
                        nearest[slot] = distance if distance < held else held
                        distance = _larger(distance, held)
            break
        step += 1 << height


@inlined
def _count_within(rising: FloatArray, centre: float, radius: float) -> int:
    """How many values are strictly within the radius, by two searches without branches."""
    low, high, size = 0, 0, len(rising)
    while size > 1:
        half = size >> 1
        low += half * int64(centre - rising[uint64(low + half - 1)] >= radius)
        high += half * int64(rising[uint64(high + half - 1)] - centre < radius)
        size -= half
    return high + (rising[high] - centre < radius) - low - (centre - rising[low] >= radius)


@kernel
def count_neighbours(
    xs: FloatArray,
    ys: FloatArray,
    points: FloatArray,
    boxes: FloatArray,
    k: int,
    reach: float,
    first_leaf: int,
    last_leaf: int,
    counts: IntArray,
) -> None:
    """Three counts for each point in these leaves, of every pair.

    They are its neighbours within `reach`, up to k; and the values of x, and of y, that lie
    strictly nearer than the last of those neighbours, its own included.
    """
    n, leaves = xs.shape[1], boxes.shape[1] // 2
    nearest = np.empty(k + 1)
    for pair in range(len(xs)):
        own_points, own_boxes, x_values, y_values = points[pair], boxes[pair], xs[pair], ys[pair]
        for leaf in range(first_leaf, last_leaf):
            for place in range(leaf * n // leaves, (leaf + 1) * n // leaves):
                x, y = own_points[0, place], own_points[1, place]
                for slot in range(k + 1):
                    nearest[slot] = reach
                _search(own_points, own_boxes, leaf, x, y, nearest)
                found = k
                while found and nearest[found] == reach:
                    found -= 1
                counts[0, pair, place] = found
                counts[1, pair, place] = _count_within(x_values, x, nearest[found])
                counts[2, pair, place] = _count_within(y_values, y, nearest[found])
