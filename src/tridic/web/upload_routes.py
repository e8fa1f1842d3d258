"""Files: predicted in one call, or kept for a while to be filtered, corrected and downloaded."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from fastapi import FastAPI, Query, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from tridic.errors import UsageError
from tridic.labelling.review import Review, ReviewRow
from tridic.web.base_app import WORKBOOK, Labeller, Responses, download, message_of, problems, status_of
from tridic.web.limits import NotFoundError, NotReadyError
from tridic.web.predict_routes import Rows
from tridic.web.reading import Stage
from tridic.web.uploads import Upload, Uploads

# No CSV: a spreadsheet would run a cell of it that starts with "=".
Format = Annotated[Literal["json", "xlsx"], Query(alias="format")]
Language = Annotated[Literal["cs", "en", "de"], Query(description="The language of a scan.")]

_TABLE: Responses = {200: {"model": Rows, "content": {WORKBOOK: {}}}}


class Summary(BaseModel):
    rows: int
    to_review: int
    checked: int
    classes: dict[str, dict[str, int]]


class Status(BaseModel):
    id: str
    name: str
    stage: Stage
    done: int = Field(description="Rows or pages, in this stage.")
    total: int | None
    notes: list[str]
    pages: list[str] = Field(description="The names of a scan's pages.")
    summary: Summary | None = Field(description="Once the stage is `done`.")
    problem: str | None = Field(description="Once the stage is `failed`.")
    problem_status: int | None


class Found(BaseModel):
    total: int
    offset: int
    rows: list[ReviewRow]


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


class Corrected(BaseModel):
    row: ReviewRow
    summary: Summary


def add_upload_routes(app: FastAPI, uploads: Uploads) -> None:
    @app.post("/v1/predict/file", summary="Label a table, feed or scan", responses=_TABLE | problems(429))
    async def predict_file(file: UploadFile, output: Format = "json", lang: Language = "cs") -> Response:
        """Answers when the whole file is done, and keeps nothing of it."""
        upload = await run_in_threadpool(uploads.add, file.file, file.filename or "", lang, False)
        try:
            await asyncio.wrap_future(upload.finished)
        finally:
            uploads.forget(upload)
        if upload.failure:
            raise upload.failure
        return await run_in_threadpool(_download, upload, output)

    @app.post("/v1/uploads", summary="Start labelling a file, to review it", status_code=202, responses=problems(429))
    def add(file: UploadFile, lang: Language = "cs") -> Status:
        return _status(uploads.add(file.file, file.filename or "", lang))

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
        review: Annotated[bool, Query(description="Only the rows to review.")] = False,
        checked: Annotated[bool, Query(description="Only the rows with a checked label.")] = False,
        search: Annotated[str, Query(max_length=200)] = "",
        page: Annotated[str | None, Query(description="Only this page of a scan.")] = None,
        offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
        after: Annotated[int, Query(ge=-1, le=2**31, description="Count `offset` from past this row's number.")] = -1,
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> Found:
        table = _review(uploads.get(upload_id))
        if not all("=" in wanted for wanted in label):
            raise UsageError("filter-form", "write each label as NAME=CLASS")
        numbers = table.find(dict(wanted.split("=", 1) for wanted in label), review, search, page, checked)
        offset += int((numbers <= after).sum())
        return Found(total=len(numbers), offset=offset, rows=table.rows(numbers.slice(offset, limit)))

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

    picture: Responses = {200: {"content": {"image/png": {}}}} | missing

    @app.get(
        f"{one}/pages/{{number}}", summary="A page with its acts drawn", response_class=Response, responses=picture
    )
    def page_picture(upload_id: str, number: int) -> Response:
        pictures = uploads.get(upload_id).pictures
        if not 0 <= number < len(pictures):
            raise NotFoundError(
                "page-number-unknown", "the file has {n:page|pages} with a picture, numbered from 0", n=len(pictures)
            )
        return Response(pictures[number].png, media_type="image/png")


def _status(upload: Upload) -> Status:
    step, failure = upload.step, upload.failure
    return Status(
        id=upload.id,
        name=upload.name,
        **step._asdict(),
        notes=[str(note) for note in dict.fromkeys(upload.notes)],
        pages=[picture.page for picture in upload.pictures],
        summary=Summary(**upload.review.summary()) if upload.review else None,
        problem=None if failure is None else str(message_of(failure)),
        problem_status=None if failure is None else status_of(failure),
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


def _download(upload: Upload, output: str) -> Response:
    response = download(_review(upload).write, f"{Path(upload.name.removesuffix('.gz')).stem}-tridic.{output}")
    if output == "json":
        return Response(b'{"rows": ' + response.body + b"}", media_type="application/json")
    return response
