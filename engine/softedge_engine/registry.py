"""The centre-based algorithms by name."""

from collections.abc import Callable

from softedge_engine.cluster.cmeans import dbkifcm, dofcm, fcm, ifcm, kifcm
from softedge_engine.cluster.fit import Fit
from softedge_engine.cluster.kmeans import kmeans, kmedians

CENTER_FITS: dict[str, Callable[..., Fit]] = {
    fit.__name__: fit for fit in (kmeans, kmedians, fcm, ifcm, kifcm, dofcm, dbkifcm)
}
