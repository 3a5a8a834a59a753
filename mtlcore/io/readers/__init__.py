"""A reader for each file format, and the typing of their columns."""
