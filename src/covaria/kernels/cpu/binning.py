"""Kernel predictability of two signals in linear time, by way of a grid.

Each point shares its mass among the four nodes around it. Blurring that histogram gives every
kernel sum at the nodes, and the points read theirs back with the same shares.
"""

import numpy as np

from covaria.basics import FloatArray
from covaria.kernels.cpu.compiler import inlined, kernel, subroutine

LIMIT = 8.0
"""Standardised values are clipped here, which bounds the grid and keeps independence intact."""
_X_NODES_PER_WIDTH = 3
_Y_STEP = 0.2
_X_TAPS = 4 * _X_NODES_PER_WIDTH
_Y_TAPS = 15
_PRIOR = 1e-2
"""A point with fewer neighbours than this is compared with all points, and so shows nothing."""


@inlined
def _place(value: float, low: float, scale: float) -> tuple[int, float]:
    position = (min(max(value, -LIMIT), LIMIT) - low) * scale
    node = int(position)
    return node, position - node


@subroutine
def _axis(values: FloatArray, scale: float) -> tuple[float, int]:
    """The first node, a multiple of the step so that the grid stays put, and the node count."""
    low = high = 0.0
    for value in values:
        low, high = min(low, value), max(high, value)
    low = np.floor(max(low, -LIMIT) * scale - 0.5) / scale
    return low, int((min(high, LIMIT) - low) * scale) + 2


@subroutine
def _blurred(cells: FloatArray, stride: int, taps: int, decay: float) -> FloatArray:
    """Convolve a flat array with exp(-decay k^2) at offsets of k strides."""
    out = np.zeros(len(cells))
    for start in range(0, len(cells), 1024):  # a piece at a time stays in the cache
        for tap in range(-taps, taps + 1):
            shift, weight = tap * stride, np.exp(-decay * tap * tap)
            first, last = max(start, -shift), min(start + 1024, len(cells), len(cells) - shift)
            if first < last:
                target, source = out[first:last], cells[first + shift : last + shift]
                for k in range(last - first):
                    target[k] += weight * source[k]
    return out


@kernel
def binned_predictability(x: FloatArray, y: FloatArray, bandwidth: float) -> float:
    """x -> y, for standardised signals."""
    n, x_scale, y_scale = len(x), _X_NODES_PER_WIDTH / bandwidth, 1 / _Y_STEP
    (x_low, x_nodes), (y_low, y_nodes) = _axis(x, x_scale), _axis(y, y_scale)
    stride = y_nodes + _Y_TAPS  # a margin keeps one row of the grid from blurring into the next
    cells, along_x, along_y = np.zeros(x_nodes * stride), np.zeros(x_nodes), np.zeros(y_nodes)
    for row in range(n):
        (i, f), (j, g) = _place(x[row], x_low, x_scale), _place(y[row], y_low, y_scale)
        at = i * stride + j
        cells[at] += (1 - f) * (1 - g)
        cells[at + 1] += (1 - f) * g
        cells[at + stride] += f * (1 - g)
        cells[at + stride + 1] += f * g
    for i in range(x_nodes):
        for j in range(y_nodes):
            along_x[i] += cells[i * stride + j]
            along_y[j] += cells[i * stride + j]

    # Sharing and reading back each add a sixth of a squared step to the kernel's variance.
    x_decay, y_decay = 0.5 / (_X_NODES_PER_WIDTH**2 - 1 / 3), 0.5 / (0.5 / _Y_STEP**2 - 1 / 3)
    cells = _blurred(_blurred(cells, 1, _Y_TAPS, y_decay), stride, _X_TAPS, x_decay)
    along_x = _blurred(along_x, 1, _X_TAPS, x_decay)
    along_y = _blurred(along_y, 1, _Y_TAPS, y_decay)

    x_drop, y_drop = 2 * (1 - np.exp(-x_decay)), 2 * (1 - np.exp(-y_decay))
    near = overall = 0.0
    for row in range(n):
        (i, f), (j, g) = _place(x[row], x_low, x_scale), _place(y[row], y_low, y_scale)
        at = i * stride + j
        own_x, own_y = 1 - f * (1 - f) * x_drop, 1 - g * (1 - g) * y_drop
        both = (1 - f) * ((1 - g) * cells[at] + g * cells[at + 1]) - own_x * own_y
        both += f * ((1 - g) * cells[at + stride] + g * cells[at + stride + 1])
        neighbours = (1 - f) * along_x[i] + f * along_x[i + 1] - own_x
        usual = ((1 - g) * along_y[j] + g * along_y[j + 1] - own_y) / (n - 1)
        near += (both + _PRIOR * usual) / (neighbours + _PRIOR)
        overall += usual
    peak = np.sqrt(2 * y_decay * 0.5 / _Y_STEP**2)  # the narrower kernel must be that much higher
    return (near - overall) / (n / peak - overall)
