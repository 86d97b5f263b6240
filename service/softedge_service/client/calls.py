"""The calls that compute. Keyword arguments are the fields of the HTTP request, and replies are its schemas."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload
from uuid import uuid4

import httpx
import numpy as np

import softedge_engine as engine
from softedge_service.client.frames import column_options, dense, index_name, is_frame, records
from softedge_service.client.stored import ArrayBody, Data, File, StorageCalls, conditions, json_body, path_of
from softedge_service.errors import InvalidInput
from softedge_service.schemas.base import Reply
from softedge_service.schemas.clusterings import ClusteringReply, FitReply, PredictReply
from softedge_service.schemas.drift import DriftReply
from softedge_service.schemas.job import Job, JobList
from softedge_service.schemas.json_body import decode
from softedge_service.schemas.npy_body import NPY
from softedge_service.schemas.npz_body import NPZ, from_npz
from softedge_service.schemas.scores import AccuracyReply, SilhouetteReply, SseReply, ValidityReply
from softedge_service.schemas.selection import CompareReply, ElbowReply
from softedge_service.schemas.trees import CutReply, TreeReply
from softedge_service.tables import ReadOptions

Rows = Data | File | None
ReplyT = TypeVar("ReplyT", bound=Reply)

_JSON = "application/json"
_DEEPEST_REPLY = 16
"""No reply nests deeper."""
# How long the service is asked to hold each look at a job. The progress bar moves once for each.
_HOLD_SECONDS = 1
# Between looks, in case the service did not hold them.
_PAUSE_SECONDS = 0.05
# Above this size an array travels faster as a .npy dataset than as JSON text.
_LARGEST_INLINE_BYTES = 4 * 10**6
# From a request of this size, the reply is quicker as an archive than as JSON.
_LONG_BODY_BYTES = 64 * 1024
_REPLIES: dict[str, type[Reply]] = {
    "agglomerative": TreeReply,
    "divisive": TreeReply,
    "cut": CutReply,
    "silhouette": SilhouetteReply,
    "sse": SseReply,
    "accuracy": AccuracyReply,
    "validity": ValidityReply,
    "elbow": ElbowReply,
    "compare": CompareReply,
    "predict": PredictReply,
    "drift": DriftReply,
}


class AnyFitReply(FitReply, extra="allow"):
    """The algorithm's own results, such as `iterations`, are attributes too, as plain JSON values."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def reply_schema(path: str) -> type[Reply]:
    return _REPLIES.get(path.rpartition("/")[2], AnyFitReply)


def _read(schema: type[ReplyT], response: httpx.Response) -> ReplyT:
    is_archive = response.headers["Content-Type"] == NPZ
    return schema.model_validate(from_npz(response.content) if is_archive else decode(response.content, _DEEPEST_REPLY))


def _indexed(reply: ReplyT, rows: Rows) -> ReplyT:
    """So that `to_frame` lines up with a pandas frame."""
    if isinstance(reply, ClusteringReply):
        reply._index = engine.pandas_index(rows)
    return reply


