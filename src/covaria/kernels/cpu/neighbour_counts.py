"""The neighbour counts of the KSG estimator for two scalars, on a k-d tree in the maximum norm.

The tree is implicit: node i has children 2i and 2i + 1, and halves its points along its longer
side. Both coordinates arrive sorted, so a level takes one pass and no comparison of values.
The points of a leaf search together, one in each lane, so that the search hardly branches.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from covaria.basics import FloatArray, IntArray, RowArray
from covaria.kernels.cpu.compiler import inlined, kernel
from covaria.kernels.cpu.lanes import WIDTH, add, load, minimum, splat, store, subtract, total

_LOW_BITS = (1 << 32) - 1


def leaf_count(n: int) -> int:
    return 1 << ((n - 1) // WIDTH).bit_length()


@kernel
def build_trees(
    xs: FloatArray,
    x_order: RowArray,
    ys: FloatArray,
    y_order: RowArray,
    scratch: IntArray,
    points: FloatArray,
    boxes: FloatArray,
) -> None:
    """Write each sorted pair's (2, n + WIDTH) points by leaf, and each node's box."""
    n, leaves = xs.shape[1], boxes.shape[1] // 2
    by_x, by_y, spare = scratch[0], scratch[1], scratch[2]  # an item is a place in x and in y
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
def _inside(xs: Any, ys: Any, left: float, right: float, bottom: float, top: float) -> Any:
    """Minus the distance from each of a leaf's points to a box."""
    across = minimum(subtract(xs, splat(left)), subtract(splat(right), xs))
    return minimum(across, minimum(subtract(ys, splat(bottom)), subtract(splat(top), ys)))


@inlined
def _search(points: FloatArray, boxes: FloatArray, leaf: int, nearest: FloatArray) -> None:
    """Keep the least distances from each point of a leaf, rising, in that point's lane."""
    n, leaves, zero = points.shape[1] - WIDTH, len(boxes) // 2, splat(0.0)
    first = leaf * n // leaves
    xs, ys = load(points, first), load(points, points.shape[1] + first)
    # Visiting node `own ^ step` for rising steps works outwards from the leaf itself.
    own, step = leaves + leaf, 0
    while step < leaves:
        height = 0
        while step and not step >> height & 1:
            height += 1
        while True:
            box = boxes[uint64((own ^ step) >> height)]
            inside = _inside(xs, ys, box[0], box[1], box[2], box[3])
            slack = add(load(nearest, nearest.size - WIDTH), inside)
            if total(minimum(subtract(zero, slack), zero)) == 0:  # no point can gain from it
                break
            if height:
                height -= 1
                continue
            index = leaf ^ step
            for place in range(uint64(index * n // leaves), uint64((index + 1) * n // leaves)):
                x, y = points[0, place], points[1, place]
                negated = _inside(xs, ys, x, x, y, y)
                for slot in range(0, nearest.size, WIDTH):
                    held = load(nearest, slot)
                    store(nearest, slot, minimum(held, subtract(zero, negated)))
                    negated = minimum(subtract(zero, held), negated)
            break
        step += 1 << height


@inlined
def _count_within(
    rising: FloatArray, centres: FloatArray, radii: FloatArray, ends: IntArray, out: IntArray
) -> None:
    """How many values are strictly within each radius, by binary searches that go in step."""
    low, high, size = ends[0], ends[1], len(rising) + 1
    for lane in range(WIDTH):
        low[lane] = high[lane] = 0
    while size > 1:
        half = size >> 1
        for lane in range(len(out)):
            centre, radius = centres[lane], radii[lane]
            low[lane] += half * (centre - rising[uint64(low[lane] + half - 1)] >= radius)
            high[lane] += half * (rising[uint64(high[lane] + half - 1)] - centre < radius)
        size -= half
    for lane in range(len(out)):
        out[lane] = high[lane] - low[lane] if radii[lane] > 0 else 1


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
    nearest, radii, ends = np.empty((k + 1, WIDTH)), np.empty(WIDTH), np.empty((2, WIDTH), np.int64)
    for pair in range(len(xs)):
        own_points, own_boxes = points[pair], boxes[pair]
        for leaf in range(first_leaf, last_leaf):
            start, stop = leaf * n // leaves, (leaf + 1) * n // leaves
            for slot in range(k + 1):
                for lane in range(WIDTH):  # spare lanes can gain from nothing
                    nearest[slot, lane] = reach if start + lane < stop else -np.inf
            _search(own_points, own_boxes, leaf, nearest)
            for place in range(start, stop):
                found = k
                while found and nearest[found, place - start] == reach:
                    found -= 1
                counts[0, pair, place], radii[place - start] = found, nearest[found, place - start]
            for axis, rising in enumerate((xs[pair], ys[pair])):
                centres = own_points[axis, start:stop]
                _count_within(rising, centres, radii, ends, counts[1 + axis, pair, start:stop])
