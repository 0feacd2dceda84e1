"""Tasks on two variables, or two samples."""
