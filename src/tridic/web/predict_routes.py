"""POST /v1/predict and GET /v1/model."""

from dataclasses import asdict
from itertools import chain
from typing import Any

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json
from starlette.middleware import Middleware

from tridic.errors import InputError
from tridic.locale import choose_language
from tridic.models.novelty import REASONS
from tridic.web.base_app import describe_invalid
from tridic.web.batcher import Batcher, Shape
from tridic.web.limits import Limits, TooLargeError
from tridic.web.served import Served
from tridic.web.shortcut import PATH, Shortcut

_LONG_BYTES = 100_000


class Rows(BaseModel):
    rows: list[dict[str, Any]] = Field(
        description="One for each row sent, in order, with the prediction columns added."
    )


class PredictRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    rows: list[dict[str, Any]] = Field(description="Keys that the model does not read, such as an id, are returned.")
    top: int = Field(1, ge=1, le=20, description="Give so many likeliest classes.")
    explain: bool = Field(False, description="Name the words that decided.")
    precision: float | None = Field(None, gt=0, lt=1, description="Mark rows to review, so that the rest are so right.")
    suffix: str = Field("", max_length=40, description="Added to the names of the new columns, to avoid a clash.")


def add_predict_routes(app: FastAPI, served: Served, name: str, limits: Limits) -> None:
    batcher, profile = Batcher(served), served.profile
    body = {"schema": PredictRequest.model_json_schema(), "example": {"rows": [profile.example]}}

    # `add_middleware` would put it in front of the guard.
    app.user_middleware.append(Middleware(Shortcut, served=served, limits=limits))

    # The body is parsed here, not by FastAPI: pydantic's own JSON reader and writer are several times faster.
    @app.post(
        PATH,
        summary="Label rows",
        response_model=Rows,
        openapi_extra={"requestBody": {"required": True, "content": {"application/json": body}}},
    )
    async def predict(request: Request) -> Response:
        """Each row comes back with `<label>_predicted` and `<label>_confidence`. A row with no text gets nulls."""
        content = await request.body()
        asked = _parse(content, request.scope["query_string"], profile.shown_fields[0])
        if len(asked.rows) > limits.request_rows:
            raise TooLargeError(
                "request-too-many-rows",
                "a request holds at most {n:,} rows; send them in parts, or as a file",
                n=limits.request_rows,
            )
        headers = tuple(dict.fromkeys(chain.from_iterable(asked.rows)))
        if len(headers) > limits.request_columns:
            raise TooLargeError(
                "request-too-many-keys",
                "the rows have over {n} different keys; send only those needed",
                n=limits.request_columns,
            )
        if asked.rows:
            language = choose_language(request.headers.get("accept-language", "")[:200]) if asked.explain else "en"
            shape = Shape(
                headers or profile.roles.inputs, asked.top, asked.explain, asked.precision, asked.suffix, language
            )
            await batcher.add_predictions(asked.rows, shape, len(content) > _LONG_BYTES)
        return Response(to_json({"rows": asked.rows}, inf_nan_mode="null"), media_type="application/json")

    facts = served.classifier.info() | {
        "name": name,
        "profile": profile.roles.profile,
        "example": profile.example,
        "reads_scans": served.reads_scans,
        "fields": profile.shown_fields,
        "choosable": [
            name
            for name in (*profile.shown_fields, "id", "isbn", profile.roles.dialogue, profile.roles.speaker)
            if name in profile.mappable
        ],
        "choices": {label: profile.choices[label] for label in profile.classes},
        "tags": list(profile.tags),
        "conditions": dict(profile.conditions),
        "category_pattern": profile.category_pattern,
        "limits": asdict(limits),
    }

    @app.get("/v1/model", summary="What the model reads and answers")
    async def model() -> dict[str, Any]:
        """What `tridic info --json` prints, with the classes on offer and the server's limits."""
        return facts | {"unlike_reasons": [str(reason) for reason in REASONS.values()]}


def _parse(content: bytes, query: bytes, field: str) -> PredictRequest:
    if any(part.partition(b"=")[0].decode("latin-1") in PredictRequest.model_fields for part in query.split(b"&")):
        raise InputError(
            "options-in-url", 'options go in the body, not the URL: {{"rows": [...], "top": 3, "explain": true}}'
        )
    try:
        return PredictRequest.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as invalid:
        problem = describe_invalid(invalid.errors(include_input=False))
        raise InputError(
            "request-not-rows",
            '{problem}; send UTF-8 JSON such as {{"rows": [{{"{field}": "..."}}]}}',
            problem=problem,
            field=field,
        ) from None
