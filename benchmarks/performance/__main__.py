"""`python -m benchmarks.performance [SECTION ...]` regenerates `docs/performance.md`."""

import warnings

from benchmarks.pages import machine, regenerate
from benchmarks.performance import birds, blend, browser, groups, linked, scale, solvers, visitors

INTRODUCTION = f"""
# Performance

`python -m benchmarks.performance` writes this page, in about an hour; name sections to
redo only those. It needs a git clone, Chromium and `pip install -e '.[test,benchmarks]'`. It ran on
{machine()}.
Both sides of every ratio come from the same run.

Where time goes: a whole FETR fit is mostly its Gram matrix, which the rival needs too. FSIC's
slider is mostly kernels and their products, so many tasks with heavy tails, as in flights, are its
slowest case. A comparison is mostly the blend, FSIC's search and trees. A launch is mostly
imports: scikit-learn's base class alone brings `scipy.stats`, and every method needs it.
"""

SECTIONS = {
    "solvers": solvers.speedups,
    "poster": solvers.poster_experiment,
    "birds": birds.file_to_map,
    "held": browser.held_sliders,
    "sliders": browser.sliders,
    "busy": browser.beside_comparisons,
    "launch": browser.launch,
    "growth": scale.ten_times_the_rows,
    "large": scale.large_data,
    "blend": blend.at_scale,
    "groups": groups.mixed_model,
    "linked": linked.million_rows,
    "large_pages": browser.large_pages,
    "compare": scale.default_comparison,
    "memory": browser.server_memory,
    "visitors": visitors.twenty_visitors,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    regenerate("performance.md", INTRODUCTION, SECTIONS)
