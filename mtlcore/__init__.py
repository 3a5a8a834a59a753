"""See and use the relationships between prediction tasks."""

from mtlcore.base.metrics import masked_scorer
from mtlcore.base.splitting import TaskKFold
from mtlcore.data.dataset import Dataset
from mtlcore.data.errors import DataError
from mtlcore.data.loading import load_dataset
from mtlcore.data.reading import read_table
from mtlcore.data.synthetic import make_tasks
from mtlcore.evaluation.comparison import Comparison, compare
from mtlcore.export.saving import export_results
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fsic.criterion import fsic_matrix
from mtlcore.fsic.multitask import FSICMultiTask
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.joint.estimators import AutoMultiTask, JointGP
from mtlcore.structure.clusters import cluster_tasks
from mtlcore.structure.laplacian import embed_tasks
from mtlcore.study.model_file import load_model
from mtlcore.study.opening import run_study

__version__ = "0.1.0"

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
