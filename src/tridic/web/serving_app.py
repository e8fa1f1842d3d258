"""The app of `tridic serve`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import FastAPI, Response

from tridic.classifier import Classifier
from tridic.files import PathLike
from tridic.labelling import LabelStore, Session, export_labels
from tridic.labelling.project import Project
from tridic.pipeline.memory.store import labels_by_row
from tridic.web.base_app import WORKBOOK, Responses, create_app, download, problems
from tridic.web.guard import Access
from tridic.web.labelling_app import create_labelling_app
from tridic.web.limits import Limits, NotFoundError
from tridic.web.predict_routes import add_predict_routes
from tridic.web.served import PRECISION, Served
from tridic.web.site import Desk, Signpost, Site
from tridic.web.task_routes import add_task_routes, add_teaching_routes
from tridic.web.upload_routes import Format, add_upload_routes
from tridic.web.uploads import Uploads

_TIDY_EVERY_SECONDS = 60
_DESCRIPTION = "Labels for text. Send rows to `/v1/predict`, or a whole table, feed or scan to `/v1/predict/file`."


def create_serving_app(
    classifier: Classifier,
    corrections: PathLike,
    *,
    name: str = "model",
    precision: float = PRECISION,
    access: Access | None = None,
    limits: Limits | None = None,
    teach: bool = False,
    home: PathLike | None = None,
) -> FastAPI:
    """The page and the API for a model.

    Args:
        classifier: What `train` or `load` gave.
        corrections: The label database; it is made at the first correction.
        name: What the page calls the model.
        precision: Mark a file's rows so that this share of the others is right. A book model has its own rule.
        access: Who may call the server. By default, only this computer.
        limits: How much the server takes.
        teach: `classifier` is the book starter, and the page may teach it. Its models go beside the database.
        home: A folder for the tasks that people start on the page. Without it they cannot.
    """
    access, limits, store = access or Access(), limits or Limits(), LabelStore(corrections)
    project = Project(store, classifier) if teach else None

    async def tidy() -> None:
        while True:
            await asyncio.sleep(_TIDY_EVERY_SECONDS)
            for uploads in filter(None, (desk.uploads for desk in (site.root, *site.desks.values()))):
                uploads.forget_old()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        tidying = asyncio.create_task(tidy())
        try:
            yield
        finally:
            tidying.cancel()
            site.close()

    def serving_app(site: Site, desk: Desk) -> FastAPI:
        app = create_app("tridic", "index.html", access, limits, lifespan, _DESCRIPTION)
        app.servers += [{"url": f"/tasks/{desk.id}"}] if desk.id else []
        _add_model_routes(app, desk, precision, limits)
        add_teaching_routes(app, site, desk)
        add_task_routes(app, site, desk, limits)
        return app

    def labelling_app(site: Site, desk: Desk, session: Session) -> FastAPI:
        app = create_labelling_app(session, name=desk.name, access=access, in_a_task=True)
        add_teaching_routes(app, site, desk)
        return app

    root = Desk(name, store, project.classifier() if project else classifier, project)
    site = Site(root, None if home is None else Path(home), serving_app, labelling_app)
    root.app = first = serving_app(site, root)
    first.add_middleware(Signpost, site=site, first=first)
    return first


def _add_model_routes(app: FastAPI, desk: Desk, precision: float, limits: Limits) -> None:
    assert desk.classifier
    served, store, inputs = Served(desk.classifier, precision), desk.store, desk.classifier.roles.inputs
    # The first prediction loads the kernels; no request should wait for that.
    served.predict_records([dict.fromkeys(inputs, "a b")], inputs, explain=True)
    if desk.uploads:
        desk.uploads.use(served)
    else:
        desk.uploads = Uploads(served, store, limits)
        desk.running.callback(desk.uploads.close)
    add_predict_routes(app, served, desk.name, limits)
    add_upload_routes(app, desk.uploads)
    # The page calls this as it opens, so that its first file does not wait for the reading process to start.
    app.post("/v1/warm-up", include_in_schema=False, status_code=204)(desk.uploads.warm_up)

    workbook: Responses = {200: {"content": {WORKBOOK: {}}}} | problems(404)

    @app.get("/v1/corrections", summary="Every corrected row, to train on", response_class=Response, responses=workbook)
    def all_corrections(output: Format = "xlsx") -> Response:
        if not labels_by_row(store.answers()):
            raise NotFoundError("no-corrections", "nothing has been corrected yet")
        return download(lambda path: export_labels(store.path, path), f"corrections.{output}")
