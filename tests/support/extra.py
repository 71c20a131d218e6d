"""What the plugins for further engines share. `make test-engines` runs each of them."""

import sys
from fnmatch import fnmatchcase

import pytest


def stay_on_loopback():
    """From now on, Python code in this process can neither look up nor reach another host."""

    def refuse_other_hosts(event, arguments):
        if event == "socket.getaddrinfo":
            host = arguments[0]
        elif event == "socket.connect" and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        else:
            return
        if host not in (None, "localhost", "127.0.0.1", "::1"):
            raise RuntimeError(f"A test tried to reach {host}.")

    sys.addaudithook(refuse_other_hosts)


def keep_tests_of(engine, config, items, gaps=None):
    """Deselect the tests of other engines.

    `gaps` gives the reason for each test that cannot pass here, by a pattern for its name. Such a test
    still runs, and fails the suite once it passes.
    """
    others = [item for item in items if engine not in item.nodeid]
    config.hook.pytest_deselected(items=others)
    items[:] = [item for item in items if engine in item.nodeid]
    for pattern, reason in (gaps or {}).items():
        for item in items:
            if fnmatchcase(item.name, pattern):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
