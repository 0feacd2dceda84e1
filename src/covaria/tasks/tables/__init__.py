"""Tasks on the many columns of a table: screening, the matrix and its strongest pairs."""
