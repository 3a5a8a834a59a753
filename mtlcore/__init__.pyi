from .base.metrics import masked_scorer
from .base.splitting import TaskKFold
from .data.dataset import Dataset
from .data.errors import DataError
from .data.loading import load_dataset
from .data.reading import read_table
from .data.synthetic import make_tasks
from .evaluation.comparison import Comparison, compare
from .export.saving import export_results
from .fetr.estimator import FETR
from .fetr.network import FETRNetwork
from .fsic.criterion import fsic_matrix
from .fsic.multitask import FSICMultiTask
from .fsic.refiner import FSICRefiner
from .joint.estimators import AutoMultiTask, JointGP
from .structure.clusters import cluster_tasks
from .structure.laplacian import embed_tasks
from .study.model_file import load_model
from .study.opening import run_study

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
    "masked_scorer",
    "read_table",
    "run_study",
]
