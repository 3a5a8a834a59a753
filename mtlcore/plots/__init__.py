"""The dashboard's Plotly figures, for notebooks and scripts too."""

from mtlcore.plots.by_name import comparison_figure, study_figure
from mtlcore.plots.embedding import embedding_figure
from mtlcore.plots.gains import gain_figure
from mtlcore.plots.heatmaps import dependence_figure, matrix_figure, weights_figure
from mtlcore.plots.lines import bounds_figure, convergence_figure, eigenvalue_figure
from mtlcore.plots.saving import save_figure
from mtlcore.plots.scatter import pair_figure
from mtlcore.plots.timelines import timeline_figure
from mtlcore.plots.why_related import curved_pairs_figure, drivers_figure

__all__ = [
    "bounds_figure",
    "comparison_figure",
    "convergence_figure",
    "curved_pairs_figure",
    "dependence_figure",
    "drivers_figure",
    "eigenvalue_figure",
    "embedding_figure",
    "gain_figure",
    "matrix_figure",
    "pair_figure",
    "save_figure",
    "study_figure",
    "timeline_figure",
    "weights_figure",
]
