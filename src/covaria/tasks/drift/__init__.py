"""How two tables with the same columns differ."""
