"""How much a target changes with each column, and in what shape."""
