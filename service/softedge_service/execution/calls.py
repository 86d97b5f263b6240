"""One call of an operation, as tasks that any process can run."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection

from softedge_service.capacity import SMALL_WORK
from softedge_service.execution.workers import Reserve
from softedge_service.keys import Caller
from softedge_service.metrics import Prediction
from softedge_service.operations import BY_PATH
from softedge_service.schemas.base import Reply
from softedge_service.schemas.clusterings import PredictReply
from softedge_service.schemas.model import ModelDocument
from softedge_service.storage.conditions import ALWAYS, Condition
from softedge_service.storage.models import ModelsOfCall
from softedge_service.storage.schema import NO_JOB
from softedge_service.storage.scratch import Payload, discard, parsing_memory, read, spilled
from softedge_service.storage.workspace import Inputs, Workspace
from softedge_service.tables import BUILT_IN

WithSave = Callable[[Connection, Payload], None]
"""Takes the transaction that saves a model, and the reply, to record more in the same step."""

# Even as Python objects, this many cells take no more than small work may.
_MOST_CELLS_IN_SERVER = SMALL_WORK // 128


class Needs(NamedTuple):
    memory: int
    inputs: Inputs


class Answer(NamedTuple):
    payload: Payload
    prediction: Prediction | None = None
    """For the metrics, which only the server process keeps."""


class _Overtaken(Exception):
    """Another save took the revision that the reply names."""


@dataclass(frozen=True)
class Call:
    operation: str
    """The operation's path, with any `{name}` left in."""
    model: str | None
    """The name in the path."""
    media_type: str
    body: Payload
    condition: Condition = ALWAYS
    """On the model in `save_as`, or else the one in the path."""
    caller: Caller = field(default_factory=Caller)
    job: str = NO_JOB
    """A job reads datasets and models as they were when it was submitted."""
    query: str = ""
    """The URL's query, which holds the other fields if the body is a .npy file."""

    @property
    def first_memory(self) -> int | None:
        """What reading the body takes. None for a short body that could still make a large table."""
        if (memory := parsing_memory(self.body)) > SMALL_WORK:
            return memory
        # Each record is a row, and each value could be a column of its own.
        body = read(self.body)
        return memory if (body.count(b"{") - 1) * body.count(b",") <= _MOST_CELLS_IN_SERVER else None

    def answer(self, workspace: Workspace, reserve: Reserve, with_save: WithSave = lambda *_: None) -> Answer:
        request = self._checked(workspace := workspace.for_call(self.job))
        operation = BY_PATH[self.operation].replying(request, workspace, self.media_type)
        reserve(operation.memory(request, workspace))
        result, write = operation.run(request, workspace), operation.writers[self.media_type]
        if isinstance(workspace.models, ModelsOfCall) and (document := workspace.models.unsaved):
            while True:
                with suppress(_Overtaken):
                    return Answer(self._reply_and_save(result, write, request, document, workspace, with_save))
        return Answer(spilled(write(result), workspace.settings), self._prediction(result, workspace.space))

    def needs(self, workspace: Workspace, _: Reserve) -> Needs:
        """Check the request without running it."""
        request = self._checked(workspace := workspace.for_call())
        memory = BY_PATH[self.operation].replying(request, workspace, self.media_type).memory(request, workspace)
        return Needs(max(memory, parsing_memory(self.body)), Inputs.of(request))

    def _checked(self, workspace: Workspace) -> Any:
        """The request, unless it can be refused before any work."""
        path_parameters = {} if self.model is None else {"name": self.model}
        request = BY_PATH[self.operation].parse(read(self.body), workspace.settings, self.query, **path_parameters)
        if getattr(request, "dataset", None) not in (None, *BUILT_IN):
            self.caller.require("read", "A stored `dataset`")
        models = workspace.models
        if name := getattr(request, "save_as", None):
            self.caller.require("write", "`save_as`")
            models.blobs.next_revision(name, self.condition)
        elif self.model and self.condition != ALWAYS:
            self.condition.check(models.blobs.subject(self.model), str(models.describe(self.model).revision))
        return request

    def _reply_and_save(
        self,
        result: Reply,
        write: Callable[[Reply], bytes],
        request: Any,
        document: ModelDocument,
        workspace: Workspace,
        with_save: WithSave,
    ) -> Payload:
        """The save comes last, so that a reply which cannot be written changes nothing."""
        models, name = workspace.models, request.save_as
        revision = models.blobs.next_revision(name, self.condition)
        payload = spilled(write(result.model_copy(update={"revision": revision})), workspace.settings)
        try:
            with models.saving(name, document, self.condition, getattr(request, "live", True)) as (connection, info, _):
                if info.revision != revision:
                    raise _Overtaken
                with_save(connection, payload)
        except BaseException:
            discard(payload)
            raise
        return payload

    def _prediction(self, result: object, space: str) -> Prediction | None:
        if not (self.model and isinstance(result, PredictReply)):
            return None
        return Prediction(space, self.model.removesuffix(f"@{result.revision}"), result.row_count, result.outlier_count)
