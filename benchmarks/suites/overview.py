"""`overview` with its report: on every real table, and against three profilers on a mixed table.

The profilers pin other versions of NumPy, so COVARIA_PEERS names the Python of an environment that
has phik, skrub, ydata-profiling and pyarrow. Times are CPU seconds on one thread. A profiler is
stopped after COVARIA_PATIENCE seconds, and its figures are then lower bounds.
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from oracles.graphs import mixed_graph

import covaria as cv
from benchmarks import real_tables
from benchmarks.harness import Figure, duration

ROWS, COLUMNS = map(int, os.environ.get("COVARIA_SHAPE", "17000x140").split("x"))
PATIENCE = float(os.environ.get("COVARIA_PATIENCE", 3600))
PEERS = {
    "phik": "import phik; numbers = list(table.select_dtypes('number'))\n"
    "start(); table.phik_matrix(numbers, njobs=1); table.significance_matrix(numbers, njobs=1)",
    "skrub": "import skrub\nstart(); skrub.TableReport(table, verbose=0).html()",
    "ydata-profiling": "from ydata_profiling import ProfileReport\nstart(); "
    "ProfileReport(table, progress_bar=False, pool_size=1).to_html()",
}
OURS = (
    "import covaria as cv; cv.overview(table[:300], n_jobs=1)\n"
    "start(); cv.overview(table, n_jobs=1).report()"
)


def measured(python, code, path):
    """Return the CPU seconds since `start()`, and the peak megabytes, of a fresh interpreter."""
    program = f"""
import os, signal, time, pandas
def start():
    global began
    began = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, {PATIENCE})
def stop(*_):
    peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0]
    print(time.process_time() - began, int(peak) / 977, flush=True)
    os._exit(0)
signal.signal(signal.SIGPROF, stop)
table = pandas.read_parquet({path!r})
{code}
stop()"""
    printed = subprocess.check_output([python, "-W", "ignore", "-c", program], text=True)
    return map(float, printed.split()[-2:])


def speed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(mixed_graph(ROWS, COLUMNS, rng)[0])
    for name in table.columns[::5]:
        table[name] = table[name].mask(rng.random(ROWS) < 0.2)
    with tempfile.TemporaryDirectory() as folder:
        table.to_parquet(path := f"{folder}/table.parquet")
        ours, peak = measured(sys.executable, OURS, path)
        label = f"{ROWS:,} x {COLUMNS}"
        yield Figure(f"{label}, peak memory", peak, "MB", at_most=2000, detail=duration(ours))
        for name, code in PEERS.items() if "COVARIA_PEERS" in os.environ else ():
            theirs, peak = measured(os.environ["COVARIA_PEERS"], code, path)
            detail = f"{duration(ours)} against {duration(theirs)} and {peak:,.0f} MB"
            detail += ", when it was stopped" * (theirs >= PATIENCE)
            aim = 10 if name == "phik" else None
            yield Figure(f"{label}, against {name}", theirs / ours, at_least=aim, detail=detail)


def every_table():
    """Each table is run whole, and with its last usable column as the target."""
    seconds = {}
    for name in [*real_tables.TABLES["cross_sections"], *real_tables.TABLES["series"]]:
        table, start = real_tables.load(name), time.process_time()
        seen = cv.overview(table, n_jobs=1)
        seen.report()
        seconds[name] = time.process_time() - start
        usable = [one.name for one in seen.columns.values() if one.is_usable and one.empty < 0.5]
        if len(usable) > 1:
            cv.overview(table, usable[-1], n_jobs=1).report()
    detail = (
        f"{len(seconds)} tables, none failed; the slowest took {duration(max(seconds.values()))}"
    )
    yield Figure("median time on a real table", np.median([*seconds.values()]), "s", detail=detail)


def run():
    yield from speed()
    yield from every_table()
