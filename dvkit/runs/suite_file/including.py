"""A suite file together with those that it includes."""

import glob
from collections.abc import Mapping
from pathlib import Path

from dvkit.errors import suggestion
from dvkit.runs.suite import Suite
from dvkit.runs.suite_file.document import Document, YamlItem

SECTIONS = ("connections", "tables", "etl", "steps", "checks")
SETTINGS = tuple(field for field in Suite.model_fields if field not in (*SECTIONS, "path"))
FIELDS = (*SETTINGS, "timeout", "include", "defaults", *SECTIONS)
NOT_INCLUDED = ("name", "schedule")
# These change what a check means, so a file may not be run under other values than it states.
MUST_AGREE = ("timezone", "holidays", "window")

Defaults = Mapping[str, YamlItem]


class Files:
    """A suite file and all that it includes, with the settings that they give together."""

    def __init__(self, document: Document) -> None:
        self.top = YamlItem(document.data, document)
        self.all: list[tuple[YamlItem, Defaults]] = []
        """Each file with the defaults for its checks, the included before the including."""
        self.settings: dict[str, YamlItem] = {}
        self.sensitive: list[YamlItem] = []
        self._seen: set[Path] = set()
        self._add(self.top, {}, (document.path.resolve(),))

    def _add(self, file: YamlItem, defaults: Defaults, chain: tuple[Path, ...]) -> None:
        wanted = "a suite is a mapping with connections, tables and checks."
        if file.value is None and file is self.top:
            raise file.error(wanted)
        for name, item in file.fields(wanted).items():
            if name not in FIELDS:
                raise item.error(f"{name}: no such field. {suggestion(name, FIELDS)}")
            if name in (*SETTINGS, "timeout") and item.value is not None:
                self._set(name, item, included=file is not self.top)
        file = file.with_value(file.value or {})
        defaults = with_defaults_of(file, defaults)
        for item in file.field("include").each():
            with item.located():
                for path in _paths(item):
                    self._include(path, item, defaults, chain)
        self.all.append((file, defaults))

    def _include(self, path: Path, item: YamlItem, defaults: Defaults, chain: tuple[Path, ...]) -> None:
        """`chain` holds the files that led to this one."""
        real_path = path.resolve()
        if real_path in chain:
            cycle = [*chain[chain.index(real_path) :], real_path]
            names = " includes ".join(each.name for each in cycle)
            raise item.error(f"{names}. Remove one of these includes.")
        if real_path not in self._seen:
            self._seen.add(real_path)
            document = Document.read(path)
            self._add(YamlItem(document.data, document), defaults, (*chain, real_path))

    def _set(self, name: str, item: YamlItem, included: bool) -> None:
        if name == "sensitive":
            self.sensitive += item.each()
        elif not (included and name in NOT_INCLUDED):
            first = self.settings.setdefault(name, item)
            if name in MUST_AGREE and first.value != item.value:
                there = first.document.at(first.place)
                raise item.error(f"{name} differs from that in {there}. One run has one {name}.")

    def section(self, name: str) -> list[tuple[str, YamlItem]]:
        """The named entries of all files."""
        wanted = f"{name} is a mapping, with a name for each."
        return [entry for file, _ in self.all for entry in file.field(name).fields(wanted).items()]


def with_defaults_of(item: YamlItem, outer: Defaults) -> Defaults:
    own = item.field("defaults").fields("defaults is a mapping of fields, such as {severity: warn}.")
    for name in own.keys() & {"name", "id", "check"}:
        raise own[name].error(f"{name} cannot have a default. Give it in each check.")
    return {**outer, **own}


def _paths(item: YamlItem) -> list[Path]:
    if not isinstance(item.value, str):
        raise item.error("include takes the paths of suite files, or patterns such as checks/*.yml.")
    here = item.document.path
    given = Path(item.value).expanduser()
    if (here.parent / given).is_file():
        return [here.parent / given]
    found = glob.glob(str(given), root_dir=here.parent, recursive=True)  # noqa: PTH207
    matches = sorted(here.parent / each for each in found)
    paths = [path for path in matches if path.is_file() and not path.samefile(here)]
    if not paths:
        raise item.error(f"there is no file {item.value} to include. Paths start at {item.folder}.")
    return paths
