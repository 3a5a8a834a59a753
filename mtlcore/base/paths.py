"""Where the dashboard's scripts and the sample data are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent

# A wheel carries the top-level files inside the package; a checkout has them beside it.
APP_ROOT = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
