from .cluster.cmeans import Kernel, dbkifcm, dofcm, fcm, ifcm, kifcm
from .cluster.fit import Fit, FitOptions
from .cluster.kmeans import kmeans, kmedians
from .cluster.memberships import Fuzziness
from .cluster.model import Assignment, Model
from .cluster.predict import predict
from .data.points import Points, prepare
from .data.scaling import Space
from .errors import InvalidInput, Notice, TooLarge
from .metrics.agreement import accuracy
from .metrics.records import Accuracy, Silhouette, SquaredError, Validity
from .metrics.silhouette import silhouette
from .metrics.sse import sse
from .metrics.validity import validity
from .neighbors.ball_search import Reference
from .outliers.filter import DensityRule, DistanceRule, OutlierFilter
from .parallel.threads import set_threads
from .progress import report, stage, watching
from .registry import CENTER_FITS
from .selection import Comparison, CurvePoint, Standing, Summary, Sweep, choose_cut, choose_k, compare, elbow
from .trees import Tree, agglomerative, agglomerative_memory, cut, divisive, divisive_memory, with_cut

__all__ = [
    "CENTER_FITS",
    "Accuracy",
    "Assignment",
    "Comparison",
    "CurvePoint",
    "DensityRule",
    "DistanceRule",
    "Fit",
    "FitOptions",
    "Fuzziness",
    "InvalidInput",
    "Kernel",
    "Model",
    "Notice",
    "OutlierFilter",
    "Points",
    "Reference",
    "Silhouette",
    "Space",
    "SquaredError",
    "Standing",
    "Summary",
    "Sweep",
    "TooLarge",
    "Tree",
    "Validity",
    "accuracy",
    "agglomerative",
    "agglomerative_memory",
    "choose_cut",
    "choose_k",
    "compare",
    "cut",
    "dbkifcm",
    "divisive",
    "divisive_memory",
    "dofcm",
    "elbow",
    "fcm",
    "ifcm",
    "kifcm",
    "kmeans",
    "kmedians",
    "predict",
    "prepare",
    "report",
    "set_threads",
    "silhouette",
    "sse",
    "stage",
    "validity",
    "watching",
    "with_cut",
]
