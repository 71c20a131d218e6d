"""What the plugins for further engines share. `make test-engines` runs each of them."""

from fnmatch import fnmatchcase

import pytest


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
