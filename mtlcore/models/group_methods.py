"""The former place of `mtlcore.models.mixed.method`."""

from mtlcore.models.mixed.method import MixedMethod

__all__ = ["MixedMethod"]
