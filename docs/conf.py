"""The site that `make docs` builds. It needs no network, and the pages stay plain Markdown."""

import re
from os.path import relpath
from pathlib import Path

import mtlcore

DOCS = Path(__file__).resolve().parent
# The pages that show files from outside this folder.
STAND_INS = {
    DOCS.parent / "README.md": DOCS / "index.md",
    DOCS.parent / "CHANGELOG.md": DOCS / "site/changelog.md",
    DOCS.parent / "LICENSE": DOCS / "site/licence.md",
    DOCS.parent / "sample_data/README.md": DOCS / "site/samples.md",
}

project = "mtlcore"
release = mtlcore.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_click",
]

# Anchors are GitHub's, and a link to one that does not exist is a warning.
myst_heading_anchors = 6
# Curling would spoil the quoted values of parameters, and join the dashes of flags.
smartquotes = False
highlight_language = "none"

# A name in backticks becomes a link if the reference has it, and is code otherwise.
default_role = "py:obj"
nitpicky = True
nitpick_ignore_regex = [("py:obj", ".*")]
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
autodoc_preserve_defaults = True
autosummary_generate = False
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"mtlcore {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False


def _relink(text, source):
    """Point a Markdown file's relative links at the site's pages, images and downloads."""

    def on_site(link):
        target = (source.parent / link[0]).resolve()
        if not target.is_file():
            return link[0]
        return "/" + Path(relpath(STAND_INS.get(target, target), DOCS)).as_posix()

    return re.sub(r"(?<=\]\()[\w./-]+(?=[#)])", on_site, text)


def _relink_page(app, page, content):
    content[0] = _relink(content[0], Path(app.env.doc2path(page)))


def _relink_included(app, path, page, content):
    content[0] = _relink(content[0], DOCS / path)


def _link_by_short_name(app, env, node, text):
    """Let a docstring say `StudyRun.predict`, whatever modules the two are in."""
    target, python = node["reftarget"], env.domains["py"]
    if node.get("refdomain") != "py":
        return None
    starts_with_class = re.match(r"[A-Z]\w", target)
    for name in python.objects:
        if name == f"mtlcore.{target}" or (starts_with_class and name.endswith(f".{target}")):
            return python.resolve_xref(env, node["refdoc"], app.builder, "obj", name, node, text)
    return None


def setup(app):
    app.connect("source-read", _relink_page)
    app.connect("include-read", _relink_included)
    app.connect("missing-reference", _link_by_short_name)