class Client(StorageCalls):
    """`rows` is an array, a data frame, a list of rows or records, or a path. Leave it out to name a `dataset`."""

    @overload
    def cluster(
        self, algorithm: Literal["agglomerative", "divisive"], rows: Rows = None, **fields: Any
    ) -> TreeReply: ...
    @overload
    def cluster(self, algorithm: str, rows: Rows = None, **fields: Any) -> AnyFitReply: ...
    def cluster(self, algorithm: str, rows: Rows = None, **fields: Any) -> Reply:
        """Fit the algorithm of /cluster/NAME, as in `cluster("kmeans", rows, k=3)`."""
        return _indexed(self._reply(f"/cluster/{algorithm}", rows, fields), rows)

    def cut(self, linkage_matrix: Data, **fields: Any) -> CutReply:
        """Cut the `linkage_matrix` of a tree by `k` or `height`, with no refit."""
        response = self._post("/hierarchy/cut", None, {"linkage_matrix": linkage_matrix, **fields})
        return _read(CutReply, response)

    def predict(self, model: str, rows: Rows = None, **fields: Any) -> PredictReply:
        """Assign rows with a stored model: a name given to `save_as`, or `name@3`."""
        path, rows = f"{path_of('models', model)}/predict", dense(rows)
        if not (isinstance(rows, np.ndarray) and rows.dtype.kind in "fiu" and rows.nbytes > _LONG_BODY_BYTES):
            return _indexed(_read(PredictReply, self._post(path, rows, fields)), rows)
        body = ArrayBody(rows)
        headers = {"Content-Type": NPY, "Content-Length": str(len(body)), "Accept": NPZ} | _take_conditions(fields)
        given = {name: value for name, value in fields.items() if value is not None}
        query = {name: ",".join(value) if name == "outputs" else value for name, value in given.items()}
        return _read(PredictReply, self._send("POST", path, content=body, headers=headers, params=query))

    def drift(self, model: str, rows: Rows = None, **fields: Any) -> DriftReply:
        """Whether the rows are still like those that the model was fitted on, and what has moved."""
        return _read(DriftReply, self._post(f"{path_of('models', model)}/drift", rows, fields))

    @overload
    def evaluate(self, measure: Literal["silhouette"], rows: Rows = None, **fields: Any) -> SilhouetteReply: ...
    @overload
    def evaluate(self, measure: Literal["sse"], rows: Rows = None, **fields: Any) -> SseReply: ...
    @overload
    def evaluate(self, measure: Literal["accuracy"], rows: None = None, **fields: Any) -> AccuracyReply: ...
    @overload
    def evaluate(self, measure: Literal["validity"], rows: Rows = None, **fields: Any) -> ValidityReply: ...
    @overload
    def evaluate(self, measure: Literal["elbow"], rows: Rows = None, **fields: Any) -> ElbowReply: ...
    @overload
    def evaluate(self, measure: Literal["compare"], rows: Rows = None, **fields: Any) -> CompareReply: ...
    def evaluate(self, measure: str, rows: Rows = None, **fields: Any) -> Reply:
        """Score a clustering, choose k or compare algorithms, as in `evaluate("silhouette", rows, labels=labels)`."""
        return self._reply(f"/evaluate/{measure}", rows, fields)

    def plot(
        self,
        kind: Literal["clusters", "dendrogram", "elbow", "silhouette"],
        rows: Rows = None,
        *,
        svg: bool = False,
        **fields: Any,
    ) -> bytes:
        """The picture, as PNG or SVG."""
        return self._post(f"/plot/{kind}", rows, fields, "image/svg+xml" if svg else "image/png").content

    def csv(self, path: str, rows: Rows = None, **fields: Any) -> bytes:
        """The per-row results of a route, such as "/cluster/kmeans", as CSV."""
        return self._post(path, rows, fields, "text/csv").content

    def submit(self, path: str, data: Data | None = None, *, idempotency_key: str | None = None, **fields: Any) -> Job:
        """Start a job on a route, such as "/cluster/kmeans". Upload a file or a large array first."""
        if isinstance(data, str | PathLike):
            raise InvalidInput("A job outlives this call. Upload the file, and name it as `dataset`.", "data")
        headers = {"Content-Type": _JSON, "Prefer": "respond-async", "Idempotency-Key": idempotency_key or uuid4().hex}
        headers |= _take_conditions(fields)
        body = json_body(_inline(path, dense(data), fields))
        return Job.model_validate_json(self._send("POST", path, content=body, headers=headers).content)

    def wait(self, job: Job | str, *, progress: bool = True, timeout: float | None = None) -> Any:
        """Wait for a job, through restarts of the service too, and return or raise what the plain call would have."""
        # Rich takes longer to import than most calls take to run.
        from softedge_service.progress_bar import progress_bar

        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        with progress_bar(progress) as show:
            while True:
                hold = int(min(_HOLD_SECONDS, max(deadline - time.monotonic(), 0)))
                if (job := self.job(job, wait=hold)).status not in ("queued", "running"):
                    break
                show(job.progress.stage, job.progress.fraction)
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"Job {job.id} is still {job.status}. Wait again, or cancel it.")
                time.sleep(_PAUSE_SECONDS)
        response = self._send("GET", f"{_job_path(job)}/result")
        if response.headers["Content-Type"] != _JSON:
            return response.content
        return _read(reply_schema(job.path), response)

    def job(self, job: Job | str, *, wait: int = 0) -> Job:
        """A job's state, as soon as it has ended or `wait` seconds have passed."""
        response = self._send("GET", _job_path(job), headers={"Prefer": f"wait={wait}"})
        return Job.model_validate_json(response.content)

    def jobs(self, **filters: str | int) -> list[Job]:
        """Newest first. The filters are `status`, `limit` and `offset`."""
        return JobList.model_validate_json(self._send("GET", "/jobs", params=filters).content).jobs

    def delete_job(self, job: Job | str) -> None:
        """Cancel a live job, or remove a finished one with its result."""
        self._send("DELETE", _job_path(job))

    def _reply(self, path: str, rows: Rows, fields: dict[str, Any]) -> Reply:
        return _read(reply_schema(path), self._post(path, rows, fields))

    def _post(self, path: str, rows: Rows, fields: dict[str, Any], accept: str | None = None) -> httpx.Response:
        if rows is not None and {"data", "dataset"} & fields.keys():
            raise InvalidInput("Pass the rows, or name a `dataset`, not both.", "dataset")
        headers = {"Content-Type": _JSON} | _take_conditions(fields)
        with self._source(path, dense(rows), fields) as fields:
            body = json_body(fields)
            if accept is None:
                accept = f"{NPZ}, {_JSON};q=0.9" if "dataset" in fields or len(body) > _LONG_BODY_BYTES else _JSON
            return self._send("POST", path, content=body, headers=headers | {"Accept": accept})

    @contextmanager
    def _source(self, path: str, rows: Rows, fields: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """The fields, with the rows. A file or a large array is a dataset for as long as the call lasts."""
        if isinstance(rows, str | PathLike) or (isinstance(rows, np.ndarray) and rows.nbytes > _LARGEST_INLINE_BYTES):
            options = {name: value for name, value in fields.items() if name in ReadOptions.model_fields}
            dataset = self.upload(rows, f"temporary-{uuid4().hex}", **options).name
            try:
                yield {"dataset": dataset} | {name: value for name, value in fields.items() if name not in options}
            finally:
                self.delete_dataset(dataset)
        else:
            yield _inline(path, rows, fields)


def _inline(path: str, rows: Data | None, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields, with the rows. A data frame's named index gives the ids. A model knows the types itself."""
    if not is_frame(rows):
        return fields if rows is None else {"data": rows} | fields
    index = index_name(rows)
    if index and fields.get("id_column") is None:
        fields = fields | {"id_column": index}
    if (types := column_options(rows)) and not (path.startswith("/models/") or fields.get("model")):
        fields = fields | {"column_options": types | (fields.get("column_options") or {})}
    return {"data": records(rows, with_index=fields.get("id_column") == index)} | fields


def _take_conditions(fields: dict[str, Any]) -> dict[str, str]:
    """Remove the two keywords that are headers, not fields."""
    return conditions(fields.pop("if_match", None), fields.pop("if_absent", False))


def _job_path(job: Job | str) -> str:
    return path_of("jobs", job if isinstance(job, str) else job.id)
