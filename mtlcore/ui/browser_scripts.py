"""The browser's scripts in `assets/`, and Plotly's own, so that no CDN is needed."""

import hashlib
from functools import cache
from importlib.metadata import version
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import Response

_ASSETS = {each.name: each for each in (files("mtlcore.ui") / "assets").iterdir()}


PLOTLY = files("plotly") / "package_data" / "plotly.min.js"


@cache
def asset(name: str) -> str:
    return _ASSETS[name].read_text(encoding="utf-8")


@cache
def assets_path() -> str:
    """It changes with the scripts, so that a browser may keep them for good."""
    content = version("plotly") + "".join(map(asset, sorted(_ASSETS)))
    return f"mtlcore-assets/{hashlib.sha256(content.encode()).hexdigest()[:12]}"


@cache
def _script(name: str) -> bytes:
    return (PLOTLY if name == PLOTLY.name else _ASSETS[name]).read_bytes()


async def send_script(request: Request) -> Response:
    """In one piece and as it is, like Streamlit's own. Compressing Plotly delays a first chart."""
    if (name := request.path_params["name"]) not in (*_ASSETS, PLOTLY.name):
        return Response(status_code=404)
    headers = {"Cache-Control": "max-age=31536000, immutable", "Content-Encoding": "identity"}
    return Response(_script(name), headers=headers, media_type="text/javascript")
