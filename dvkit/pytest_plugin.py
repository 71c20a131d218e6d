"""`pytest --dvkit`: each suite runs once, and each of its results is a test.

pytest loads this file in every project that has dvkit installed, so without the flag it does nothing.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from dvkit.runs.result import Result


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("dvkit")
    group.addoption("--dvkit", action="store_true", help="test each dvkit.yml, and the suite files named")
    group.addoption("--dvkit-date", metavar="DATE", help="the date to check; by default yesterday")
    group.addoption("--dvkit-strict", action="store_true", help="also fail on warn, pending and skip")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "SuiteFile | None":
    if not parent.config.getoption("dvkit"):
        return None
    is_named_on_command_line = file_path.suffix in (".yml", ".yaml") and parent.session.isinitpath(file_path)
    if is_named_on_command_line or file_path.name == "dvkit.yml":
        return SuiteFile.from_parent(parent, path=file_path)
    return None


class SuiteFile(pytest.File):
    """A suite's file. Collecting it runs the suite."""

    def collect(self) -> Iterator["ResultTest"]:
        from dvkit.errors import DvkitError
        from dvkit.runs.suite import Suite

        # Only a run tells which results there are: patterns expand, and failures have follow-ups.
        try:
            run = Suite.load(self.path).run(self.config.getoption("dvkit_date"))
        except DvkitError as error:
            raise self.CollectError(str(error)) from None
        for result in run:
            yield ResultTest.from_parent(self, name=result.name, result=result)


class ResultTest(pytest.Item):
    """One result, as a test that passes, fails, warns or is skipped."""

    def __init__(self, *, result: "Result", **node: Any) -> None:
        super().__init__(**node)
        self.result = result
        self.extra_keyword_matches.update([result.kind, *result.tags])

    def runtest(self) -> None:
        result = self.result
        strict = self.config.getoption("dvkit_strict")
        if result.status in ("fail", "error") or (strict and result.status != "pass"):
            sample = [_row_text(row) for row in result.sample]
            pytest.fail("\n".join([repr(result), *sample]), pytrace=False)
        if result.status == "warn":
            warnings.warn_explicit(repr(result), UserWarning, str(self.path), 1)
        elif result.status != "pass":
            raise pytest.skip.Exception(result.message, _use_item_location=True)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _row_text(row: dict[str, Any]) -> str:
    return "  " + ", ".join(f"{name}={value}" for name, value in row.items())
