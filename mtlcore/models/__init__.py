"""The `Model` interface, its table, and the estimators behind it."""
