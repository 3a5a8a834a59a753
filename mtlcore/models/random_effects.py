"""The former place of `mtlcore.models.mixed.random_effects`."""

from mtlcore.models.mixed.random_effects import Posterior, Sums

__all__ = ["Posterior", "Sums"]
