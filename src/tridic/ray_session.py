"""Connecting to Ray. This is the only module that touches Ray's private names, which pyproject.toml bounds."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tridic.errors import ServiceError, require_extra
from tridic.messages import warn


def connect_to_ray(address: str, cores: int) -> Any:
    """The `ray` module, connected to the cluster at `address`. "local" starts one with so many `cores`."""
    require_extra("cluster", "ray")
    if address == "local":
        # Read when Ray is imported. Despite its name, it keeps Ray on loopback on every system.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray

    if ray.is_initialized():
        return ray
    # Ray prints its notices, such as of a lost node, to standard output, where they would land among the results.
    _replace(ray._private.worker, "print_to_stdstream", _pass_on_notice)
    quiet = {"log_to_driver": False, "logging_level": logging.ERROR}
    if address == "local":
        with without_api_server():
            ray.init(address, num_cpus=cores, include_dashboard=False, **quiet)
        return ray
    try:
        ray.init(address, **quiet)
    except (ConnectionError, ValueError) as failure:
        raise ServiceError(
            "ray-absent", "no Ray cluster answers at {address}; start one, or use --cluster local", address=address
        ) from failure
    return ray


@contextmanager
def without_api_server() -> Iterator[None]:
    """A head that starts in this block lacks the process that Ray has no option for leaving out.

    With no dashboard, its only work is usage statistics. Even when those are off, it asks the clouds' metadata
    services where it runs.
    """
    from ray._private.node import Node

    original = _replace(Node, "start_api_server", lambda *arguments, **options: None)
    try:
        yield
    finally:
        Node.start_api_server = original


def _replace(owner: Any, name: str, replacement: Any) -> Any:
    """Returns the original. If Ray has renamed it, this fails, where a plain assignment would quietly do nothing."""
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    return original


def _pass_on_notice(notice: dict[str, Any], ignore_prefix: bool) -> None:
    warn("ray-notice", "Ray: {notice}", notice=" ".join(notice["lines"]).partition("\n")[0])
