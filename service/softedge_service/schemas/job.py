"""Background work."""

from datetime import datetime
from typing import Literal

from softedge_service.schemas.base import Reply
from softedge_service.schemas.problem import Problem

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Progress(Reply):
    """How far a job has come."""

    stage: str
    """What it is doing."""
    fraction: float
    """The share of the work that is done, from 0 to 1."""


class Job(Reply):
    """A request that runs in the background."""

    id: str
    """Its path is /jobs/{id}."""
    status: Status
    """`queued` and `running` are live. The others are final."""
    progress: Progress
    """How far it has come."""
    path: str
    """The route it was sent to."""
    attempts: int
    """How often a server has taken it up. Above 1, a server died while running it."""
    created_at: datetime
    """When it was accepted."""
    started_at: datetime | None = None
    """When a server took it up."""
    finished_at: datetime | None = None
    """When it ended."""
    expires_at: datetime | None = None
    """When the finished job and its result will be deleted."""
    error: Problem | None = None
    """Why it failed."""


class JobList(Reply):
    """Jobs, newest first."""

    jobs: list[Job]
    """The jobs that have not expired."""
