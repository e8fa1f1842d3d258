"""Listening, and running an app under uvicorn."""

import asyncio
import errno
import logging
import socket
import threading
import webbrowser
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from tridic.errors import UsageError
from tridic.messages import notify
from tridic.web.guard import Access

_SECONDS_TO_FINISH = 3


def listen(access: Access, port: int, or_any: bool = False) -> socket.socket:
    """Take the port before any slow work, so that a busy one is refused at once. Port 0 is any free one.

    `or_any` takes another in place of a busy one, for a caller that opens the browser itself.
    """
    try:
        family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
        listener = socket.create_server((access.host, port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and or_any:
            return listen(access, 0)
        if error.errno == errno.EADDRINUSE:
            raise UsageError(
                "port-in-use", "the port {port} is in use; stop what uses it, or choose another with --port", port=port
            ) from None
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise UsageError(
            "cannot-listen",
            "cannot listen on {host}, port {port} ({cause}); check --host and --port",
            host=access.host,
            port=port,
            cause=cause,
        ) from None
    # asyncio sets this only on sockets that it made itself; without it a reply in two writes waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: FastAPI, listener: socket.socket, open_browser: bool = False) -> None:
    """Serve until Ctrl-C."""
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    url = f"http://{host}:{port}/"
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    config.load()
    logging.getLogger("uvicorn.error").addFilter(_is_no_interruption)
    notify("server-open", "Open {url} in a browser. Ctrl-C stops the server.", url=url)
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _is_no_interruption(record: logging.LogRecord) -> bool:
    """Stopping the server cancels an upload that is under way, and uvicorn would log that as a crash."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
