"""Who may call the server, and with how much. Every request passes here before anything else reads it."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from functools import cached_property

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as Event

from tridic.errors import UsageError
from tridic.locale import catalogue
from tridic.messages import Message, speaking
from tridic.tables.limits import MB
from tridic.web.limits import Limits

SHORTEST_TOKEN = 8
_FILE_ROUTES = ("/v1/uploads", "/v1/predict/file", "/v1/tasks", "/v1/tasks/outline")
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"  # The address to listen on.
    token: str | None = None
    other_names: tuple[str, ...] = ()  # Under which people reach the server, as through a proxy.

    def __post_init__(self) -> None:
        mend = Message("token-advice", "give --token, or set TRIDIC_TOKEN; `openssl rand -hex 16` makes a good one")
        if self.token is None and (self.other_names or not _is_loopback(self.host)):
            cause = "--allow-host" if self.other_names else f"--host {self.host}"
            raise UsageError(
                "token-needed",
                "{option} lets other computers in, so it needs a token; {advice}",
                option=cause,
                advice=mend,
            )
        if self.token is not None and (
            len(self.token) < SHORTEST_TOKEN or not all("!" <= c <= "~" for c in self.token)
        ):
            raise UsageError(
                "token-weak",
                "a token is {n} or more ASCII characters with no spaces; {advice}",
                n=SHORTEST_TOKEN,
                advice=mend,
            )

    @cached_property
    def given_names(self) -> frozenset[str]:
        return frozenset(_host_name(name.lower().split("//")[-1].rstrip("/")) for name in self.other_names)

    def answers_to(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, and would then count as the same origin."""
        if _is_loopback(name) or name in self.given_names:
            return True
        if _is_loopback(self.host):
            return False
        own = socket.gethostname().lower()
        return _address(name) is not None or name in (self.host.lower(), own, f"{own}.local")


class Guard:
    def __init__(self, app: ASGIApp, access: Access, limits: Limits) -> None:
        self.app, self.access, self.limits = app, access, limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        limit = self.limits.file_bytes if scope["path"] in _FILE_ROUTES else self.limits.request_bytes
        received = 0

        async def send_with_headers(event: Event) -> None:
            if event["type"] == "http.response.start":
                event["headers"] = [*event["headers"], *_HEADERS]
            await send(event)

        async def receive_within_limit() -> Event:
            nonlocal received
            event = await receive()
            received += len(event.get("body", b""))
            if received > limit:
                raise _too_large(limit)
            return event

        with speaking(catalogue(headers.get(b"accept-language", "")[:200])):
            if refusal := self._refusal(scope, headers, limit):
                response = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
                return await response(scope, receive, send_with_headers)
            await self.app(scope, receive_within_limit, send_with_headers)

    def _refusal(self, scope: Scope, headers: dict[bytes, str], limit: int) -> HTTPException | None:
        host, is_api = headers.get(b"host", "").lower(), scope["path"].startswith("/v1/")
        if not self.access.answers_to(_host_name(host)):
            return HTTPException(
                403,
                str(
                    Message("host-unknown", "the server does not answer to this name; start it with --allow-host NAME")
                ),
            )
        origin = headers.get(b"origin", host).lower().rpartition("://")[2]
        from_other_site = headers.get(b"sec-fetch-site") in ("cross-site", "same-site")
        follows_link = not is_api and scope["method"] == "GET" and headers.get(b"sec-fetch-mode") == "navigate"
        if (origin != host and _host_name(origin) not in self.access.given_names) or (
            from_other_site and not follows_link
        ):
            return HTTPException(
                403,
                str(
                    Message("other-site", "pages of other sites may not call this server; call it from your own server")
                ),
            )
        if is_api and self.access.token is not None:
            scheme, _, token = headers.get(b"authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(
                token.strip().encode(), self.access.token.encode()
            ):
                message = Message(
                    "token-wrong", "the token is missing or wrong; send the header Authorization: Bearer TOKEN"
                )
                return HTTPException(401, str(message), {"WWW-Authenticate": "Bearer"})
        length = headers.get(b"content-length", "")
        return _too_large(limit) if length.isdecimal() and int(length) > limit else None


def _too_large(limit: int) -> HTTPException:
    message = Message(
        "request-too-large", "the request is over {size:g} MB, the limit; send it in parts", size=limit / MB
    )
    return HTTPException(413, str(message))


def _host_name(host: str) -> str:
    """Without the port, and without the brackets of an IPv6 address."""
    name, colon, port = host.rpartition(":")
    return (name if colon and port.isdecimal() else host).removeprefix("[").removesuffix("]")


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return name in ("127.0.0.1", "localhost") or ((address := _address(name)) is not None and address.is_loopback)
