"""Runs the named suites, or all of them, and prints their figures as Markdown."""

import importlib
import pkgutil
import sys

from benchmarks import suites
from benchmarks.harness import describe_machine

available = [module.name for module in pkgutil.iter_modules(suites.__path__)]
chosen = sys.argv[1:] or available
if unknown := set(chosen) - set(available):
    sys.exit(f"no suite named {', '.join(unknown)}; choose from {', '.join(available)}")

print(describe_machine())
for name in chosen:
    suite = importlib.import_module(f"benchmarks.suites.{name}")
    print(f"\n### {name}\n\n{suite.__doc__.strip()}\n")
    print("| figure | measured | aim | detail |\n|---|---|---|---|")
    for figure in suite.run():
        print(figure.row(), flush=True)
