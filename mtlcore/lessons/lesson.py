"""What a lesson is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import plotly.graph_objects as go

from mtlcore.base.settings import Control, Kind
from mtlcore.base.stages import Work
from mtlcore.base.wording import signed
from mtlcore.study.opening import open_study
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import GENERATED, Study

HEIGHT = 300


class Scene(NamedTuple):
    """Figures, what they read now, and the numbers behind that. `widths` are relative."""

    figures: list[go.Figure]
    reading: str
    facts: dict[Any, Any]
    widths: tuple[float, ...] = ()


@dataclass(frozen=True)
class Lesson:
    """A question, and a scene that answers it.

    Attributes
    ----------
    question, steps, notice : Markdown: what is asked, what to try, and what to notice. Each lesson
        stands alone, so it explains every term in a sentence. The first step is about the scene
        at the knobs' defaults.
    mathematics : Markdown that is folded away, for whoever wants the formula.
    data : a short phrase that names the data.
    scene : takes a `Work`, and then each knob's value.
    """

    slug: str
    title: str
    question: str
    knobs: tuple[Control, ...]
    scene: Callable[..., Scene]
    steps: tuple[str, ...]
    notice: str
    data: str
    mathematics: str = ""


def lesson(
    slug: str, title: str, question: str, *knobs: Control, **words: Any
) -> Callable[[Callable[..., Scene]], Lesson]:
    """Make a lesson of the function that computes its scene."""
    return lambda scene: Lesson(slug, title, question, knobs, scene, **words)


def knob(key: str, label: str, help: str, options: Any, default: Any) -> Control:
    """A lesson's control, which allows only its own options."""
    widget: Kind = "select" if isinstance(options, dict) else "slider"
    return Control(default, key, label, help, options, widget, exact=True)


def run_at(work: Work, data: str | Mapping[str, Any], **link: Any) -> StudyRun:
    """The run at a link with these keys. `data` is a name, or the generator's settings."""
    if not isinstance(data, str):
        link |= {f"gen_{key}": value for key, value in data.items()}
        data = GENERATED
    return open_study(Study().with_values({"data": data, **link}), None, work).run


def gain_between(before: float, after: float) -> float:
    """The fall in error, as the pages measure it: in percent of the larger."""
    return 100 * (before - after) / max(before, after)


def gain_in_words(gain: float, decimals: int = 0) -> str:
    """A gain in percent, as "a gain of 3%", "a loss of 3%" or "no change"."""
    text = signed(gain, decimals)
    start = {"+": "a gain of", "−": "a loss of"}.get(text[0])
    return f"{start} {text[1:]}%" if start else "no change"
