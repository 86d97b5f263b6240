from .catalog import CENTER_FITS
from .centers.assigning import predict
from .centers.crisp import kmeans, kmedians
from .centers.fitting import Fit, FitOptions
from .centers.model import Assignment, Model
from .errors import InvalidInput, Notice, TooLarge
from .fuzzy.family import Kernel, dbkifcm, dofcm, fcm, ifcm, kifcm
from .fuzzy.memberships import Fuzziness
from .outliers.filter import DensityRule, DistanceRule, OutlierFilter
from .outliers.neighbors import Reference
from .points import Points, prepare
from .pool import set_threads
from .progress import report, stage, watching
from .scores import Accuracy, Silhouette, SquaredError, Validity, accuracy, silhouette, sse, validity
from .selection import Comparison, CurvePoint, Standing, Summary, Sweep, choose_cut, choose_k, compare, elbow
from .space import Space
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
