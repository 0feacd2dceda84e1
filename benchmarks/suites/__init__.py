"""One module per suite. Its docstring gives the method, and its `run()` yields figures."""
