"""The record of one thing the service can do."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar, get_type_hints

from softedge_service.errors import InvalidInput
from softedge_service.operations.limits import check_limits
from softedge_service.schemas.base import Reply, Request, to_json, validate
from softedge_service.schemas.json_body import decode
from softedge_service.schemas.npy_body import from_npy, is_npy
from softedge_service.settings import Settings
from softedge_service.storage.workspace import Workspace

RequestT = TypeVar("RequestT", bound=Request)
ResultT = TypeVar("ResultT")

JSON = "application/json"
CSV = "text/csv"
BINARY = "application/octet-stream"


class View(NamedTuple):
    """A reply that shows the rows themselves, and so is written from more than the result."""

    write: Callable[[Any, Any, Workspace], bytes]
    """Takes the request and its result."""
    memory: Callable[[Any, Workspace], int]
    """The bytes that it takes beyond the operation's own."""
    applies: Callable[[Any], bool] = lambda _: True
    widened: Callable[[Any], Any] = lambda request: request
    """The request with the outputs that the view needs."""


@dataclass(frozen=True, kw_only=True)
class Operation(Generic[RequestT, ResultT]):
    """Plain calls, jobs and the command line all go `parse`, `run`, then one of the `writers`."""

    path: str
    summary: str
    description: str
    examples: Mapping[str, Mapping[str, Any]]
    """Request bodies by title. Each runs as it stands."""
    request: type[RequestT]
    reply: type[Reply] | None
    """The schema of the JSON reply. A plot has none."""
    run: Callable[[RequestT, Workspace], ResultT]
    memory: Callable[[RequestT, Workspace], int]
    """The most bytes that running and writing will take. It loads no dataset."""
    writers: Mapping[str, Callable[[ResultT], bytes]] = field(default_factory=lambda: {JSON: to_json})
    """By media type. The first is the default."""
    views: Mapping[str, View] = field(default_factory=dict)
    """By media type. One that applies to the request takes the writer's place, in `replying`."""
    reads_npy: bool = False
    """Whether the body may be a .npy file of rows, in place of JSON."""

    @property
    def name(self) -> str:
        """Such as `cluster_kmeans`."""
        return "_".join(part for part in self.path.split("/") if part.isalnum())

    @property
    def tag(self) -> str:
        return self.path.split("/")[1]

    @property
    def media_types(self) -> tuple[str, ...]:
        return tuple({**self.writers, **self.views})

    def parse(self, body: bytes, settings: Settings, query: str = "", /, **path_parameters: str) -> RequestT:
        """The request in `body`, valid and within the limits of `settings`."""
        fields = from_npy(body, query) if self.reads_npy and is_npy(body) else decode(body, settings.max_nesting)
        for name in path_parameters.keys() & fields.keys():
            raise InvalidInput(f"`{name}` is not a field of this request: it comes from the path.", name)
        request = validate(self.request, fields | path_parameters)
        check_limits(request, settings)
        return request

    def replying(self, request: RequestT, workspace: Workspace, media_type: str) -> Self:
        """The operation as it serves this request, with a writer for `media_type`."""
        view = self.views.get(media_type)
        if view is None or not view.applies(request):
            return self
        # The view must show the rows that were clustered, even if the dataset is replaced meanwhile.
        steady, widened = workspace.reading_once(), view.widened(request)
        return replace(
            self,
            run=lambda *_: self.run(widened, steady),
            memory=lambda *_: self.memory(widened, steady) + view.memory(request, steady),
            writers={**self.writers, media_type: lambda result: view.write(request, result, steady)},
        )

    def answer(self, request: RequestT, workspace: Workspace, media_type: str = JSON) -> bytes:
        """Run the request, and write its result."""
        operation = self.replying(request, workspace, media_type)
        return operation.writers[media_type](operation.run(request, workspace))


def route(
    path: str, summary: str, **fields: Any
) -> Callable[[Callable[[RequestT, Workspace], ResultT]], Operation[RequestT, ResultT]]:
    """Make a function an `Operation`. As in FastAPI, annotations give the schemas and the docstring the description."""

    def decorate(run: Callable[[RequestT, Workspace], ResultT]) -> Operation[RequestT, ResultT]:
        hints = get_type_hints(run)
        schemas = {"request": hints["request"], "reply": hints["return"]}
        description = " ".join((run.__doc__ or "").split())
        return Operation(path=path, summary=summary, description=description, run=run, **schemas | fields)

    return decorate
