"""The centre-based algorithms by name."""

from collections.abc import Callable

from softedge_engine.centers.crisp import kmeans, kmedians
from softedge_engine.centers.fitting import Fit
from softedge_engine.fuzzy.family import dbkifcm, dofcm, fcm, ifcm, kifcm

CENTER_FITS: dict[str, Callable[..., Fit]] = {
    fit.__name__: fit for fit in (kmeans, kmedians, fcm, ifcm, kifcm, dofcm, dbkifcm)
}
