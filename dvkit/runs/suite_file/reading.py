"""From a suite file to a `Suite`."""

from pathlib import Path

from dvkit.checks.base.steps import Step, StepError, in_order
from dvkit.errors import DvkitError
from dvkit.runs.suite import KEPT_BY_TABLES, Suite
from dvkit.runs.suite_file.checklist import Checklist
from dvkit.runs.suite_file.document import Document
from dvkit.runs.suite_file.including import SETTINGS, Files
from dvkit.runs.suite_file.namespace import Namespace
from dvkit.tables.table import Settings, table_reader


def suite_file(path: Path) -> Path:
    """The file that a path means: itself, or a folder's `dvkit.yml`."""
    return path / "dvkit.yml" if path.is_dir() else path


def default_name(path: Path) -> str:
    """The name of a suite whose file states none."""
    return path.parent.name if path.stem == "dvkit" else path.stem


def read_suite(path: Path, raw: bytes | None = None) -> Suite:
    """Read the settings and connections, then the tables, steps and checks that refer to them.

    With `raw`, that is read in place of the file's content.
    """
    path = suite_file(path)
    if not path.exists():
        raise DvkitError(f"There is no suite file {path}. Name one, or start with dvkit init or dvkit demo.")
    files = Files(Document.read(path, raw))
    path = path.absolute()
    settings: dict[str, object] = {"name": default_name(path), "path": path}
    settings |= {name: item.value for name, item in files.settings.items() if name in SETTINGS}
    if files.sensitive:
        settings["sensitive"] = [item.value for item in files.sensitive]
    shared = Settings({name: settings[name] for name in KEPT_BY_TABLES if name in settings})
    names = Namespace(files, shared)
    token = table_reader.set(names.table)
    try:
        tables = names.declared_tables()
        settings |= {"etl": _etl(files, names), "steps": _steps(files, names)}
        checks = Checklist(names).read([(file.field("checks"), defaults) for file, defaults in files.all])
        with files.top.located(files.settings):
            suite = Suite.model_validate(
                {**settings, "connections": names.connections, "tables": tables, "checks": checks}
            )
        shared.tables = suite.all_tables()
        suite._has_default_name = "name" not in files.settings
        return suite
    finally:
        table_reader.reset(token)


def _steps(files: Files, names: Namespace) -> tuple[Step, ...]:
    items = [item for file, _ in files.all for item in file.field("steps").each()]
    steps = []
    for item in items:
        item.fields("a step is a mapping, such as {inputs: orders, outputs: sales}.")
        with item.located(), names.reading(item.folder, None):
            steps.append(Step.model_validate(item.value))
    try:
        return in_order(steps)
    except StepError as fault:
        raise items[fault.position].error(str(fault)) from None


def _etl(files: Files, names: Namespace) -> dict[str, list[str]]:
    paths: dict[str, list[str]] = {}
    for pattern, item in files.section("etl"):
        with item.located():
            for connection in names.matching(pattern):
                own = (str(item.folder / Path(str(each.value)).expanduser()) for each in item.each())
                paths.setdefault(connection, []).extend(own)
    return paths
