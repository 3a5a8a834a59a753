"""Learning from rows that belong together: those of one subject, and those near in time."""
