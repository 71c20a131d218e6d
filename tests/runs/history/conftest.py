import textwrap

import pytest
from click.testing import CliRunner

import dvkit as dv
from dvkit.cli.main import cli


class Project:
    """A folder with a suite file over CSV files."""

    def __init__(self, folder, history=None):
        self.folder, self.history, self.path = folder, history, folder / "dvkit.yml"
        folder.mkdir()

    def data(self, *lines, name="t"):
        (self.folder / f"{name}.csv").write_text("\n".join(lines) + "\n")

    def define(self, *checks, table="", head="name: shop"):
        history = f"history: {self.history}\n" if self.history else ""
        listed = "".join(f"  - {{{check}}}\n" for check in checks)
        tables = f"tables:\n  t: {{file: t.csv, {table}}}\n"
        self.path.write_text(f"{textwrap.dedent(head)}\n{history}{tables}checks:\n{listed}")

    @property
    def suite(self):
        return dv.Suite.load(self.path)

    def run(self, day, **options):
        return self.suite.run(f"2026-03-{day:02}", record=True, **options)

    def stored(self, *columns):
        return list(self.suite.past().frame()[list(columns)].itertuples(index=False, name=None))

    def command(self, *arguments):
        return CliRunner().invoke(cli, [*arguments, str(self.path)], catch_exceptions=False)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "shop")


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def anywhere(request, tmp_path, databases):
    """A project with its history on each database in turn."""
    return Project(tmp_path / "shop", None if request.param == "sqlite" else databases.on(request.param))
