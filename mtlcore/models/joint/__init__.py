"""The joint Gaussian process, and the automatic blend."""
