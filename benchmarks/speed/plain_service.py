"""The peer of the request benchmark: scikit-learn and scikit-fuzzy behind FastAPI, as its tutorial would have it."""

import numpy as np
import skfuzzy
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_samples

app = FastAPI()


class FitRequest(BaseModel):
    data: list[list[float]]
    k: int


class FitReply(BaseModel):
    labels: list[int]
    centers: list[list[float]]
    memberships: list[list[float]] | None = None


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


@app.post("/evaluate/silhouette")
def silhouette(request: ScoreRequest) -> ScoreReply:
    samples = silhouette_samples(np.array(request.data), np.array(request.labels))
    return ScoreReply(score=samples.mean(), samples=samples.tolist())
