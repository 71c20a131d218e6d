"""The `checks:` of a suite file, with groups, defaults, `for_each` and many connections written out."""

import sys
from importlib import import_module, invalidate_caches
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from dvkit.checks.base.check import Check
from dvkit.checks.base.registry import built_in_kinds, check_class
from dvkit.errors import suggestion
from dvkit.models import as_list
from dvkit.runs.suite_file import for_each
from dvkit.runs.suite_file.document import MAX_PROBLEMS_SHOWN, Item, SuiteError, joined
from dvkit.runs.suite_file.for_each import MAX_REPEATS, Turn
from dvkit.runs.suite_file.including import Defaults, with_defaults_of
from dvkit.runs.suite_file.namespace import Namespace

_imported_here: set[str] = set()


def import_beside(folder: Path, module: str) -> None:
    """Nothing happens unless the folder holds the module. It is read afresh, so that edits count."""
    package = module.partition(".")[0]
    invalidate_caches()
    if not (spec := package.isidentifier() and PathFinder.find_spec(package, [str(folder)])):
        return
    if package in _imported_here:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]
    elif package in sys.modules:
        if spec.origin and getattr(sys.modules[package], "__file__", None) != spec.origin:
            raise ValueError(f"Python already has a module {package}. Give {spec.origin} another name.")
        return
    _imported_here.add(package)
    sys.path.insert(0, str(folder))
    try:
        import_module(module)
    except Exception as error:  # It is the user's code that runs here.
        raise ValueError(f"cannot load {module}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(str(folder))


GROUP_FIELDS = ("checks", "defaults", "for_each")
TAKE_MANY_TABLES = ("table", "source", "target", "rejects")


class Checklist:
    def __init__(self, names: Namespace) -> None:
        self.names = names
        self._classes: dict[tuple[str, Path | None], type[Check]] = {}
        self._defaults: dict[str, Item] = {}
        self._modules: set[tuple[str, Path]] = set()
        self._count = 0

    def read(self, lists: list[tuple[Item, Defaults]]) -> list[Check]:
        """The checks of all the lists. The faults of several checks are told at once."""
        checks, errors = [], []
        for items, defaults in lists:
            self._defaults |= defaults
            for item in items.each():
                try:
                    checks += self._checks(item, defaults, (), None)
                except SuiteError as error:
                    errors.append(error)
                if len(errors) == MAX_PROBLEMS_SHOWN:
                    break
        if errors:
            raise joined(errors)
        self._refuse_unknown_defaults()
        return checks

    def _checks(
        self, item: Item, defaults: Defaults, turns: tuple[Turn, ...], connection: str | None
    ) -> list[Check]:
        self._count += 1
        if self._count > 2 * MAX_REPEATS:
            raise item.error(f"the suite expands to more than {MAX_REPEATS:,} checks. Split it.")
        fields = item.value
        if not isinstance(fields, dict) or not ("check" in fields or "checks" in fields):
            raise item.error("say which check this is, such as check: not_null")
        if for_each.is_repeated(item):
            found = []
            for turn in for_each.turns(_filled(item, turns), self.names.matching):
                found += self._checks(item.holding(for_each.body(item)), defaults, (*turns, turn), connection)
            return found
        if "check" in fields:
            return self._on_each_connection(item, defaults, turns, connection)
        for name in fields.keys() - GROUP_FIELDS:
            raise item.error(
                f"{name}: a group has no such field. Put what its checks share under defaults.", (name,)
            )
        defaults = with_defaults_of(item, defaults)
        self._defaults |= defaults
        return [
            c for each in item.field("checks").each() for c in self._checks(each, defaults, turns, connection)
        ]

    def _on_each_connection(
        self, item: Item, defaults: Defaults, turns: tuple[Turn, ...], connection: str | None
    ) -> list[Check]:
        own = _filled(item, turns).value
        kind = self._class(str(own["check"]), item)
        taken = {name: at for name, at in defaults.items() if name in kind.model_fields and name not in own}
        fields = {name: _filled(at, turns).value for name, at in taken.items()} | own
        del fields["check"]
        follow_ups = taken.get("on_fail", item.field("on_fail")).each() if "on_fail" in fields else ()
        checks = []
        with item.located(taken):
            spanned: list[str | None] = [] if connection else [*self._spanned(fields)]
            for each in spanned or [connection]:
                if follow_ups:
                    inner = {name: at for name, at in defaults.items() if name != "on_fail"}
                    fields["on_fail"] = [c for at in follow_ups for c in self._checks(at, inner, turns, each)]
                with self.names.reading(item.folder, each):
                    check = kind.model_validate(fields if each else self._with_all_tables(fields))
                checks.append(_labelled(check, item.value, turns, each) if turns or each else check)
        return checks

    def _spanned(self, fields: dict[str, Any]) -> list[str]:
        """The connections on each of which the check runs: its table's, or those that both its sides span."""
        if "table" in fields:
            return self.names.connections_of(fields["table"])
        source, target = (self.names.connections_of(fields.get(side)) for side in ("source", "target"))
        return source if source == target else []

    def _with_all_tables(self, fields: dict[str, Any]) -> dict[str, Any]:
        """In a list, or on one side of a comparison, a table of many connections stands for all of them."""
        for name in fields.keys() & TAKE_MANY_TABLES:
            given = as_list(fields[name])
            if any(map(self.names.connections_of, given)):
                fields = fields | {
                    name: [t for each in given for t in self.names.on_each_connection(each) or [each]]
                }
        return fields

    def _class(self, kind: str, item: Item) -> type[Check]:
        module = kind.partition(":")[0] if ":" in kind else kind.rpartition(".")[0]
        folder = item.folder if module else None
        if (kind, folder) not in self._classes:
            with item.field("check").located():
                if folder and (module, folder) not in self._modules:
                    self._modules.add((module, folder))
                    import_beside(folder, module)
                found = check_class(kind)
                if not (isinstance(found, type) and issubclass(found, Check)):
                    raise ValueError(f"{kind} is not a subclass of dvkit.Check")
                if lacking := sorted(found.__abstractmethods__):
                    raise ValueError(f"{kind} lacks the method {' and '.join(lacking)}")
            self._classes[kind, folder] = found
        return self._classes[kind, folder]

    def _refuse_unknown_defaults(self) -> None:
        known = {field for kind in self._classes.values() for field in kind.model_fields}
        if not self._defaults.keys() <= known:
            known.update(field for kind in built_in_kinds() for field in check_class(kind).model_fields)
        for name in self._defaults.keys() - known:
            raise self._defaults[name].error(
                f"{name}: no check has this field. {suggestion(name, sorted(known))}"
            )


def _filled(item: Item, turns: tuple[Turn, ...]) -> Item:
    for turn in turns:
        item = item.holding(turn.fill(item.value))
    return item


def _labelled(
    check: Check, written: dict[str, Any], turns: tuple[Turn, ...], connection: str | None
) -> Check:
    """Each repeat gets a name and an id of its own, since history goes by them."""
    changes = {}
    for field, text in {"name": check.title, "id": check.id}.items():
        template = written.get(field)
        labels = [turn.label(str(template)) for turn in turns]
        if connection and (template or connection not in str(text)):
            labels.append(connection)
        if text and (label := ", ".join(filter(None, labels))):
            changes[field] = f"{text}: {label}"
    return check.model_copy(update=changes)
