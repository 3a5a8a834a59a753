"""Filling gaps from the features and from what each row already has."""
