"""Kinds of independent data on which p-values are checked."""

NULLS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "Cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "binary": lambda rng, shape: rng.random(shape) < 0.5,
    "rare binary": lambda rng, shape: rng.random(shape) < 0.05,
    "95% zeros": lambda rng, shape: (rng.random(shape) < 0.05) * rng.lognormal(size=shape),
    "5 levels": lambda rng, shape: rng.choice(list("abcde"), shape),
}
