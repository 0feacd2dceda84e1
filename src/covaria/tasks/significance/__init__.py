"""P-values and q-values: the null models, and the one policy that chooses and runs a test."""
