"""Pearson's and distance correlation on nine shapes, and how the two converge as n grows.

Huo (2017) shows these shapes but not their formulas; the generators are reconstructed from them.
"""

import numpy as np

import covaria as cv
from experiments.figures import grid, print_table, save

PUBLISHED = {  # Huo (2017): bias-corrected distance correlation, from one sample of each size
    40: [0.72, 0.96, 0.37, 0.31, 0.20, 0.44, 0.24, 0.14, -0.20],
    400: [0.80, 0.97, 0.36, 0.11, 0.13, 0.41, 0.26, 0.20, -0.05],
    10_000: [0.75, 0.97, 0.34, 0.13, 0.14, 0.43, 0.26, 0.19, -0.01],
}


def nine_shapes(rng, n):
    x, u = rng.uniform(-1, 1, (2, n))
    w, (e, f), (s, t) = rng.random(n), rng.normal(size=(2, n)), rng.choice([-1, 1], (2, n))

    def rotated(angle):
        return x * np.cos(angle) - u * np.sin(angle), x * np.sin(angle) + u * np.cos(angle)

    return {
        "normal, 0.8": (e, 0.8 * e + 0.6 * f),
        "normal, 0.98": (e, 0.98 * e + np.sqrt(1 - 0.98**2) * f),
        "W": (x, 4 * (x**2 - 0.5) ** 2 + u / 3),
        "tilted square": rotated(np.pi / 8),
        "diamond": rotated(np.pi / 4),
        "parabola": (x, x**2 + w / 2),
        "two parabolas": (x, s * (x**2 + w / 4)),
        "circle": (np.sin(np.pi * x) + e / 16, np.cos(np.pi * x) + f / 16),
        "four clusters": (3 * s + e, 3 * t + f),
    }


def both(x, y):
    return cv.dependence(x, y, measure="pearson"), cv.dcor(x, y, bias_corrected=True)


def replicates(rng, n, count):
    """(count, shape, measure)"""
    return np.array([[both(*xy) for xy in nine_shapes(rng, n).values()] for _ in range(count)])


def draw_shapes(rng):
    figure, axes = grid(3, 9, (14, 5.4))
    for row, n in zip(axes, PUBLISHED, strict=True):
        row[0].set_ylabel(f"n = {n:,}")
        for panel, (x, y) in zip(row, nine_shapes(rng, n).values(), strict=True):
            panel.plot(x, y, ".", markersize=12 / n**0.35, markeredgewidth=0)
            panel.set(xticks=[], yticks=[], title="{:.2f}; {:.2f}".format(*both(x, y)))
    figure.suptitle("Pearson's correlation; bias-corrected distance correlation")
    save(figure, "nine_distributions")


def draw_convergence(rng, names):
    sizes = [20, 40, 100, 400, 1000, 4000, 10_000]
    scores = {n: replicates(rng, n, 100) for n in sizes}
    bands = np.array([np.quantile(scores[n], [0.05, 0.5, 0.95], axis=0) for n in sizes])
    figure, axes = grid(3, 3, (10, 7), sharex=True)
    for shape, (panel, name) in enumerate(zip(axes.flat, names, strict=True)):
        for measure, label in enumerate(["Pearson", "distance correlation"]):
            low, median, high = bands[:, :, shape, measure].T
            panel.semilogx(sizes, median, label=label)
            panel.fill_between(sizes, low, high, alpha=0.25)
        panel.set_title(name)
    axes[0, 0].legend()
    figure.supxlabel("n (median, and 5% to 95%, of 100 samples)")
    save(figure, "convergence")
    return {n: bands[sizes.index(n), :, :, 1] for n in PUBLISHED}


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    names = list(nine_shapes(rng, 1))
    draw_shapes(rng)
    bands = draw_convergence(rng, names)
    cell = "{:.2f} ({:.2f} to {:.2f})".format
    print_table(
        ["shape", *(f"n = {n:,}: published; ours" for n in PUBLISHED)],
        [
            [name, *(f"{PUBLISHED[n][k]:.2f}; {cell(*bands[n][[1, 0, 2], k])}" for n in PUBLISHED)]
            for k, name in enumerate(names)
        ],
    )
