"""One server, many tasks: the served model at the root, each task of one's own under /tasks/ID/."""

import re
import secrets
import shutil
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl
from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tridic.classifier import Classifier
from tridic.errors import TridicError
from tridic.labelling.project import Brief, Project
from tridic.labelling.session import Session
from tridic.messages import warn
from tridic.pipeline.memory.store import LabelStore
from tridic.web.limits import NotFoundError
from tridic.web.uploads import Uploads

_TASK_PATH = re.compile(r"/tasks/(?P<id>[0-9a-f]{12})(?P<labelling>/label)?(?P<rest>/.*)")


@dataclass
class Desk:
    """Where one task is worked on. Its app is made anew for each model; its open files stay."""

    name: str
    store: LabelStore
    classifier: Classifier | None
    project: Project | None = None  # None for a model that the page cannot teach.
    id: str = ""
    app: FastAPI | None = None
    labelling_app: FastAPI | None = None
    uploads: Uploads | None = None
    lock: threading.RLock = field(default_factory=threading.RLock)
    running: ExitStack = field(default_factory=ExitStack)


@dataclass
class Site:
    root: Desk
    home: Path | None  # Without a data folder there are no further tasks.
    serving_app: Callable[["Site", Desk], FastAPI]
    labelling_app: Callable[["Site", Desk, Session], FastAPI]
    desks: dict[str, Desk] = field(default_factory=dict)

    def briefs(self) -> dict[str, Brief]:
        """By id, from the oldest."""
        files = sorted(self.home.glob("tasks/*/task.json"), key=lambda path: path.stat().st_mtime) if self.home else []
        return {path.parent.name: Brief.model_validate_json(path.read_bytes()) for path in files}

    def create(self, brief: Brief, rows: pl.DataFrame, learn: bool) -> Desk:
        task = secrets.token_hex(6)
        try:
            Project.create(self._folder(task), brief, rows)
            if learn:
                self.teach(self.desk(task))
            return self.desk(task)
        except BaseException:
            self.desks.pop(task, None)
            shutil.rmtree(self._folder(task), ignore_errors=True)
            raise

    def remove(self, task: str) -> None:
        """The folder is only renamed, so that a slip loses nothing."""
        self.desk(task).running.close()
        del self.desks[task]
        assert self.home
        (self.home / "removed").mkdir(mode=0o700, exist_ok=True)
        self._folder(task).rename(self.home / "removed" / task)

    def desk(self, task: str) -> Desk:
        if task not in self.desks:
            if task not in self.briefs():
                raise NotFoundError("task-unknown", "there is no such task, or not any more")
            project = Project.open(self._folder(task))
            assert project.brief
            self.desks.setdefault(task, Desk(project.brief.name, project.store, project.classifier(), project, task))
        return self.desks[task]

    def teach(self, desk: Desk) -> None:
        assert desk.project
        with desk.lock:
            self._use(desk, desk.project.teach(desk.classifier))

    def go_back(self, desk: Desk) -> None:
        assert desk.project
        with desk.lock:
            desk.project.go_back()
            self._use(desk, desk.project.classifier())

    def app_of(self, task: str, labelling: bool) -> FastAPI | None:
        desk = self.desk(task)
        with desk.lock:
            if labelling and desk.labelling_app is None:
                assert desk.project
                session = desk.project.labelling()
                desk.running.enter_context(session.learning())
                desk.labelling_app = self.labelling_app(self, desk, session)
            elif not labelling and desk.app is None and desk.classifier:
                desk.app = self.serving_app(self, desk)
            return desk.labelling_app if labelling else desk.app

    def close(self) -> None:
        for desk in (self.root, *self.desks.values()):
            desk.running.close()

    def _use(self, desk: Desk, classifier: Classifier | None) -> None:
        desk.classifier = classifier
        desk.app = self.serving_app(self, desk)

    def _folder(self, task: str) -> Path:
        assert self.home
        return self.home / "tasks" / task


class Signpost:
    """The outermost layer of the first app. It hands a request to the app of its task, which has its own guard."""

    def __init__(self, app: ASGIApp, site: Site, first: FastAPI) -> None:
        self.app, self._site, self._first = app, site, first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        target: ASGIApp | None = self._site.root.app
        if scope["type"] == "http" and (found := _TASK_PATH.fullmatch(scope["path"])):
            target = await self._task_app(found["id"], bool(found["labelling"])) or self.app
            scope = scope if target is self.app else {**scope, "path": found["rest"]}
        elif scope["type"] != "http" or target is self._first or target is None:
            target = self.app
        await target(scope, receive, send)

    async def _task_app(self, task: str, labelling: bool) -> ASGIApp | None:
        desk = self._site.desks.get(task)
        if ready := desk and (desk.labelling_app if labelling else desk.app):
            return ready
        try:
            return await run_in_threadpool(self._site.app_of, task, labelling) or RedirectResponse("label/")
        except NotFoundError:
            return None
        except TridicError as failure:
            warn(failure.message)
            return None
