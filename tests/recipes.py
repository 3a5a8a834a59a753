"""Running the docs' examples as a reader would."""

import re
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).parents[1]


def code_blocks(markdown, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", markdown, re.S)


def run_examples(markdown):
    """The variables that its Python blocks leave, and the figures that they show."""
    variables, shown = {}, []
    with patch("plotly.graph_objects.Figure.show", lambda figure: shown.append(figure)):
        exec("\n".join(code_blocks(markdown)), variables)
    return variables, shown


def sections():
    return (ROOT / "docs/recipes.md").read_text(encoding="utf-8").split("\n## ")[1:]


def recipes():
    """The text of each recipe that has a picture, by the picture's name."""
    pictures = [re.search(r"images/recipe-(\w+)\.png", text) for text in sections()]
    return {found[1]: found.string for found in pictures if found}
