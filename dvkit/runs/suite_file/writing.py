"""Plain data as YAML that a person would have typed, and that reads back the same."""

from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any

import yaml

from dvkit.errors import DvkitError


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _decimal(dumper: _Dumper, value: Decimal) -> yaml.Node:
    spelt = f"{value:f}"
    return dumper.represent_scalar(f"tag:yaml.org,2002:{'float' if '.' in spelt else 'int'}", spelt)


def _text(dumper: _Dumper, value: object) -> yaml.Node:
    # The reader would take ${...} for a variable.
    return _exact(dumper, str(value).replace("${", "$${"))


def _exact(dumper: _Dumper, text: str) -> yaml.Node:
    # Only double quotes keep every line break, and keep it on one line.
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


def _mapping(dumper: _Dumper, entries: dict[Any, Any]) -> yaml.Node:
    # The reader seeks no variables in keys.
    pairs = [(_exact(dumper, str(key)), dumper.represent_data(value)) for key, value in entries.items()]
    return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=dumper.default_flow_style)


def _list(dumper: _Dumper, items: Any) -> yaml.Node:
    flat = not any(isinstance(item, dict | list | tuple) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=flat)


_Dumper.add_representer(Decimal, _decimal)
_Dumper.add_representer(str, _text)
_Dumper.add_representer(dict, _mapping)
_Dumper.add_representer(list, _list)
_Dumper.add_representer(tuple, _list)
_Dumper.add_multi_representer(PurePath, _text)
_Dumper.add_multi_representer(object, _text)


def dump(data: Any, one_line: bool = False) -> str:
    return yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000, default_flow_style=one_line
    )


def new_suite_path(out: str | Path) -> Path:
    """Where a new suite goes, given a file or a folder. Asked before the work, to refuse early."""
    path = Path(out, "dvkit.yml") if Path(out).is_dir() else Path(out)
    if path.exists():
        raise DvkitError(f"{path} exists, and was left alone. Name a new file with --out.")
    return path


def write_new(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
