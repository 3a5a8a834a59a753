from .base.errors import DataError
from .base.metrics import masked_scorer
from .data.dataset import Dataset
from .data.loading import load_dataset
from .data.synthetic import make_tasks
from .fetr.estimator import FETR
from .fetr.network import FETRNetwork
from .fsic.criterion import fsic_matrix
from .fsic.refiner import FSICRefiner
from .io.reading import read_table
from .models.fsic_multitask import FSICMultiTask
from .models.joint.estimators import AutoMultiTask, JointGP
from .results.export import export_results
from .structure.graph import cluster_tasks, embed_tasks
from .structure.layout import map_tasks
from .study.comparison import Comparison, compare
from .study.model_file import load_model
from .study.opening import run_study
from .study.pooling import pool
from .validation.splitters import TaskKFold

__version__: str

__all__ = [
    "FETR",
    "AutoMultiTask",
    "Comparison",
    "DataError",
    "Dataset",
    "FETRNetwork",
    "FSICMultiTask",
    "FSICRefiner",
    "JointGP",
    "TaskKFold",
    "cluster_tasks",
    "compare",
    "embed_tasks",
    "export_results",
    "fsic_matrix",
    "load_dataset",
    "load_model",
    "make_tasks",
    "map_tasks",
    "masked_scorer",
    "pool",
    "read_table",
    "run_study",
]
