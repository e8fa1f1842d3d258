"""Teaching the served model, and starting tasks of one's own."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from fastapi import FastAPI, Form, UploadFile
from pydantic import BaseModel, Field

from tridic.errors import InputError, TridicError
from tridic.labelling.project import Brief, Project, Teaching
from tridic.messages import collect_notices
from tridic.profile import Profile
from tridic.tables import ReadOptions, as_text, find_column, require_column, sheet_names
from tridic.tables.roles import Roles, guess_text_columns
from tridic.tables.tags import holds_tags
from tridic.web.base_app import problems
from tridic.web.limits import Limits, NotFoundError
from tridic.web.reading import within_limits
from tridic.web.site import Desk, Site
from tridic.web.uploads import safe_name
from tridic.web.wording import for_the_page

_MOST_CLASS_NAMES, _VALUES_SHOWN = 5000, 3

Choice = Annotated[str | None, Form(max_length=200)]


class Taught(BaseModel):
    can_teach: bool
    can_go_back: bool = False
    latest: Teaching | None = None
    notes: list[str] = []


class Task(BaseModel):
    id: str
    name: str


class Tasks(BaseModel):
    can_add: bool
    current: str = Field(description="The id of the task that answers; empty for the served model.")
    first: str = Field(description="The name of the served model.")
    tasks: list[Task] = Field(description="Each has this whole API under `/tasks/{id}/`.")


class Column(BaseModel):
    name: str
    is_text: bool
    has_tags: bool
    filled: int
    distinct: int
    values: list[str]


class Outline(BaseModel):
    rows: int
    sheets: list[str]
    columns: list[Column]


def add_teaching_routes(app: FastAPI, site: Site, desk: Desk) -> None:
    def taught(notes: list[str] | None = None) -> Taught:
        if desk.project is None:
            return Taught(can_teach=False)
        earlier = desk.project.teachings()
        can_go_back = len(earlier) > (desk.project.starter is None)
        return Taught(
            can_teach=True, can_go_back=can_go_back, latest=earlier[-1] if earlier else None, notes=notes or []
        )

    def teachable() -> Project:
        if desk.project is None:
            raise NotFoundError(
                "not-teachable", "this model was trained elsewhere; download the corrections and train it there"
            )
        return desk.project

    @app.get("/v1/teaching", summary="How the model did when it was last taught")
    def teaching() -> Taught:
        return taught()

    @app.post("/v1/teaching", summary="Teach the model everything checked so far", responses=problems(404))
    def teach() -> Taught:
        """Open files are predicted again. The earlier model is kept."""
        teachable()
        with collect_notices() as notices:
            site.teach(desk)
        return taught([str(for_the_page(notice)) for notice in notices if notice.code in _NOTICES_OF_TEACHING])

    @app.post("/v1/teaching/trial", summary="Score the latest teaching on unseen checks", responses=problems(404))
    def trial() -> Taught:
        with desk.lock:
            teachable().try_latest()
        return taught()

    @app.delete("/v1/teaching", summary="Go back to the model before the latest", responses=problems(404))
    def go_back() -> Taught:
        teachable()
        site.go_back(desk)
        return taught()


_NOTICES_OF_TEACHING = ("lone-classes", "tags-found", "spellings-joined")


def add_task_routes(app: FastAPI, site: Site, desk: Desk, limits: Limits) -> None:
    @contextmanager
    def opened(file: UploadFile, sheet: str | None, encoding: str | None) -> Iterator[tuple[pl.DataFrame, list[str]]]:
        if site.home is None:
            raise NotFoundError("no-tasks", "this server keeps no tasks")
        with tempfile.TemporaryDirectory(prefix="tridic-upload-") as folder, collect_notices():
            path = Path(folder, safe_name(file.filename or ""))
            with path.open("wb") as copy:
                shutil.copyfileobj(file.file, copy)
            try:
                batches = Profile(Roles()).stream(path, ReadOptions(encoding or None, None, sheet or None))
                table = pl.concat(within_limits(batches, path.name, limits), how="diagonal_relaxed")
                if table.is_empty():
                    raise InputError("upload-no-rows", "{name} has a header but no rows", name=path.name)
                yield pl.DataFrame([as_text(column) for column in table]), sheet_names(path)
            except TridicError as failure:
                raise type(failure)(for_the_page(failure.message, folder)) from None

    @app.get("/v1/tasks", summary="The tasks of one's own")
    def tasks() -> Tasks:
        own = [Task(id=task, name=brief.name) for task, brief in site.briefs().items()]
        return Tasks(can_add=site.home is not None, current=desk.id, first=site.root.name, tasks=own)

    @app.post("/v1/tasks/outline", summary="A table's columns, to choose from", responses=problems(404))
    def outline(file: UploadFile, sheet: Choice = None, encoding: Choice = None) -> Outline:
        with opened(file, sheet, encoding) as (table, sheets):
            texts = guess_text_columns(table)
            return Outline(
                rows=table.height, sheets=sheets, columns=[_outlined(one, one.name in texts) for one in table]
            )

    @app.post("/v1/tasks", summary="Start a task", status_code=201, responses=problems(404))
    def add(
        file: UploadFile,
        name: Annotated[str, Form(min_length=1, max_length=80)],
        start: Annotated[
            Literal["column", "names", "labelling"], Form(description="What the first model learns from.")
        ],
        text: Annotated[list[str], Form(min_length=1)],
        label: Annotated[str, Form(min_length=1, max_length=200, description="A column of the file, or a new one.")],
        tags: Annotated[bool, Form()] = False,
        classes: Annotated[str, Form(max_length=200_000, description="Their names, one on a line.")] = "",
        sheet: Choice = None,
        encoding: Choice = None,
    ) -> Task:
        names = list(dict.fromkeys(filter(None, map(str.strip, classes.splitlines()))))[:_MOST_CLASS_NAMES]
        if start == "names" and (tags or len(names) < 2):
            raise InputError(
                "too-few-class-names", "write at least two classes, one on a line; each row gets one of them"
            )
        with opened(file, sheet, encoding) as (table, _):
            header = require_column(table.columns, label) if start == "column" else find_column(table.columns, label)
            if header is None:
                table = table.hstack([pl.Series(header := label.strip(), dtype=pl.String).clear(table.height)])
            texts = [require_column(table.columns, column) for column in text]
            if header in texts:
                raise InputError(
                    "page-label-is-text", "the column “{name}” cannot be both the text and its label", name=header
                )
            has_tags = tags or (start == "column" and holds_tags(table[header]))
            brief = Brief(name=name.strip(), text=texts, label=header, tags=has_tags, classes=names)
            return Task(id=site.create(brief, table, learn=start != "labelling").id, name=brief.name)

    @app.delete("/v1/tasks/{task}", summary="Remove a task", status_code=204, responses=problems(404))
    def remove(task: str) -> None:
        """Its files move to the folder `removed` in the data folder."""
        site.remove(task)


def _outlined(column: pl.Series, is_text: bool) -> Column:
    cells = column.alias("").drop_nulls()
    values = cells.unique(maintain_order=True)
    return Column(
        name=column.name,
        is_text=is_text,
        has_tags=holds_tags(cells.head(10_000)),
        filled=len(cells),
        distinct=len(values),
        values=values.head(_VALUES_SHOWN).str.head(60).to_list(),
    )
