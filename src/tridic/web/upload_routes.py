"""Files: predicted in one call, or kept for a while to be filtered, corrected and downloaded."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from fastapi import Depends, FastAPI, Query, Request, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send

from tridic.errors import UsageError
from tridic.labelling.review import Review, ReviewRow
from tridic.tables import ReadOptions
from tridic.web.base_app import (
    JSON,
    WORKBOOK,
    Labeller,
    Responses,
    attachment,
    download,
    message_of,
    problems,
    status_of,
    streamed,
    written_by,
)
from tridic.web.limits import NotFoundError, NotReadyError
from tridic.web.predict_routes import Rows
from tridic.web.reading import Asked, Stage
from tridic.web.served import is_scan
from tridic.web.uploads import Upload, Uploads
from tridic.web.wording import for_the_page

# No CSV: a spreadsheet would run a cell of it that starts with "=".
Format = Annotated[Literal["json", "xlsx"], Query(alias="format")]

_PREDICT_FILE = "/v1/predict/file"
_TABLE: Responses = {200: {"model": Rows, "content": {WORKBOOK: {}}}}


def _asked(
    request: Request,
    columns: Annotated[list[str], Query(default_factory=list, alias="map", description="`FIELD=HEADER`; repeatable.")],
    lang: Annotated[str | None, Query(pattern="^[a-z]{2,3}$", description="Of a scan. By default it is found.")] = None,
    sheet: Annotated[str | None, Query(max_length=200)] = None,
    encoding: Annotated[str | None, Query(pattern=r"^[A-Za-z0-9_-]{1,40}$")] = None,
) -> Asked:
    speech = request.headers.get("accept-language", "")[:200]
    return Asked(lang, ReadOptions(encoding, None, sheet), _pairs(columns), speech=speech)


Reading = Annotated[Asked, Depends(_asked)]


class Summary(BaseModel):
    rows: int
    to_review: int
    checked: int = Field(description="Rows with every label checked.")
    touched: int = Field(description="Rows with any label checked.")
    classes: dict[str, dict[str, int]]


class Status(BaseModel):
    id: str
    name: str
    stage: Stage
    done: int = Field(description="Rows or pages, in this stage.")
    total: int | None
    notes: list[str]
    pages: list[str] = Field(description="The names of a scan's pages.")
    boxes: list[list[tuple[int, float, float, float, float]]] = Field(
        description="For each page: a row's number, and its left, top, width and height as shares of the picture."
    )
    is_scan: bool
    is_feed: bool = Field(description="Whether it can be downloaded as a feed with categories.")
    sheets: list[str]
    columns: list[str]
    summary: Summary | None = Field(description="Once the stage is `done`.")
    problem: str | None = Field(description="Once the stage is `failed`.")
    problem_status: int | None
    problem_code: str | None


class Found(BaseModel):
    total: int
    offset: int
    rows: list[ReviewRow]
    classes: dict[str, dict[str, int]] = Field(description="Of all the rows that were found.")
    summary: Summary


class Correction(BaseModel):
    model_config = ConfigDict(extra="forbid")

    labeller: Labeller
    labels: dict[str, str] | None = Field(
        {}, description="Those to check. An empty object confirms all the row's labels, and null takes its checks back."
    )
    revision: int | None = Field(None, ge=0, le=2**62, description="The row's, as it was shown.")
    request: str | None = Field(
        None, pattern=r"^[\w-]{8,64}$", description="Any unique name; with it a retry acts once."
    )


class Mending(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str | None = Field(min_length=1, max_length=100_000, description="Null removes the row.")


class Corrected(BaseModel):
    row: ReviewRow
    summary: Summary


def add_upload_routes(app: FastAPI, uploads: Uploads) -> None:
    def warming_up(inner: ASGIApp) -> ASGIApp:
        async def call(scope: Scope, receive: Receive, send: Send) -> None:
            if scope.get("path") == _PREDICT_FILE:  # The reading process starts while the file is still arriving.
                uploads.warm_up()
            await inner(scope, receive, send)

        return call

    app.user_middleware.append(Middleware(warming_up))  # `add_middleware` would put it in front of the guard.

    @app.post(_PREDICT_FILE, summary="Label a table, feed or scan", responses=_TABLE | problems(429))
    async def predict_file(file: UploadFile, asked: Reading, output: Format = "json") -> Response:
        """Answers when the whole file is done, and keeps nothing of it."""
        asked = asked._replace(written_as=output)
        upload = await run_in_threadpool(uploads.add, file.file, file.filename or "", asked, False)
        try:
            await asyncio.wrap_future(upload.finished)
        finally:
            uploads.forget(upload)
        if upload.failure:
            raise upload.failure
        return await run_in_threadpool(_download, upload, output)

    @app.post("/v1/uploads", summary="Start labelling a file, to review it", status_code=202, responses=problems(429))
    def add(file: UploadFile, asked: Reading) -> Status:
        return _status(uploads.add(file.file, file.filename or "", asked))

    one, missing = "/v1/uploads/{upload_id}", problems(404, 409)

    @app.get(one, summary="How far a file is", responses=missing)
    def status(upload_id: str) -> Status:
        return _status(uploads.get(upload_id))

    @app.delete(one, summary="Stop reading a file, and forget it", status_code=204, responses=missing)
    def forget(upload_id: str) -> None:
        uploads.forget(uploads.get(upload_id))

    @app.get(f"{one}/rows", summary="Some of a file's rows", responses=missing)
    def rows(
        upload_id: str,
        label: Annotated[list[str], Query(default_factory=list, description="`NAME=CLASS`; repeatable.")],
        number: Annotated[
            list[Annotated[int, Field(ge=0, le=2**31)]],
            Query(default_factory=list, description="Give these rows, found or not."),
        ],
        review: Annotated[bool, Query(description="Only the rows to review.")] = False,
        checked: Annotated[bool, Query(description="Only the rows with a checked label.")] = False,
        search: Annotated[str, Query(max_length=200)] = "",
        page: Annotated[str | None, Query(description="Only this page of a scan.")] = None,
        offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
        after: Annotated[int, Query(ge=-1, le=2**31, description="Count `offset` from past this row's number.")] = -1,
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> Found:
        table = _review(uploads.get(upload_id))
        numbers = table.find(_pairs(label), review, search, page, checked)
        offset += int((numbers <= after).sum())
        shown = (
            pl.Series([one for one in number[:limit] if one < table.table.height], dtype=pl.Int64)
            if number
            else numbers.slice(offset, limit)
        )
        return Found(
            total=len(numbers),
            offset=offset,
            rows=table.rows(shown),
            classes=table.classes(numbers),
            summary=Summary(**table.summary()),
        )

    @app.post("/v1/record", summary="One record, with what people have checked of it")
    def record(fields: Annotated[dict[str, str], Field(min_length=1, max_length=50)]) -> ReviewRow:
        return uploads.recall_one(fields)

    @app.get(f"{one}/rows/{{number}}", summary="One row", responses=missing)
    def row(upload_id: str, number: int) -> Corrected:
        return _corrected(_review_with(uploads.get(upload_id), number), number)

    @app.put(f"{one}/rows/{{number}}", summary="Correct or confirm a row", responses=missing)
    def correct(upload_id: str, number: int, correction: Correction) -> Corrected:
        """The labels are in the database before this answers. If someone else changed one meanwhile, it is 409."""
        table = _review_with(uploads.get(upload_id), number)
        table.correct(number, correction.labels, correction.labeller, correction.revision, correction.request)
        return _corrected(table, number)

    @app.get(f"{one}/download", summary="A file with its labels and corrections", responses=_TABLE | missing)
    def result(upload_id: str, output: Format = "xlsx") -> Response:
        return _download(uploads.get(upload_id), output)

    @app.patch(f"{one}/rows/{{number}}", summary="Mend or remove an utterance of a scan", responses=missing)
    def mend(upload_id: str, number: int, mending: Mending) -> Status:
        upload = uploads.get(upload_id)
        _review_with(upload, number)
        if not is_scan(upload.name):
            raise UsageError("only-scans-mended", "only the text of a scan can be mended here")
        uploads.mend(upload, number, mending.text)
        return _status(upload)

    feed: Responses = {200: {"content": {"application/xml": {}}}} | missing

    @app.get(f"{one}/feed", summary="A shop's feed with its categories", response_class=Response, responses=feed)
    def write_back(
        upload_id: str, category: Annotated[str, Query(max_length=500, description="For textbooks.")]
    ) -> Response:
        if (upload := uploads.get(upload_id)).feed is None:
            raise NotFoundError("upload-no-feed", "this file is no feed of a shop")
        return download(lambda path: uploads.write_back(upload, path, category), f"{_stem(upload)}-tridic.xml")

    picture: Responses = {200: {"content": {"image/jpeg": {}}}} | missing

    @app.get(f"{one}/pages/{{number}}", summary="The picture of a page", response_class=Response, responses=picture)
    def page_picture(upload_id: str, number: int) -> Response:
        pictures = uploads.get(upload_id).pictures
        if not 0 <= number < len(pictures):
            raise NotFoundError(
                "page-number-unknown", "the file has {n:page|pages} with a picture, numbered from 0", n=len(pictures)
            )
        return Response(pictures[number].jpeg, media_type="image/jpeg")


def _status(upload: Upload) -> Status:
    step, failure = upload.step, upload.failure
    return Status(
        id=upload.id,
        name=upload.name,
        **step._asdict(),
        notes=[str(for_the_page(note)) for note in dict.fromkeys(upload.notes)],
        pages=[picture.page for picture in upload.pictures],
        boxes=[picture.boxes for picture in upload.pictures],
        is_scan=is_scan(upload.name),
        is_feed=upload.feed is not None,
        sheets=list(upload.shape.sheets),
        columns=list(upload.shape.columns),
        summary=Summary(**upload.review.summary()) if upload.review else None,
        problem=None if failure is None else str(message_of(failure)),
        problem_status=None if failure is None else status_of(failure),
        problem_code=None if failure is None else message_of(failure).code,
    )


def _review(upload: Upload) -> Review:
    if upload.review is None:
        if upload.failure:
            raise NotReadyError(message_of(upload.failure))
        raise NotReadyError("upload-not-ready", "the file is still being read; ask again when it is done")
    return upload.review


def _review_with(upload: Upload, number: int) -> Review:
    table = _review(upload)
    if not 0 <= number < table.table.height:
        raise NotFoundError(
            "row-number-unknown", "the file's rows are numbered from 0 to {last}", last=table.table.height - 1
        )
    return table


def _corrected(table: Review, number: int) -> Corrected:
    return Corrected(row=table.rows(pl.Series([number]))[0], summary=Summary(**table.summary()))


def _pairs(values: list[str]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise UsageError("filter-form", "write each as NAME=VALUE")
    return dict(value.split("=", 1) for value in values)


def _stem(upload: Upload) -> str:
    return Path(upload.name.removesuffix(".gz")).stem


def _download(upload: Upload, output: str) -> Response:
    name = f"{_stem(upload)}-tridic.{output}"
    content = upload.written or written_by(_review(upload).write, name)
    return streamed(content, JSON, b'{"rows": ', b"}") if output == "json" else attachment(content, name)
