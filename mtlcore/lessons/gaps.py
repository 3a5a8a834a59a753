"""The lesson on filling a gap from its row's other measurements."""

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats
from mtlcore.base.stages import Work, stage
from mtlcore.lessons.lesson import (
    HEIGHT,
    Scene,
    gain_between,
    gain_in_words,
    knob,
    lesson,
)
from mtlcore.models.joint.estimators import JointGP
from mtlcore.plots.lines import curves_figure
from mtlcore.plots.scatter import pair_figure
from mtlcore.plots.style import axis, rule

_N_TASKS, _N_FEATURES, _N_TRAINING, _N_HELD_OUT = 5, 2, 80, 600
_N_KNOWN = tuple(range(_N_TASKS))
_REACH = 6


@stage
def _fills(work: Work, in_common: float) -> tuple[Floats, Floats]:
    """The first task's held-out values, and their fills from none, one and more other tasks."""
    # The same draws at every setting, so that the points move only as the knob says.
    rng, n_rows = np.random.default_rng(0), _N_TRAINING + _N_HELD_OUT
    X, W = rng.standard_normal((n_rows, _N_FEATURES)), rng.standard_normal((_N_FEATURES, _N_TASKS))
    of_row, of_cell = rng.standard_normal((n_rows, 1)), rng.standard_normal((n_rows, _N_TASKS))
    Y = X @ (W / np.linalg.norm(W, axis=0))
    Y += np.sqrt(in_common) * of_row + np.sqrt(1 - in_common) * of_cell
    model = JointGP(random_state=0).fit(X[:_N_TRAINING], Y[:_N_TRAINING], progress=work.progress)
    X, Y, tasks = X[_N_TRAINING:], Y[_N_TRAINING:], np.arange(_N_TASKS)
    knowns = (np.where((tasks > 0) & (tasks <= n), Y, np.nan) for n in _N_KNOWN)
    return Y[:, 0], np.array([model.predict(X, known)[:, 0] for known in knowns])


def _against_truth(truth: Floats, filled: Floats) -> go.Figure:
    points, names = np.column_stack([truth, filled]), ("true value", "filled value")
    figure = pair_figure(points, names, title="The gaps of new rows", height=HEIGHT)
    figure.add_shape(rule(x0=-_REACH, y0=-_REACH, x1=_REACH, y1=_REACH))
    return figure.update_xaxes(range=[-_REACH, _REACH]).update_yaxes(range=[-_REACH, _REACH])


@lesson(
    "gaps",
    "Filling gaps from the same row",
    "Each row of a table describes one sample, with some inputs and five measurements. Some rows "
    "lack the first measurement. We could predict it from the inputs alone. Do the row's other "
    "measurements help to fill that gap?",
    knob(
        "gaps_common",
        "Noise that a row has in common",
        "Of what the inputs leave unexplained, the share that is the same across the row.",
        (0.0, 0.3, 0.6, 0.9),
        0.6,
    ),
    knob(
        "gaps_known",
        "Other measurements in the row",
        "How many of the other four a row with a gap has.",
        _N_KNOWN,
        2,
    ),
    steps=(
        "Compare the two curves at the dotted line. Lower is better.",
        "Go from 0 to 4 other measurements. Which step helps most?",
        "Turn the common noise to 0, and try again.",
    ),
    notice="Think of a plant that grew taller than its soil and light would suggest. It is "
    "probably heavier than they suggest, too. The model learns how far such surprises go together "
    "in a row, and corrects the fill. The first other measurement helps most. If the surprises "
    "have nothing in common, the row adds nothing, and a link that was learned by chance can cost "
    "a little.",
    data="Five generated measurements",
)
def filling(work: Work, in_common: float, n_known: int) -> Scene:
    truth, fills = _fills(work, in_common)
    errors, counts = np.mean((fills - truth) ** 2, axis=1), np.array(_N_KNOWN)
    curves = curves_figure(
        {
            "From the inputs alone": (counts, np.full(len(counts), errors[0])),
            "From the row too": (counts, errors),
        },
        axis("other measurements in the row", tickvals=_N_KNOWN, range=[-0.2, _N_TASKS - 0.8]),
        axis("error on new rows", range=[0, 1.4]),
        title="Error of the fills",
        mark=n_known,
        height=HEIGHT,
    )
    alone, helped = errors[0], errors[n_known]
    gain = gain_between(alone, helped)
    reading = (
        f"On {len(truth)} new rows, the error is {alone:.2f} from the inputs alone, and "
        f"{helped:.2f} with {n_known} of the row's other measurements: {gain_in_words(gain)}."
    )
    figures = [_against_truth(truth, fills[n_known]), curves]
    return Scene(figures, reading, {"gain": gain, "error": helped})
