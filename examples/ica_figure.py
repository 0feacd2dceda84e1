"""Reyhani and Lendasse's Figure 1: sources, their whitened mixtures, and the estimates.

The paper does not name its sources; these are a sine and a sawtooth. The third row uses its
equation 9, and the fourth Covaria's default. A second figure shows both contrasts against the angle
for two uniform sources, where equation 9 is as low at 45 degrees as at the true answer.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import covaria as cv
from covaria.measures.predictability import KernelPredictability, Predictability
from covaria.tasks.modelling.ica import ica

output = Path(__file__).with_name("output")
output.mkdir(exist_ok=True)

t = np.arange(1_000)
sources = np.column_stack([np.sin(t / 13), t / 47.3 % 1])
sources = (sources - sources.mean(axis=0)) / sources.std(axis=0)
mixtures = sources @ np.array([[1.0, 0.5], [0.4, 1.0]]).T + np.array([2.0, -1.0])
papers, default = ica(mixtures, contrast="predictability"), ica(mixtures)

rows = {
    "sources": sources,
    "whitened mixtures": (mixtures - default.mean) @ default.whitening.T,
    "equation 9": papers.sources,
    "default contrast": default.sources,
}
figure = Figure(figsize=(10, 7), layout="constrained")
grid = figure.subplots(len(rows), 2, sharex=True, sharey=True)
for panels, (name, signals) in zip(grid, rows.items(), strict=True):
    # The order and the sign of sources are arbitrary, so match them to the true ones.
    correlations = sources.T @ signals / len(t)
    order = [0, 1] if abs(correlations[0, 0]) >= abs(correlations[0, 1]) else [1, 0]
    matches = correlations[[0, 1], order]
    print(f"{name}: correlations with the sources {np.abs(matches).round(3)}")
    for axes, signal in zip(panels, (signals[:, order] * np.sign(matches)).T, strict=True):
        axes.plot(signal[:400], linewidth=1)
    panels[0].set_ylabel(name)
figure.savefig(output / "ica.png", dpi=120)

first, second = np.random.default_rng(0).uniform(-1, 1, (2, 2_000))
angles = np.linspace(0, np.pi / 2, 31)
turned = [
    (np.cos(a) * first + np.sin(a) * second, np.cos(a) * second - np.sin(a) * first) for a in angles
]
figure = Figure(figsize=(6, 3.6), layout="constrained")
axes = figure.subplots()
for name, measure, power in [
    ("equation 9", Predictability(bandwidth=0.2, debias=False), 2),
    ("default contrast", KernelPredictability(bandwidth=0.2), 1),
]:
    contrast = [
        cv.dependence(u, v, measure=measure) ** power
        + cv.dependence(v, u, measure=measure) ** power
        for u, v in turned
    ]
    axes.plot(np.degrees(angles), contrast / np.max(contrast), label=name)
axes.set(
    xlabel="degrees from the true sources", ylabel="contrast / its largest", xticks=range(0, 91, 15)
)
axes.legend()
figure.savefig(output / "ica_contrasts.png", dpi=120)
print(f"Wrote ica.png and ica_contrasts.png in {output}")
