# The HTTP API and the page. docs/docker.md shows how to run it.
FROM python:3.11-slim
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[web,runtime]"

# All that tridic writes, its compiled kernels included, goes under this user's home.
RUN useradd --create-home --home-dir /data tridic
USER tridic
WORKDIR /data
VOLUME /data

EXPOSE 8000
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
# On this address the server refuses to start without TRIDIC_TOKEN.
ENTRYPOINT ["tridic", "serve", "--host", "0.0.0.0"]
