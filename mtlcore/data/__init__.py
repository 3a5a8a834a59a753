"""A table with roles, its kinds of column, and the named data sets."""
