"""The time of one distance correlation, from whole n x n matrices and by Covaria."""

from functools import partial

import numpy as np
from oracles.dense import squared_dcor

import covaria as cv
from benchmarks.harness import duration, race
from experiments.figures import grid, print_table, save

LARGEST_DIRECT = 4096

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    sizes, fast, direct = 4 ** np.arange(3, 13), [], []
    for n in sizes:
        x, y = rng.normal(size=(2, n))
        contenders = [partial(cv.dcor, x, y, bias_corrected=True, squared=True)]
        contenders += [partial(squared_dcor, x, y, True)] * int(n <= LARGEST_DIRECT)
        times, answers = race(*contenders, rounds=3)
        np.testing.assert_allclose(answers, answers[0], atol=1e-10)
        fast.append(times[0])
        direct += times[1:]

    figure, ((panel,),) = grid(1, 1, (6.5, 4.2))
    panel.loglog(sizes[: len(direct)], direct, "s-", label="direct (NumPy, n x n matrices)")
    panel.loglog(sizes, fast, "o-", label="Covaria")
    growth = sizes * np.log(sizes)
    panel.loglog(sizes[3:], growth[3:] * fast[-1] / growth[-1], "k--", label="n log n", lw=1)
    panel.set(xlabel="n", ylabel="seconds")
    panel.legend()
    save(figure, "time_against_n")
    slow = [*map(duration, direct), *["-"] * (len(fast) - len(direct))]
    print_table(
        ["n", "direct", "Covaria"],
        zip(map("{:,}".format, sizes), slow, map(duration, fast), strict=True),
    )
