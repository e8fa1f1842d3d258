"""The app of `tridic label`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import FastAPI, Query, Response
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from tridic.labelling import Session, export_labels
from tridic.labelling.estimate import FEWEST_CHECKS
from tridic.labelling.question import Question
from tridic.labelling.session import Progress
from tridic.web.base_app import WORKBOOK, Labeller, create_app, download, problems
from tridic.web.guard import Access
from tridic.web.limits import Limits


class Task(BaseModel):
    name: str
    conditions: dict[str, list[str]] = Field(description="A label is asked only if that other one has that value.")
    tags: list[str] = Field(description="The labels that take any number of classes, joined by `;`.")
    pair: list[str]
    in_a_task: bool = Field(description="Whether it is part of `tridic serve`, whose model it can teach.")
    guidelines: list[str]
    is_open: bool = Field(description="Whether the page offers to add a class.")
    original_classes: dict[str, int] = Field(description="By label, how many classes there were before any was added.")
    fewest_checks: int = Field(description="The random rows that an estimate of accuracy needs.")


class Who(BaseModel):
    model_config = ConfigDict(extra="forbid")

    labeller: Labeller


class Asking(Who):
    back: int = Field(
        0, ge=0, le=2**31, description="Show the row of one's own answer so many back, and change nothing."
    )
    formerly: Labeller | None = Field(None, description="The name used until now, whose row is given up.")


class Reply(Who):
    key: str = Field(max_length=10_000)
    labels: dict[str, Annotated[str, StringConstraints(max_length=500)] | None] = Field(
        description="An empty object skips the row."
    )
    overrule: bool = Field(
        False, description="Store it even if someone else has answered otherwise, which is else 409."
    )


class Undo(Who):
    latest: str | None = Field(None, max_length=64, description="From `progress`; with it a retry withdraws no more.")


class State(BaseModel):
    question: Question | None = Field(description="Null when no row is left.")
    choices: dict[str, list[str]]
    progress: Progress


def create_labelling_app(
    session: Session, *, name: str = "", access: Access | None = None, in_a_task: bool = False
) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with session.learning():
            yield

    app = create_app("tridic label", "label.html", access or Access(), Limits(), lifespan)
    assignment = session.assignment

    def state(labeller: str, back: int = 0) -> State:
        return State(
            question=session.question(labeller, back), choices=session.choices(), progress=session.progress(labeller)
        )

    @app.get("/v1/task", summary="What is being labelled")
    def task() -> Task:
        return Task(
            name=name,
            conditions={label: list(condition) for label, condition in assignment.profile.conditions.items()},
            tags=list(assignment.profile.tags),
            pair=list(assignment.profile.roles.pair),
            in_a_task=in_a_task,
            guidelines=list(assignment.guidelines),
            is_open=assignment.takes_new_classes,
            original_classes={label: len(classes) for label, classes in assignment.profile.choices.items()},
            fewest_checks=FEWEST_CHECKS,
        )

    @app.post("/v1/question", summary="The labeller's row; the same one until it is answered")
    def question(who: Asking) -> State:
        if who.formerly:
            session.release(who.formerly)
        return state(who.labeller, who.back)

    @app.post("/v1/answer", summary="Label or skip a row, and get the next", responses=problems(409))
    def answer(reply: Reply) -> State:
        """The answer is in the database before this returns."""
        session.answer(reply.labeller, reply.key, reply.labels, reply.overrule)
        return state(reply.labeller)

    @app.post("/v1/undo", summary="Withdraw the labeller's latest answer, and get its row again")
    def undo(who: Undo) -> State:
        session.undo(who.labeller, who.latest)
        return state(who.labeller)

    @app.get(
        "/v1/export", summary="The labelled rows", response_class=Response, responses={200: {"content": {WORKBOOK: {}}}}
    )
    def export(labeller: Annotated[str | None, Query(description="Only this person's labels.")] = None) -> Response:
        return download(lambda path: export_labels(session.store.path, path, labeller=labeller), "labels.xlsx")

    return app
