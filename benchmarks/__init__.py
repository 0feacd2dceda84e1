"""Every measured figure of the docs. Run `make benchmark`, or `make benchmark ONLY=screening`."""

import sys
from pathlib import Path

# For the tests' oracles. Not as `tests.oracles`: a peer installs a package called `tests`.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
