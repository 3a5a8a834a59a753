"""Every control by its key in the URL: the settings' own, and those of what the pages show."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from mtlcore.base.settings import Control, controls_of
from mtlcore.lessons import LESSONS
from mtlcore.models.methods import GROUPS, METHODS, TITLES
from mtlcore.study import settings
from mtlcore.study.protocol import Protocol
from mtlcore.study.sweeps import sliders_for

# Each holds a row of every band that was zoomed into, outermost first.
ZOOMS = ("zoom", "pairs_zoom", "task_zoom", "feature_zoom", "cluster_zoom")
_VIEWS = {"explore": "Explore", "replay": "Replay", "sweep": "Sweep"}


def _sweep(default: str, key: str, method: str) -> Control:
    sliders = {slider.key: slider.symbol for slider in sliders_for(method)}
    help = "The setting whose whole range is computed."
    return Control(default, key, "Sweep", help, sliders, "segments")


_SHOWING = (
    Control(
        "correlation", "matrix", "Show matrices as",
        "FETR learns precisions. Covariances are their inverses, and correlations those scaled "
        "to a unit diagonal. Similarity is the cosine between weights.",
        {"correlation": "Correlation", "covariance": "Covariance", "precision": "Precision",
         "similarity": "Weights' similarity"},
    ),
    Control(
        2, "dimensions", "Embedding",
        "The 3-D map can be turned with the mouse.",
        {2: "2-D", 3: "3-D"},
    ),
    Control(
        (), "methods", "Methods", "Ridge and each method's form without sharing are always added.",
        TITLES, "several",
    ),
    Control(
        "explore", "view", "View",
        "Replay steps through the solver, and Sweep through a whole slider.", _VIEWS, "segments",
    ),
    Control(
        "explore", "fetr_view", "View",
        "Replay steps through the solver, Sweep through a whole slider, and Race times all four.",
        _VIEWS | {"race": "Race"}, "segments",
    ),
    Control(0, "step", "Step", "Where ADMM's replay stands.", (0, 9999), "number"),
    Control(0, "fetr_step", "Step", "Where FETR's replay stands.", (0, 9999), "number"),
    _sweep("lambda1", "sweep", "fsic"),
    _sweep("fetr_rho", "fetr_sweep", "fetr"),
    Control(
        "refined", "measure", "Measure",
        "Changes the picture only. Paired FSIC is at width 4, and the grid at width 0.5.",
        {"refined": "Φ, as it is refined", "paired": "Paired FSIC", "grid": "Grid FSIC",
         "correlation": "Squared correlation"},
    ),
    Control(
        "auto", "of", "Measured on",
        "Automatic takes the predictions, unless the features predict next to nothing. Labels are "
        "the measurements themselves, without the held-out rows.",
        {"auto": "Automatic", "predictions": "Predictions", "labels": "Labels"},
    ),
    Control(
        False, "change", "Show the change in Φ",
        "Draws Φ after minus Φ before in place of Φ after, so that you see what refinement did.",
    ),
    Control(
        False, "no_sparsity", "Also show λ2 = 0",
        "A third heatmap without the sparsity term, as in the paper's Figure 1.",
    ),
    # These hold positions among names that the data gives.
    Control((), "pair", "", "", widget="positions"),
    Control((), "task", "Find a task or cluster", "Lights it in all pictures.", widget="positions"),
    *(Control((), key, "", "", widget="positions") for key in ("cluster", *ZOOMS)),
    Control(
        (), "relate", "Relate",
        "With several targets in groups, the tasks are either the targets, or the groups within "
        "one target. Groups, Measuring and Export always take every target.", widget="positions",
    ),
    Control((), "subject", "Subject", "Type a name to find it.", widget="positions"),
    Control((), "effects_of", "Target", "Each target has a model of its own.", widget="positions"),
    Control(
        (), "term", "Effect", "The intercept, or a feature in which each group has its own slope.",
        widget="positions",
    ),
)  # fmt: skip

LEARNING = (
    Control(
        next(iter(LESSONS)), "lesson", "Lesson", "They build on each other, but each stands alone.",
        {slug: lesson.title for slug, lesson in LESSONS.items()}, "radio",
    ),
    *(knob for lesson in LESSONS.values() for knob in lesson.knobs),
)  # fmt: skip
GENERATOR = tuple(each for each in settings.CONTROLS.values() if ".generator." in each.path)
SPLITTING = ("labels", "rows", "seed")
# What every page's result depends on.
ABOUT_DATA = ("data", *(each.key for each in GENERATOR), "relate", "tasks", *SPLITTING)
PROTOCOL = controls_of(Protocol())

# The export has its own value of each setting that the other pages explore, under these keys.
# It is fitted on all labels, so how many of them the pages hide is none of its settings.
EXPORT_KEYS = {
    key: f"export_{key}"
    for key, control in settings.CONTROLS.items()
    if control.section != "data" and key not in ("method", "tuned", "labels", "rows")
}

CONTROLS = settings.CONTROLS | PROTOCOL | {each.key: each for each in (*_SHOWING, *LEARNING)}
CONTROLS |= {own: replace(CONTROLS[key], key=own) for key, own in EXPORT_KEYS.items()}


def choices_of(control: Control, chosen: Collection[Any]) -> dict[Any, str]:
    """The options that a widget offers, with their labels.

    Methods stand group by group. One without a group is offered only while it is `chosen`.
    """
    if control.options is not TITLES:
        return {option: control.words(option) for option in control.options}
    labels: dict[str, str] = {}
    for group in dict.fromkeys((*GROUPS, *(method.group for method in METHODS.values()))):
        # Streamlit's lists have no headings, so each method after the main ones names its group.
        suffix = "" if group == GROUPS[0] else f" · {group}"
        members = [name for name in METHODS if group and METHODS[name].group == group]
        labels |= {name: TITLES[name] + suffix for name in members}
    return labels | {name: TITLES[name] for name in chosen if name not in labels}
