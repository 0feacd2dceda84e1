"""Estimators of the variance of e in y = f(x) + e, which fit no model of f."""
