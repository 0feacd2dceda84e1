"""Every measured figure of the docs. Run `make benchmark`, or `make benchmark ONLY=screening`."""
