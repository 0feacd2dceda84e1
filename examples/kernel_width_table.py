"""Reyhani and Lendasse's Table 1: Muller's estimate on y = sinc(5 pi x) + noise.

The paper lists, for each noise variance, a kernel width at which the error fell below 1e-5. It
gives neither n, the design nor the kernel; here they are 1,000 even points and a Gaussian. For each
of its entries this prints the error at the paper's width, and at Covaria's default, against the
variance of the noise as drawn. The last column is the share of draws for which some width from
0.001 to 0.01 makes the error cross zero: tuned to one draw, a width can be as exact as the table.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from covaria.tasks.modelling.noise import residual_variance

N, DRAWS = 1_000, 50
STEPS = np.arange(1, 11)
NORMAL_VARIANCES = [8.3747e-4, 0.0034, 0.0077, 0.013, 0.0203, 0.0308, 0.041, 0.0543, 0.0678, 0.0855]

rng = np.random.default_rng(0)
size = N, DRAWS
# For each distribution: noise of variance 1, and the paper's variances and widths.
TABLE = {
    "normal": (rng.normal(size=size), NORMAL_VARIANCES, [0.0033] * 3 + [0.0065] * 7),
    "t(5)": (rng.standard_t(5, size) / np.sqrt(5 / 3), 0.01058 * STEPS**2, [0.0033] * 10),
    "chi-square(3)": (
        (rng.chisquare(3, size) - 3) / np.sqrt(6),
        0.111892 * STEPS**2,
        [0.0051] * 3 + [0.0047] * 7,
    ),
}
WIDTHS = np.geomspace(0.001, 0.01, 9)
x = np.linspace(0, 1, N)


def errors(noise, width=None):
    """For each draw. The paper's widths are in the units of x, Covaria's in its deviations."""
    options = {} if width is None else {"bandwidth": width / x.std(), "debias": False}
    y = np.sinc(5 * x)[:, None] + noise
    return residual_variance(x, y, method="muller", **options) - noise.var(axis=0)


def rms(values):
    return np.sqrt(np.mean(np.square(values), axis=-1))


figure = Figure(figsize=(11, 3.6), layout="constrained")
print("noise          variance   width  rms error  by default  can cross zero")
panels = figure.subplots(1, 3, sharey=True)
for axes, (name, (unit_noise, variances, widths)) in zip(panels, TABLE.items(), strict=True):
    for row, (variance, width) in enumerate(zip(variances, widths, strict=True)):
        noise = np.sqrt(variance) * unit_noise
        scan = np.array([errors(noise, other) for other in WIDTHS])
        crosses = np.mean((scan.min(axis=0) < 0) & (scan.max(axis=0) > 0))
        print(
            f"{name:<14}{variance:>9.4g}{width:>8}{rms(errors(noise, width)):>11.1e}"
            f"{rms(errors(noise)):>12.1e}{crosses:>16.0%}"
        )
        if row in (0, 3, 9):
            axes.loglog(WIDTHS, rms(scan) / variance, label=f"variance {variance:.3g}")
    axes.set(title=f"{name} noise", xlabel="kernel width")
    axes.set_xticks([0.001, 0.003, 0.01], ["0.001", "0.003", "0.01"])
    axes.set_xticks([], minor=True)
    axes.legend()
panels[0].set_ylabel("rms error / variance")

path = Path(__file__).with_name("output") / "kernel_width.png"
path.parent.mkdir(exist_ok=True)
figure.savefig(path, dpi=120)
print(f"Wrote {path}")
