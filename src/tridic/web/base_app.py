"""What the two apps share: the guard, one shape of error, the page's files and the API docs."""

import gzip
import mimetypes
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Annotated, Any
from urllib.parse import quote

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import AfterValidator, BaseModel, Field, StringConstraints
from starlette.requests import ClientDisconnect

from tridic import __version__
from tridic.errors import InputError, TridicError, UsageError, describe_os_error
from tridic.messages import Message
from tridic.pipeline.memory.store import ClashError
from tridic.web.guard import Access, Guard
from tridic.web.limits import BLOCK_BYTES, Limits, NotFoundError
from tridic.web.wording import for_the_page

STATIC = Path(__file__).with_name("static")
JSON = "application/json"
WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

Responses = dict[int | str, dict[str, Any]]
Labeller = Annotated[
    str,
    StringConstraints(min_length=1, max_length=80, pattern=r"[^\s\x1c-\x1f]"),
    AfterValidator(lambda name: " ".join(name.split())),
]


class Problem(BaseModel):
    detail: str
    code: str = Field("", description="A stable name for the cause.")


def problems(*statuses: int) -> Responses:
    """The OpenAPI entries of these error answers."""
    return {status: {"model": Problem, "description": _PROBLEMS[status]} for status in statuses}


_PROBLEMS = {
    400: "The body cannot be parsed.",
    401: "The token is missing or wrong.",
    403: "The call comes from another site, or uses a host name that is not allowed.",
    404: "There is no such thing, or not any more.",
    409: "The file is still being read, or could not be read; or someone else has changed the row.",
    413: "Past a limit on bytes, rows or pages.",
    422: "The input cannot be used; `detail` says why.",
    429: "Too many files are waiting.",
}


def create_app(title: str, page: str, access: Access, limits: Limits, lifespan: Any, description: str = "") -> FastAPI:
    app = FastAPI(
        title=title,
        version=__version__,
        description=description,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        responses=problems(400, 401, 403, 413, 422),
    )
    app.add_middleware(Guard, access=access, limits=limits)
    for failure in (TridicError, OSError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(failure, _answer_failure)
    files = {path.relative_to(STATIC).as_posix().removesuffix(".gz"): path for path in STATIC.rglob("*.*")}

    def static_file(name: str) -> Response:
        if name not in files:
            raise NotFoundError("static-file-unknown", "there is no such file")
        content = files[name].read_bytes()
        # Windows' registry may call a script plain text, which browsers refuse to run.
        kind = "text/javascript" if name.endswith(".js") else mimetypes.guess_type(name)[0]
        return Response(gzip.decompress(content) if files[name].suffix == ".gz" else content, media_type=kind)

    app.get("/", include_in_schema=False)(lambda: static_file(page))
    app.get("/docs", include_in_schema=False)(lambda: static_file("docs.html"))
    app.get("/static/{name:path}", include_in_schema=False)(static_file)

    @app.get("/healthz", summary="Whether the server is up", openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    if access.token is not None:
        _document_token(app)
    return app


def status_of(failure: BaseException) -> int:
    if isinstance(failure, ClashError):
        return 409
    return getattr(failure, "status", 422 if isinstance(failure, InputError | UsageError) else 503)


def message_of(failure: BaseException) -> Message:
    if isinstance(failure, TridicError):
        return for_the_page(failure.message)
    if isinstance(failure, OSError):
        return describe_os_error(OSError(failure.errno, failure.strerror))  # Without the server's paths.
    return Message("server-failed", "the server failed; its log has the details")


def describe_invalid(errors: Sequence[Any]) -> str:
    """pydantic's complaints as one line, with nothing of the input but its keys."""
    place = ".".join(str(part) for part in errors[0]["loc"])
    return f"{place[:200]}: {errors[0]['msg']}" if place else errors[0]["msg"]


def download(write: Callable[[Path], object], name: str) -> Response:
    """The file that `write` makes, as an attachment."""
    return attachment(written_by(write, name), name)


def written_by(write: Callable[[Path], object], name: str) -> IO[bytes]:
    """What `write` makes, in a file with no name: even a kill leaves nothing of it behind."""
    suffix = Path(name).suffix
    with tempfile.TemporaryDirectory(prefix="tridic-") as folder:
        path = Path(folder, f"download{suffix}")
        try:
            write(path)
        except InputError as failure:
            if suffix != ".xlsx":
                raise InputError(for_the_page(failure.message, folder)) from None
            raise InputError(
                "download-impossible", "{name} cannot be a workbook; download it as JSON instead", name=name
            ) from failure
        with path.open("rb") as file:
            shutil.copyfileobj(file, content := tempfile.TemporaryFile())  # noqa: SIM115 - `streamed` closes it.
    return content


def attachment(content: IO[bytes], name: str) -> Response:
    plain = re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    response = streamed(content, {".xlsx": WORKBOOK, ".xml": "application/xml"}.get(Path(name).suffix, JSON))
    response.headers["Content-Disposition"] = disposition
    return response


def streamed(content: IO[bytes], kind: str, before: bytes = b"", after: bytes = b"") -> Response:
    """Send a file block by block, and close it."""

    def blocks() -> Iterator[bytes]:
        with content:
            content.seek(0)
            last = before
            for block in iter(partial(content.read, BLOCK_BYTES), b""):
                yield last
                last = block
        yield last + after  # Only now: on Windows the file has a name for as long as it is open.

    size = len(before) + content.seek(0, os.SEEK_END) + len(after)
    return StreamingResponse(blocks(), headers={"Content-Length": str(size)}, media_type=kind)


async def _answer_failure(request: Request, failure: Exception) -> Response:
    if isinstance(failure, RequestValidationError):
        status, message = 422, Message("request-invalid", "{problem}", problem=describe_invalid(failure.errors()))
    elif isinstance(failure, ClientDisconnect):
        status, message = 400, Message("request-broke-off", "the request broke off")
    else:
        status, message = status_of(failure), message_of(failure)
    return JSONResponse({"detail": str(message).encode(errors="replace").decode(), "code": message.code}, status)


def _document_token(app: FastAPI) -> None:
    generate = app.openapi

    def with_token() -> dict[str, Any]:
        schema = generate()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}

    app.openapi = with_token  # type: ignore[method-assign]
