"""`mtlcore figure`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import plotly.graph_objects as go

from mtlcore.base.errors import DataError, check_choice
from mtlcore.cli.console import Console, console, printable
from mtlcore.cli.opening import open_with_settings
from mtlcore.cli.options import data_flags, folder_flags, study_flag, study_setting_flags
from mtlcore.plots.by_name import STUDY_FIGURES, study_figure
from mtlcore.plots.saving import FORMATS, check_files, check_renderer, on_paper, render, write_files

_HELP = f"""Save figures of the dashboard for a paper, as PDF, SVG or PNG.

FILE is a data file, a data set's name, or a study file. NAMES are 'all', for every figure that the
data allows, or some of: {", ".join(STUDY_FIGURES)}.

For the figures of a comparison, use `mtlcore compare --figures`.
"""


@click.command(help=_HELP)
@click.argument("file")
@click.argument("names", nargs=-1, required=True)
@click.option(
    "--format",
    "formats",
    type=click.Choice(FORMATS),
    multiple=True,
    default=["pdf"],
    show_default=True,
    help="Repeat it for several formats.",
)
@click.option(
    "--of",
    multiple=True,
    metavar="NAME",
    help="What to draw where there is a choice, such as a subject. Give it twice for a pair.",
)
@click.option(
    "--figure-width",
    type=click.IntRange(100),
    metavar="PIXELS",
    help="By default 720 for one panel, and 1008 for several.",
)
@click.option("--frame", type=int, help="The step of a replay, from 0, or -1 for the last.")
@study_flag
@folder_flags("figures")
@data_flags
@study_setting_flags
def figure(
    file: str,
    names: Sequence[str],
    formats: Sequence[str],
    of: Sequence[str],
    figure_width: int | None,
    frame: int | None,
    study_path: Path | None,
    out: Path,
    overwrite: bool,
    **values: Any,
) -> None:
    with console() as terminal:
        for name in names:
            check_choice("A figure's name", name, ["all", *STUDY_FIGURES])
        if "all" in names and of:
            raise DataError("--of chooses within one figure. Name that figure in place of 'all'.")
        asked = STUDY_FIGURES if "all" in names else list(dict.fromkeys(names))
        check_files(out, file_names(asked, formats), overwrite)
        check_renderer()
        draw = partial(study_figure, open_with_settings(file, study_path, values, terminal), of=of)
        files = rendered(draw, asked, formats, terminal, names, figure_width, frame)
        if not files:
            raise DataError("No figure can be drawn. The warnings above say why.")
        write_files(out, files, overwrite)
    click.echo(f"Wrote {', '.join(files)} to {printable(out)}")


def file_names(names: Sequence[str], formats: Sequence[str]) -> list[str]:
    return [f"{name}.{format}" for name in names for format in formats]


def rendered(
    draw: Callable[[str], go.Figure],
    names: Sequence[str],
    formats: Sequence[str],
    terminal: Console,
    needed: Sequence[str] = (),
    width: int | None = None,
    frame: int | None = None,
) -> dict[str, bytes]:
    """Each file's content. A figure that the data does not allow is left out, unless `needed`."""
    figures, reasons = dict[str, go.Figure](), dict[str, list[str]]()
    for number, name in enumerate(names):
        terminal(f"Drawing: {name}", number / len(names))
        try:
            drawn = on_paper(draw(name), width, frame)
        except DataError as reason:
            if name in needed:
                raise
            reasons.setdefault(str(reason), []).append(name)
            continue
        figures |= dict.fromkeys(file_names([name], formats), drawn)
    for why, left_out in reasons.items():
        terminal.warn(f"Left out {', '.join(left_out)}. {why}")
    terminal("Saving the figures", 1)
    return render(figures)
