"""The peer of the request benchmark: the usual libraries behind FastAPI, as its tutorial would have it."""

import fastcluster
import numpy as np
import skfuzzy
from fastapi import FastAPI
from pydantic import BaseModel
from scipy.cluster.hierarchy import fcluster
from sklearn.cluster import BisectingKMeans, KMeans
from sklearn.metrics import silhouette_samples

from benchmarks.speed.scores import peer_accuracy, peer_sse, peer_sweep, peer_validity

_WITH_VECTOR_MODE = ("single", "centroid", "median", "ward")

app = FastAPI()


class FitRequest(BaseModel):
    data: list[list[float]]
    k: int


class FitReply(BaseModel):
    labels: list[int]
    centers: list[list[float]]
    memberships: list[list[float]] | None = None


class TreeRequest(FitRequest):
    linkage: str


class TreeReply(BaseModel):
    labels: list[int]
    linkage_matrix: list[list[float]]


class SweepRequest(BaseModel):
    data: list[list[float]]
    k_range: tuple[int, int]


class AccuracyRequest(BaseModel):
    labels: list[int]
    truth: list[int]


class ScoreRequest(BaseModel):
    data: list[list[float]]
    labels: list[int]


class ScoreReply(BaseModel):
    score: float
    samples: list[float]


@app.post("/cluster/kmeans")
def kmeans(request: FitRequest) -> FitReply:
    fit = KMeans(request.k, n_init=10, random_state=0).fit(np.array(request.data))
    return FitReply(labels=fit.labels_.tolist(), centers=fit.cluster_centers_.tolist())


@app.post("/cluster/fcm")
def fcm(request: FitRequest) -> FitReply:
    # The stopping rule is that of scikit-fuzzy's own example.
    centers, shares, *_ = skfuzzy.cmeans(np.array(request.data).T, request.k, 2, error=0.005, maxiter=1000, seed=0)
    return FitReply(labels=shares.argmax(axis=0).tolist(), centers=centers.tolist(), memberships=shares.T.tolist())


@app.post("/cluster/agglomerative")
def agglomerative(request: TreeRequest) -> TreeReply:
    # The vector mode is the faster one, for the linkages that have it.
    build = fastcluster.linkage_vector if request.linkage in _WITH_VECTOR_MODE else fastcluster.linkage
    tree = build(np.array(request.data), request.linkage)
    return TreeReply(labels=fcluster(tree, request.k, "maxclust").tolist(), linkage_matrix=tree.tolist())


@app.post("/cluster/divisive")
def bisecting(request: FitRequest) -> FitReply:
    fit = BisectingKMeans(request.k, n_init=10, random_state=0).fit(np.array(request.data))
    return FitReply(labels=fit.labels_.tolist(), centers=fit.cluster_centers_.tolist())


@app.post("/evaluate/silhouette")
def silhouette(request: ScoreRequest) -> ScoreReply:
    samples = silhouette_samples(np.array(request.data), np.array(request.labels))
    return ScoreReply(score=samples.mean(), samples=samples.tolist())


@app.post("/evaluate/sse")
def sse(request: ScoreRequest) -> dict[str, float]:
    return {"sse": peer_sse(np.array(request.data), np.array(request.labels))}


@app.post("/evaluate/validity")
def validity(request: ScoreRequest) -> dict[str, float]:
    return peer_validity(np.array(request.data), np.array(request.labels))


@app.post("/evaluate/accuracy")
def accuracy(request: AccuracyRequest) -> dict[str, float]:
    scores = peer_accuracy(np.array(request.labels), np.array(request.truth))
    return dict(zip(("accuracy", "ari", "nmi"), scores, strict=True))


@app.post("/evaluate/elbow")
def elbow(request: SweepRequest) -> dict[str, int]:
    return {"recommended_k": peer_sweep(np.array(request.data), request.k_range[1])}
