"""Where the experiments draw."""

from pathlib import Path

from matplotlib.figure import Figure

FOLDER = Path(__file__).parent.parent / "docs" / "figures"


def grid(rows, columns, size, **options):
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def save(figure, name):
    figure.savefig(FOLDER / f"{name}.png", dpi=90)
    print(f"Drew docs/figures/{name}.png")


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
