"""The mixed model, for rows in groups."""

from mtlcore.models.mixed.estimators import MixedModel
from mtlcore.models.mixed.selection import MixedFit, group_levels

__all__ = ["MixedFit", "MixedModel", "group_levels"]
