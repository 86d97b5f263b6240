"""One call of an operation, as tasks that any process can run."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from softedge_service.execution.workers import Reserve
from softedge_service.operations import OPERATIONS
from softedge_service.storage.scratch import Payload, parsing_memory, read, spilled
from softedge_service.storage.workspace import Inputs, Workspace

_BY_PATH = {operation.path: operation for operation in OPERATIONS}


class Needs(NamedTuple):
    memory: int
    inputs: Inputs


@dataclass(frozen=True)
class Call:
    operation: str
    """The operation's path, with any `{name}` left in."""
    model: str | None
    """The name in the path."""
    media_type: str
    body: Payload
    job: str | None = None
    """A job reads datasets and models as they were when it was submitted."""

    def answer(self, workspace: Workspace, reserve: Reserve) -> Payload:
        workspace = workspace.as_pinned_for(self.job) if self.job else workspace
        return self._answer(self._parse(workspace), workspace, reserve)

    def needs(self, workspace: Workspace, _: Reserve) -> Needs:
        """Check the request without running it."""
        request = self._parse(workspace)
        memory = _BY_PATH[self.operation].memory(request, workspace)
        return Needs(max(memory, parsing_memory(self.body)), Inputs.of(request))

    def _parse(self, workspace: Workspace) -> Any:
        path_parameters = {} if self.model is None else {"name": self.model}
        return _BY_PATH[self.operation].parse(read(self.body), workspace.settings, **path_parameters)

    def _answer(self, request: Any, workspace: Workspace, reserve: Reserve) -> Payload:
        operation = _BY_PATH[self.operation]
        reserve(operation.memory(request, workspace))
        return spilled(operation.answer(request, workspace, self.media_type), workspace.settings)
