"""The app of `tridic serve`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Response

from tridic.classifier import Classifier
from tridic.files import PathLike
from tridic.labelling import LabelStore, export_labels
from tridic.pipeline.memory.store import labels_by_row
from tridic.web.base_app import WORKBOOK, Responses, create_app, download, problems
from tridic.web.guard import Access
from tridic.web.limits import Limits, NotFoundError
from tridic.web.predict_routes import add_predict_routes
from tridic.web.served import PRECISION, Served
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
) -> FastAPI:
    """The page and the API for one model.

    Args:
        classifier: What `train` or `load` gave.
        corrections: The label database; it is made at the first correction.
        name: What the page calls the model.
        precision: Mark a file's rows so that this share of the others is right. A book model has its own rule.
        access: Who may call the server. By default, only this computer.
        limits: How much the server takes.
    """
    served, store, limits = Served(classifier, precision), LabelStore(corrections), limits or Limits()
    uploads = Uploads(served, store, limits)
    inputs = classifier.roles.inputs
    # The first prediction loads the kernels; no request should wait for that.
    served.predict_records([dict.fromkeys(inputs, "a b")], inputs, explain=True)

    async def tidy() -> None:
        while True:
            await asyncio.sleep(_TIDY_EVERY_SECONDS)
            uploads.forget_old()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        tidying = asyncio.create_task(tidy())
        try:
            yield
        finally:
            tidying.cancel()
            uploads.close()

    app = create_app("tridic", "index.html", access or Access(), limits, lifespan, _DESCRIPTION)
    add_predict_routes(app, served, name, limits)
    add_upload_routes(app, uploads)
    # The page calls this as it opens, so that its first file does not wait for the reading process to start.
    app.post("/v1/warm-up", include_in_schema=False, status_code=204)(uploads.warm_up)

    workbook: Responses = {200: {"content": {WORKBOOK: {}}}} | problems(404)

    @app.get("/v1/corrections", summary="Every corrected row, to train on", response_class=Response, responses=workbook)
    def all_corrections(output: Format = "xlsx") -> Response:
        if not labels_by_row(store.answers()):
            raise NotFoundError("no-corrections", "nothing has been corrected yet")
        return download(lambda path: export_labels(store.path, path), f"corrections.{output}")

    return app
