"""The `tridic` program: one command in a process of its own, which starts and ends as quickly as it can."""

import atexit
import gc
import os
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def run() -> None:
    # Imports make a great many objects and no garbage, yet Python would search them after every 700.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # It would look into every installed package.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # numpy's idle threads would spin for a tenth of a second.
    succeeded = False

    @atexit.register  # The first to be registered runs last, when all threads have ended.
    def skip_tearing_down() -> None:
        if succeeded:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)

    from tridic.cli import main

    try:
        main()
    except SystemExit as ending:
        succeeded = not ending.code
        raise


if __name__ == "__main__":
    run()
