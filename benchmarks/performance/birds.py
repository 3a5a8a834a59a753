"""The map of 312 tasks, from the file to the figure."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.pages import targets
from benchmarks.performance.timing import EARLIER, ROOT, duration, earlier_checkout

N_TARGETS = 312

_MAP = f"""
import sys, time
from mtlcore import load_dataset, run_study
from mtlcore.plots import study_figure

started = time.process_time()
study_figure(run_study({{}}, load_dataset(sys.argv[1], targets=-{N_TARGETS})), "embedding")
print(time.process_time() - started)
"""


def birds_file() -> str:
    return str(Path(os.environ["MTLCORE_DATA"], "birds_species.csv").resolve())


def _cpu_seconds(checkout: str | Path) -> float:
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", _MAP, birds_file()]
    return float(subprocess.check_output(command, cwd=checkout, env=one_thread))


def file_to_map() -> str:
    with earlier_checkout() as earlier:
        rounds = [(_cpu_seconds(ROOT), _cpu_seconds(earlier)) for _ in range(5)]
    now, before = np.median(rounds, axis=0)
    measured = f"{now / before:.2f}×: {duration(now)} against {duration(before)}"
    return f"""
## The map of Birds

{targets((f"At most a quarter of the CPU time at commit {EARLIER}", measured, now <= before / 4))}
This reads `birds_species.csv` from the folder that `MTLCORE_DATA` names, fits its tasks,
checks the clusters on resamples and draws the embedding. The times are medians of five fresh
processes for each commit, taken in turn, with one BLAS thread and without the first imports."""
