"""A fit, a score, a job and a plot through what openapi-python-client makes. The argument is the service's URL."""

import json
import sys

from softedge_client import AuthenticatedClient, models
from softedge_client.api.cluster import cluster_dbkifcm, cluster_kmeans
from softedge_client.api.evaluate import evaluate_silhouette
from softedge_client.api.jobs import get_job_result
from softedge_client.api.models import delete_model, get_model, models_predict, put_model
from softedge_client.api.plot import plot_clusters
from softedge_client.types import File

client = AuthenticatedClient(sys.argv[1], token="unused")
table = {"data": [{"x": x} for x in (0, 1, 2, 10, 11, 12, 1000)]}

request = models.DbkifcmRequest.from_dict(table | {"k": 2, "save_as": "python"})
fit = cluster_dbkifcm.sync(client=client, body=request)
assert isinstance(fit, models.DbkifcmReply)
labelled = table | {"labels": fit.labels}

score = evaluate_silhouette.sync(client=client, body=models.SilhouetteRequest.from_dict(labelled))
assert isinstance(score, models.SilhouetteReply)

matrix = models.KMeansRequest(data=[[0, 0], [0, 1], [9, 9]], k=2)
job = cluster_kmeans.sync(client=client, body=matrix, prefer="respond-async", idempotency_key="python")
assert isinstance(job, models.Job)
untyped = get_job_result.sync(job.id, client=client, prefer="wait=600")
result = cluster_kmeans.sync(client=client, body=matrix, prefer="respond-async, wait=600", idempotency_key="python")
assert isinstance(result, models.KMeansReply)
assert untyped is not None
assert untyped.to_dict() == result.to_dict()

picture = plot_clusters.sync(client=client, body=models.ClustersPlotRequest.from_dict(labelled))
assert isinstance(picture, File)

predicted = models_predict.sync("python", client=client, body=models.PredictRequest.from_dict(table))
assert isinstance(predicted, models.PredictReply)
exported = get_model.sync("python", client=client)
assert isinstance(exported, models.CentersModel)
imported = put_model.sync("python", client=client, body=exported)
assert isinstance(imported, models.ModelInfo)
delete_model.sync("python", client=client)

problem = cluster_kmeans.sync(client=client, body=models.KMeansRequest(data=[0, 1], k=0))
assert isinstance(problem, models.Problem)

found = {
    "sizes": fit.sizes,
    "score": score.score,
    "job_sse": result.sse,
    "picture": picture.payload.read()[1:4].decode(),
    "flagged": predicted.outlier_count,
    "revision": imported.revision,
    "faulty_field": problem.field,
}
print(json.dumps(found))
