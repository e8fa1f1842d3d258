"""The web page and the HTTP API. Routes and pages only call the library."""

from tridic.errors import require_extra

require_extra("web", "fastapi", "uvicorn", "python_multipart")
