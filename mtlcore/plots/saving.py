"""Figures as files for a paper. Kaleido draws them in a browser, and is imported only then."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from mtlcore.base.errors import DataError, check_count
from mtlcore.io.folder import OutputFolder

FORMATS = ("pdf", "svg", "png")

# In pixels. The wider one and the scale are those of the dashboard's Save buttons.
_ONE_PANEL_WIDTH, _WIDTH, _PNG_SCALE = 720, 1008, 3
_CAPTION_AND_HEADINGS = 90
# A figure may hold private data, and all that draws it is on this machine.
_OFFLINE = ("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND")


def save_figure(
    figure: go.Figure,
    path: str | PathLike[str],
    *,
    width: int | None = None,
    frame: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Save a figure for a paper, in black on white, as PDF, SVG or PNG.

    This needs the extra `figures`, and Chrome, Chromium or Edge. It needs no network.

    Parameters
    ----------
    figure : plotly.graph_objects.Figure
        From any function of `mtlcore.plots`. It keeps its own height, and is not changed.
    path : path-like
        The file, whose ending gives the format. Its folder is made if it does not exist.
    width : int, optional
        In pixels of the screen, of which a PNG has three times as many. By default it is 720 for
        one panel and 1008 for several.
    frame : int, optional
        The step of a replay or a sweep, counted from 0, or -1 for the last. By default it is the
        step at which the figure opens. The player's buttons are left out.
    overwrite : bool, default=False
        Whether to replace the file. If it is not just as mtlcore wrote it, it is moved to a
        subfolder, with a warning.

    Returns
    -------
    pathlib.Path
        The file that was written.

    Raises
    ------
    DataError
        If the extra or the browser is missing, or the file may not be replaced.

    Examples
    --------
    >>> import mtlcore
    >>> from mtlcore import plots
    >>> figure = plots.study_figure(mtlcore.run_study({}, "voters"), "dependence")
    >>> plots.save_figure(figure, "figures/dependence.pdf").read_bytes()[:4]
    b'%PDF'
    """
    path = Path(path)
    if not isinstance(figure, go.Figure):
        raise TypeError("save_figure needs a Plotly figure, such as study_figure returns.")
    if path.suffix[1:].lower() not in FORMATS:
        raise DataError(f"{path.name!r} names no format. End it in .pdf, .svg or .png.")
    check_files(path.parent, [path.name], overwrite)
    write_files(path.parent, render({path.name: on_paper(figure, width, frame)}), overwrite)
    return path


def check_files(folder: Path, names: Iterable[str], overwrite: bool) -> None:
    for name in names:
        _place(folder, name, overwrite).check([name])


def write_files(folder: Path, files: Mapping[str, bytes], overwrite: bool) -> None:
    check_files(folder, files, overwrite)
    for name, content in files.items():
        _place(folder, name, overwrite).write({name: partial(bytes, content)})


def _place(folder: Path, name: str, overwrite: bool) -> OutputFolder:
    """Each file counts as a run of its own, so that a later figure leaves the others alone."""
    return OutputFolder(folder, f"figure {name}", overwrite=overwrite)


def check_renderer() -> None:
    """Find out before any long work whether figures can be saved."""
    render({})


def render(figures: Mapping[str, go.Figure]) -> dict[str, bytes]:
    """The content of each named file, from a figure that is `on_paper`. One browser draws all."""
    try:
        from choreographer.browsers import Chromium
        from kaleido import Kaleido, PageGenerator
        from kaleido.errors import BrowserClosedError, BrowserFailedError, ChromeNotFoundError
    except ImportError:
        raise DataError(
            "Saving figures needs the extra `figures`. Install it: pip install 'mtlcore[figures]'"
        ) from None

    class OfflineChromium(Chromium):
        def get_cli(self) -> Sequence[str]:
            return [*super().get_cli(), *_OFFLINE]

    # MathJax would be downloaded, and would take a name such as "$ per $" for a formula.
    page = PageGenerator(mathjax=False)
    # Kaleido prints with margins that the page has no room for, which cuts off axis titles.
    page.header += "<style>@page { margin: 0 } img { display: block }</style>"

    async def draw() -> dict[str, bytes]:
        async with Kaleido(page_generator=page, browser_cls=OfflineChromium) as browser:
            return {
                name: await browser.calc_fig(figure, _options(name, figure))
                for name, figure in figures.items()
            }

    try:
        # In a thread, since a notebook's own has an event loop already.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, draw()).result()
    except (ChromeNotFoundError, BrowserFailedError, BrowserClosedError) as error:
        cause = "none was found" if isinstance(error, ChromeNotFoundError) else "it did not run"
        raise DataError(
            f"Saving figures needs Chrome, Chromium or Edge, and {cause}. Install one, for example "
            "with the command kaleido_get_chrome, or put its path in BROWSER_PATH."
        ) from error


def _options(name: str, figure: go.Figure) -> Any:
    format = name.rpartition(".")[2].lower()
    size = {"width": figure.layout.width, "height": figure.layout.height}
    return size | {"format": format, "scale": _PNG_SCALE if format == "png" else 1}


def on_paper(figure: go.Figure, width: int | None = None, frame: int | None = None) -> go.Figure:
    """A copy in black on white, of a fixed size, and with one frame in place of a player."""
    data, layout = figure.data, go.Layout(figure.layout)
    if figure.frames and frame is not None:
        if not -len(figure.frames) <= frame < len(figure.frames):
            raise DataError(
                f"There is no frame {frame}. Choose one from 0 to {len(figure.frames) - 1}, or -1 "
                "for the last."
            )
        data = figure.frames[frame].data
        layout.update(figure.frames[frame].layout)
    if layout.sliders:
        layout.sliders = layout.updatemenus = ()
        layout.margin.t = _CAPTION_AND_HEADINGS
    if width is None:
        is_wide = "xaxis2" in layout or (layout.margin.r or 0) > _ONE_PANEL_WIDTH / 4
        width = layout.width or (_WIDTH if is_wide else _ONE_PANEL_WIDTH)
    check_count("width", width, least=100)
    font = {"color": "#000", "family": "Arial, Helvetica, sans-serif"}
    layout.update(width=width, height=layout.height or 450, font=font, paper_bgcolor="#fff")
    return go.Figure(data, layout)
