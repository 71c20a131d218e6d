"""Fixtures for all tests: every engine, throw-away databases and a real browser."""

import os
from contextlib import closing

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.support.databases import ENGINES, Databases, PostgreSQL
from tests.support.servers import NotInstalledError, Servers, program

SERVERS = pytest.StashKey()
QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
]

settings.register_profile(
    "dvkit",
    derandomize=True,
    deadline=None,
    database=None,
    # Shrinking an example that needs a database can take minutes.
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("dvkit")


def pytest_configure(config):
    """The first process owns the servers; xdist's workers share them through its folder."""
    if hasattr(config, "workerinput"):
        config.stash[SERVERS] = Servers(config.workerinput["servers"])
    else:
        config.stash[SERVERS] = Servers()
        config.add_cleanup(config.stash[SERVERS].close)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["servers"] = str(node.config.stash[SERVERS].folder)


def judge_skip(report):
    """CI installs everything, so there a skip would hide a test that never runs."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI", "").lower() == "true":
        report.outcome, report.longrepr = "failed", f"No test may skip in CI. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(NotInstalledError):
        path, line, _ = item.location
        report.outcome, report.longrepr = "skipped", (path, line + 1, f"Skipped: {call.excinfo.value}")
    return judge_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return judge_skip((yield))


@pytest.fixture(scope="session")
def servers(pytestconfig):
    """`servers.url("postgresql")` is the URL of a user who may create databases."""
    with PostgreSQL.reused():
        yield pytestconfig.stash[SERVERS]


@pytest.fixture(params=list(ENGINES))
def engine(request):
    """Each engine's name in turn. Narrow it with `@pytest.mark.parametrize("engine", [...])`."""
    return request.param


@pytest.fixture
def databases(tmp_path, servers):
    """Makes databases on named engines, `databases.on("duckdb", t={...})`, without repeating the test."""
    with closing(Databases(tmp_path, servers)) as factory:
        yield factory


@pytest.fixture
def database(databases, engine):
    """Makes databases on each engine in turn: `url = database(t={"columns": {...}, "rows": [...]})`."""
    databases.engine = engine
    return databases


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It lasts one module, as Playwright's event loop would upset notebook runs."""
    chromium = program("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_CHROMIUM)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()
