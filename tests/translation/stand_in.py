"""A loopback server that speaks the four services' protocols, enforces their limits and fails on request."""

import html
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

KEY = "s3cret-key:fx"


class HttpError(Exception):
    def __init__(self, status, message="", headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


class StandIn:
    """Translates by swapping case. Tests replace `before`, `rewrite` and `reshape` to make it misbehave."""

    def __init__(self):
        self.requests = []  # The texts of every request that arrived.
        self.billed = []  # Every text that was translated.
        self.paths = []
        self.bodies = []
        self.most_texts = self.most_characters = None  # LibreTranslate's limits, which its operator sets.
        self.before = lambda number, texts: None
        self.rewrite = str.swapcase
        self.reshape = lambda translations: translations
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self._server.handle_error = lambda *arguments: None  # Clients are killed on purpose.
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.005], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, *errors):
        """Answer the next requests with these errors; None lets one through."""
        waiting = list(errors)

        def before(number, texts):
            if waiting and (error := waiting.pop(0)):
                raise error

        self.before = before

    def answer(self, path, headers, body):
        self.paths.append(path)
        if path.startswith("/api/v2/models/") or path == "/api/v2/languages/":
            return self._lindat(headers, dict(parse_qsl(body.decode())))
        service = {"/language/translate/v2": self._google, "/v2/translate": self._deepl, "/translate": self._libre}
        if path not in service:
            raise HttpError(404)
        self.bodies.append(json.loads(body))
        return service[path](headers, self.bodies[-1], len(body))

    def _translate(self, texts):
        with self._lock:
            self.requests.append(texts)
            number = len(self.requests)
        self.before(number, texts)
        self.billed.extend(texts)
        return self.reshape([self.rewrite(text) for text in texts])

    def _lindat(self, headers, form):
        if "input_text" not in form:
            raise HttpError(400, "No text found in the input_text form/field or in request files")
        if headers["Accept"] != "application/json":
            raise HttpError(406)
        if len(form["input_text"]) >= 102_400:
            raise HttpError(413, "The total text length in the document exceeds the translation limit.")
        separator = "\n\n" if "\n\n" in form["input_text"] else "\n"
        sentences = []
        for line in separator.join(self._translate(form["input_text"].split(separator))).split("\n"):
            sentences += re.split(r"(?<=[.!?]) ", line) if line.strip() else []
            if sentences:
                sentences[-1] += "\n"
        return sentences

    def _google(self, headers, body, size):
        if headers["X-goog-api-key"] != KEY:
            raise HttpError(400, f"API key not valid: {headers['X-goog-api-key']}")
        if len(body["q"]) > 128:
            raise HttpError(400, "Too many text segments")
        if size > 100_000:
            raise HttpError(400, "Request payload size exceeds the limit")
        escape = str if body.get("format") == "text" else lambda text: html.escape(text).replace("\n", " ")
        return {"data": {"translations": [{"translatedText": escape(text)} for text in self._translate(body["q"])]}}

    def _deepl(self, headers, body, size):
        if headers["Authorization"] != f"DeepL-Auth-Key {KEY}":
            raise HttpError(403, f"Wrong key {headers['Authorization']}")
        if size > 128 * 1024:
            raise HttpError(413)
        if len(body["text"]) > 50 or body["target_lang"].upper() in ("EN", "PT") or "-" in body["source_lang"]:
            raise HttpError(400, "Bad request")
        return {"translations": [{"text": text} for text in self._translate(body["text"])]}

    def _libre(self, headers, body, size):
        if body.get("api_key", KEY) != KEY:
            raise HttpError(403, f"Invalid API key {body['api_key']}")
        for size, limit in (len(body["q"]), self.most_texts), (max(map(len, body["q"])), self.most_characters):
            if limit and size > limit:
                raise HttpError(400, f"Invalid request: request ({size}) exceeds text limit ({limit})")
        return {"translatedText": self._translate(body["q"])}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            status, headers, reply = 200, {}, self.server.stand_in.answer(self.path, self.headers, body)
        except HttpError as error:
            status, headers, reply = error.status, error.headers, self._error_body(error)
        content = json.dumps(reply).encode() if reply is not None else b"<html>Error</html>"
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def _error_body(self, error):
        if not error.message:
            return None
        if self.path == "/language/translate/v2":
            return {"error": {"code": error.status, "message": error.message, "errors": [{"message": error.message}]}}
        return {"error" if self.path == "/translate" else "message": error.message}

    def log_message(self, *arguments):
        pass
