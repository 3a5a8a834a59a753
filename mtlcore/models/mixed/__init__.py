"""The mixed model, for rows in groups."""
