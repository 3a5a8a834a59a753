"""A solver's replay, a slider's sweep, and the race of FETR's solvers."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import count
from mtlcore.base.settings import Control
from mtlcore.base.wording import signed, significant
from mtlcore.plots.animations import Frame, Panel, animation
from mtlcore.plots.embedding import dots, fit_to_frame
from mtlcore.plots.heatmaps import colour_axis, heatmap, mask_diagonal
from mtlcore.plots.lines import curves_figure, line
from mtlcore.plots.style import (
    BLUE,
    DIVERGING,
    ORANGE,
    SEQUENTIAL,
    Spec,
    axis,
    markers,
    name_axis,
    numbered,
)
from mtlcore.plots.views import Views
from mtlcore.study.sweeps import Snapshot, admm_replay, fetr_replay, sweep

_UNIT_SCALE = colour_axis(DIVERGING, -1, 1)


_NO_BAR: Spec = {"showscale": False}


_HIDDEN: Spec = {"visible": False, "range": [-1.15, 1.15]}


_ADMM_STEPS = (
    "F step:  F ← a step down ‖F − S‖² − λ<sub>1</sub>‖Φ‖² + ρ/2 ‖Φ − H‖² + ⟨Y, Φ − H⟩",
    "H step:  H ← max(Φ + (Y − λ<sub>2</sub>) / ρ, 0)",
    "Y step:  Y ← Y + ρ (Φ − H)",
)


# The start, and then the two steps of an iteration.
_POSTER_STEPS = (
    "W = 0, and both Σ multiples of the identity",
    "W step:  solve (XᵀX + ηI) W + ρ Σ<sub>1</sub> W Σ<sub>2</sub> = XᵀY",
    "Σ steps:  Σ<sub>1</sub> ← clip(m (W Σ<sub>2</sub> Wᵀ)⁻¹, l, u),  "
    "Σ<sub>2</sub> ← clip(d (Wᵀ Σ<sub>1</sub> W)⁻¹, l, u)",
)


_FAST_STEPS = (
    "W from ridge, and both Σ from W",
    "W steps:  solve (XᵀX + ηI) W + ρ P<sub>1</sub> W = XᵀY, "
    "then (XᵀX + ηI) W + ρ W P<sub>2</sub> = XᵀY",
    "Σ step:  both from W = U s Vᵀ, their eigenvalues' product being p = clip(l·u, k / s², K / s²)",
)


def _matrix_panel(
    title: str, rows: Sequence[str], columns: Sequence[str], *, named: bool, gap: float = 0.08
) -> Panel:
    y_axis = name_axis(rows, vertical=True)
    y_axis["showticklabels"] &= named
    return Panel(title, name_axis(columns, vertical=False) | {"tickangle": -90}, y_axis, gap=gap)


def _signed_scale(matrices: Sequence[Floats]) -> Spec:
    """One scale for all frames, so that a colour keeps its meaning."""
    limit = max(float(np.abs(each).max()) for each in matrices) or 1
    return colour_axis(DIVERGING, -limit, limit)


def admm_replay_figure(views: Views) -> go.Figure:
    """A frame for each of the three updates of every iteration."""
    run, rows, names = views.run, views.fsic_bands().rows, views.run.dataset.task_names
    colours = Views.of(run.at({"source": "fsic_before"}), "fsic").graph.task_colours
    snapshots = admm_replay(run, rows)
    shown = [names[row] for row in rows.tolist()]

    def frame(label: str, caption: str, *states: Snapshot) -> Frame:
        """The `states` are those from which Φ, H and Y come."""
        fsic, H, Y = (
            heatmap(mask_diagonal(state.matrices[name]), shown, shown)
            for state, name in zip(states, ("fsic", "H", "Y"), strict=True)
        )
        points = dots(fit_to_frame(states[0].matrices["embedding"]), names, colours, False)
        return Frame(label, caption, [[fsic], [H], [Y | {"coloraxis": "coloraxis2"}], [points]])

    frames = [frame("0", "<b>Start</b><br>F = S,  H = Φ(S),  Y = 0", *[snapshots[0]] * 3)]
    for old, new in itertools.pairwise(snapshots):
        status = f"<b>Iteration {new.number}</b>, ρ = {significant(new.measures['rho'])}"
        for done, formula in enumerate(_ADMM_STEPS, start=1):
            states = [new] * done + [old] * (3 - done)
            frames.append(frame(str(new.number), f"{status}<br>{formula}", *states))
    titles = ("Φ(F), 0 to 1", "H, 0 to 1", "Y, 0 to λ2")
    panels = [_matrix_panel(title, shown, shown, named=title == titles[0]) for title in titles]
    return animation(
        [*panels, Panel("Embedding", _HIDDEN, _HIDDEN, gap=0.08)],
        frames,
        milliseconds=350,
        coloraxis=colour_axis(SEQUENTIAL, 0, 1),
        coloraxis2=colour_axis(SEQUENTIAL, 0, run.study.fsic.lambda2 or 1) | _NO_BAR,
    )


def fetr_replay_figure(views: Views) -> go.Figure:
    """A frame for the W step and one for the Σ step of every iteration."""
    run, view = views.run, views.matrix
    snapshots = fetr_replay(run, views.fetr_rows("feature"), views.fetr_rows("task"), view)
    features, tasks = views.fetr_names("feature"), views.fetr_names("task")

    def frame(label: str, caption: str, weights: Snapshot, covariances: Snapshot) -> Frame:
        W = heatmap(weights.matrices["W"], features, tasks) | {"coloraxis": "coloraxis2"}
        of_features = heatmap(covariances.matrices["feature"], features, features)
        of_tasks = heatmap(covariances.matrices["task"], tasks, tasks)
        return Frame(label, caption, [[W], [of_features | {"coloraxis": "coloraxis3"}], [of_tasks]])

    start, *formulas = _FAST_STEPS if run.study.fetr.solver == "auto" else _POSTER_STEPS
    frames = [frame("0", f"<b>Start</b><br>{start}", snapshots[0], snapshots[0])]
    for old, new in itertools.pairwise(snapshots):
        objective = significant(new.measures["objective"], 6)
        status = f"<b>Iteration {new.number}</b>, objective {objective}"
        for covariances, formula in zip((old, new), formulas, strict=True):
            frames.append(frame(str(new.number), f"{status}<br>{formula}", new, covariances))
    panels = [
        _matrix_panel("Weights W", features, tasks, named=True),
        _matrix_panel(f"Feature {view}", features, features, named=False),
        _matrix_panel(f"Task {view}", tasks, tasks, named=False, gap=0.2),
    ]
    # Or the features' names at the far left seem to be these rows' too.
    panels[-1].y_axis["title"] = axis("tasks, in the columns' order")["title"]
    scales: Spec = {
        numbered("coloraxis", number): _signed_scale([each.matrices[name] for each in snapshots])
        | ({} if name == "task" else _NO_BAR)
        for number, name in enumerate(("task", "W", "feature"), start=1)
    }
    return animation(panels, frames, **scales)


def sweep_figure(slider: Control, views: Views, values: Sequence[float] = ()) -> go.Figure:
    """The matrix, the embedding and the gain at these values, or else at the slider's steps."""
    run, view = views.run, views.matrix
    names, rows = run.dataset.task_names, views.task_rows()
    # From its default, so that moving the swept slider itself computes nothing again.
    at_default, values = run.at({slider.key: slider.default}), tuple(values or slider.options)
    points, baseline = sweep(at_default, slider.key, values, views.measure, view)
    gain_title, unit = views.gains_title, views.gains.unit if views.gains else ""
    matrices = [mask_diagonal(point.matrix[np.ix_(rows, rows)]) for point in points]
    asked = [np.nan_to_num(matrices[n]) for n, point in enumerate(points) if point.view == view]
    is_bounded = view in ("correlation", "similarity") or not asked
    shown, labels = [names[row] for row in rows.tolist()], [f"{point.value:g}" for point in points]
    gains = np.array([point.gain for point in points])
    # A collapse loses so much that it would flatten the rest, so the curve runs off the panel.
    reach = 1.3 * max(float(np.nan_to_num(gains).max()), 2)
    bottom = min(-reach, 1.3 * float(np.quantile(np.nan_to_num(gains), 0.75)))
    curve = line(gains, "gain", BLUE, 0) | {"hoverinfo": "skip", "hovertemplate": None}
    is_off_scale = gains < bottom

    def marks(steps: list[int], colour: str, size: int) -> Spec:
        symbol = "triangle-down" if is_off_scale[steps].all() else "circle"
        heights = np.where(is_off_scale, 0.95 * bottom, gains)[steps].tolist()
        marker = {"color": colour, "size": size, "symbol": symbol}
        return markers(steps, heights, marker, hoverinfo="skip")

    frames, losses = [], marks(np.flatnonzero(is_off_scale).tolist(), BLUE, 8)
    for number, point in enumerate(points):
        score = f"{gain_title} {signed(point.gain)} {unit} over {baseline}. "
        score = "" if np.isnan(point.gain) else score
        scale = "coloraxis" if point.view == view else "coloraxis2"
        traces: list[list[Spec]] = [
            [heatmap(matrices[number], shown, shown) | {"coloraxis": scale}],
            [dots(fit_to_frame(point.embedding), names, point.colours, False)],
            [curve, losses, marks([number], ORANGE, 13)],
        ]
        clusters = f"The map has {count(len(set(point.colours) - {-1}), 'cluster')}, not tested."
        caption = f"<b>{slider.symbol} = {labels[number]}</b><br>{score}{clusters}"
        if point.view != view:
            caption += f" The {view} is blank here, so the weights' similarity is shown."
        frames.append(Frame(labels[number], caption, traces))
    if not views.fit.covariances:
        title, colours = f"{views.symbol} after", colour_axis(SEQUENTIAL, 0, 1)
    else:
        title = f"Task {view}" + ", or similarity" * (len(asked) < len(points))
        colours = _UNIT_SCALE if is_bounded else _signed_scale(asked)
    ticks = list(range(0, len(points), 1 + len(points) // 7))
    words = [labels[tick] for tick in ticks]
    x_axis = axis(slider.symbol, tickvals=ticks, ticktext=words, range=[-1, len(points)])
    y_axis = axis(unit, range=[bottom, reach], zeroline=True)
    panels = [
        _matrix_panel(title, shown, shown, named=True)._replace(width=1.2),
        Panel("Embedding", _HIDDEN, _HIDDEN),
        Panel(gain_title, x_axis, y_axis, gap=0.25),
    ]
    start = int(np.abs(np.array(values) - slider.read(run.study)).argmin())
    return animation(panels, frames, start=start, coloraxis=colours, coloraxis2=_UNIT_SCALE)


def race_figure(histories: Mapping[str, pd.DataFrame]) -> go.Figure:
    """Each solver's objective above the best that any reached, against its measured time."""
    best = min(history["objective"].min() for history in histories.values())
    floor = 1e-9 * max(abs(best), 1)
    curves: dict[str, tuple[Floats, Floats]] = {
        name: (1000 * history["seconds"].to_numpy(), history["objective"].to_numpy() - best + floor)
        for name, history in histories.items()
    }
    axes = axis("milliseconds", type="log"), axis("objective above the best", type="log")
    return curves_figure(curves, *axes, title="The race of FETR's solvers", height=440)
