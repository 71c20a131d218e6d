"""The entry point of `dvkit` and `python -m dvkit`. Only here may the interpreter be altered."""

import atexit
import gc
import io
import os
import sys
import threading
import warnings
from contextlib import suppress


def main() -> None:
    # Imports make many objects and little garbage; collecting seldom saves a tenth of a short run.
    gc.set_threshold(100_000, 20, 100)
    # SQLAlchemy says this of columns such as MariaDB's INET6, when dvkit only asks for a table's keys.
    warnings.filterwarnings("ignore", "Did not recognize type")
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    from dvkit.cli.main import cli

    try:
        cli(prog_name="dvkit")
    except SystemExit as end:
        if not isinstance(end.code, int) or any(not t.daemon for t in threading.enumerate()[1:]):
            raise
        # Freeing every object of the libraries, one by one, would add a tenth to a short run.
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(BrokenPipeError):
                stream.flush()
        os._exit(end.code)


if __name__ == "__main__":
    main()
