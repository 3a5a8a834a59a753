"""From a method and labels to a fit, and from fits to gains and verdicts."""
