"""The parts of a running server, and how a route reaches them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import copy
from pathlib import Path
from typing import Annotated, Self

from fastapi import Depends, Request

from softedge_service.execution.runner import Runner
from softedge_service.jobs.dispatcher import Dispatcher
from softedge_service.jobs.store import JobStore
from softedge_service.keys import Caller
from softedge_service.logs import logging_failure
from softedge_service.metrics import Metrics
from softedge_service.settings import Settings
from softedge_service.storage.scratch import Scratch
from softedge_service.storage.workspace import Workspace

_SWEEP_SECONDS = 60
"""Between removals of what has expired or was abandoned."""


class Service:
    """Building one touches neither the disk nor the database."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.workspace = Workspace(settings)
        self.scratch = Scratch(settings)
        self.body_sizes: dict[Path, int] = {}
        """The scratch files that hold the bodies of requests."""
        self.runner = Runner(self.workspace, self.metrics)
        self.jobs = JobStore(self.workspace)
        self.dispatcher = Dispatcher(self.jobs, self.runner, settings, self.metrics)

    def in_space(self, space: str) -> Self:
        """A view in which only that space's datasets, models and jobs exist. Every route gets its caller's."""
        view = copy(self)
        view.workspace = self.workspace.in_space(space)
        view.jobs = JobStore(view.workspace)
        return view

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await asyncio.to_thread(self._sweep)
        self.runner.start()
        dispatching = asyncio.create_task(self.dispatcher.run())
        sweeping = asyncio.create_task(self._keep_sweeping())
        try:
            yield
        finally:
            sweeping.cancel()
            self.dispatcher.stop()
            await dispatching
            self.runner.close()
            self.workspace.close()

    def _sweep(self) -> None:
        self.scratch.sweep()
        self.workspace.sweep()
        self.jobs.sweep()

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            with logging_failure("deleting old files"):
                await asyncio.to_thread(self._sweep)


async def _service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    # Routes that are open to all have no caller, and read nothing stored.
    return service.in_space(caller_of(request).space) if "user" in request.scope else service


def caller_of(request: Request) -> Caller:
    """Whom the guard let in."""
    caller: Caller = request.user
    return caller


Context = Annotated[Service, Depends(_service_of)]
