"""`softedge predict`: a file's rows go through the operation of /models/{name}/predict."""

from contextlib import closing
from pathlib import Path
from typing import Any

from softedge_engine.progress import stage, watching
from softedge_service.cli import files
from softedge_service.cli.summary import summarise
from softedge_service.operations import BY_PATH
from softedge_service.progress_bar import progress_bar
from softedge_service.schemas.base import validate
from softedge_service.schemas.model import ModelDocument, read_model
from softedge_service.settings import Settings
from softedge_service.storage.models import Models
from softedge_service.storage.workspace import Workspace

_PREDICT = BY_PATH["/models/{name}/predict"]


class _OneModel(Models):
    """Serves an exported model under any name, with no data folder."""

    def __init__(self, path: Path) -> None:
        self._document = read_model(path.read_bytes())

    def load(self, name: str) -> ModelDocument:
        return self._document

    cached = load

    def revision(self, name: str) -> int:
        return 1


def predict_file(model: str, file: Path, fields: dict[str, Any], output: Path | None) -> None:
    is_exported = "/" in model or (model.lower().endswith(".json") and Path(model).exists())
    result_type, source = files.result_type(output, file, Path(model)), files.Source(file, fields)
    request = validate(_PREDICT.request, source.fields | {"name": "file" if is_exported else model})
    with closing(Workspace(Settings())) as opened, progress_bar() as show, watching(show):
        # A refit that goes live meanwhile must not change the model between two looks at it.
        workspace = opened.for_call()
        if is_exported:
            workspace.models = _OneModel(Path(model))
        workspace.models.load(request.name)  # A wrong name should not wait for a long file.
        source.read_into(workspace)
        operation = _PREDICT.replying(request, workspace, result_type)
        files.require_memory(operation.memory(request, workspace))
        with stage("assigning rows", 0.1, 1):
            result = operation.run(request, workspace)
        if output:
            files.write(output, operation.writers[result_type](result))
    summarise(result, [output] if output else [])
