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
from dvkit.runs.suite_file.document import MAX_PROBLEMS_SHOWN, SuiteError, YamlItem, joined
from dvkit.runs.suite_file.for_each import MAX_REPEATS, Repetition
from dvkit.runs.suite_file.including import Defaults, with_defaults_of
from dvkit.runs.suite_file.namespace import Namespace

_imported_here: set[str] = set()


def import_beside(folder: Path, module: str) -> None:
    """Import a user's module if the folder holds it. It is read afresh, so that edits count."""
    package = module.partition(".")[0]
    invalidate_caches()
    spec = PathFinder.find_spec(package, [str(folder)]) if package.isidentifier() else None
    if not spec:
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
    """Builds the checks of a suite's files."""

    def __init__(self, names: Namespace) -> None:
        self.names = names
        self._classes: dict[tuple[str, Path | None], type[Check]] = {}
        self._defaults: dict[str, YamlItem] = {}
        self._modules: set[tuple[str, Path]] = set()
        self._count = 0

    def read(self, lists: list[tuple[YamlItem, Defaults]]) -> list[Check]:
        """The checks of all the lists. The faults of several checks are told at once."""
        checks = []
        errors = []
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
        self, item: YamlItem, defaults: Defaults, repetitions: tuple[Repetition, ...], connection: str | None
    ) -> list[Check]:
        """The checks of one entry, which is a check or a group, and may be repeated."""
        self._count += 1
        if self._count > 2 * MAX_REPEATS:
            raise item.error(f"the suite expands to more than {MAX_REPEATS:,} checks. Split it.")
        fields = item.value
        if not isinstance(fields, dict) or not ("check" in fields or "checks" in fields):
            raise item.error("say which check this is, such as check: not_null")
        if for_each.is_repeated(item):
            found = []
            for repetition in for_each.repetitions_of(_filled(item, repetitions), self.names.matching):
                found += self._checks(
                    item.with_value(for_each.body(item)), defaults, (*repetitions, repetition), connection
                )
            return found
        if "check" in fields:
            return self._on_each_connection(item, defaults, repetitions, connection)
        for name in fields.keys() - GROUP_FIELDS:
            raise item.error(
                f"{name}: a group has no such field. Put what its checks share under defaults.", (name,)
            )
        defaults = with_defaults_of(item, defaults)
        self._defaults |= defaults
        return self._checks_of_all(item.field("checks").each(), defaults, repetitions, connection)

    def _checks_of_all(
        self,
        items: list[YamlItem],
        defaults: Defaults,
        repetitions: tuple[Repetition, ...],
        connection: str | None,
    ) -> list[Check]:
        return [check for item in items for check in self._checks(item, defaults, repetitions, connection)]

    def _on_each_connection(
        self, item: YamlItem, defaults: Defaults, repetitions: tuple[Repetition, ...], connection: str | None
    ) -> list[Check]:
        """One check or, where its table is named by a pattern of connections, one for each of them."""
        own = _filled(item, repetitions).value
        kind = self._class(str(own["check"]), item)
        inherited = {
            name: default
            for name, default in defaults.items()
            if name in kind.model_fields and name not in own
        }
        fields = {name: _filled(default, repetitions).value for name, default in inherited.items()} | own
        del fields["check"]
        follow_ups = inherited.get("on_fail", item.field("on_fail")).each() if "on_fail" in fields else ()
        checks = []
        with item.located(inherited):
            spanned: list[str | None] = [] if connection else [*self._spanned(fields)]
            for each in spanned or [connection]:
                if follow_ups:
                    inner = {name: default for name, default in defaults.items() if name != "on_fail"}
                    fields["on_fail"] = self._checks_of_all(follow_ups, inner, repetitions, each)
                with self.names.reading(item.folder, each):
                    check = kind.model_validate(fields if each else self._with_all_tables(fields))
                if repetitions or each:
                    check = _labelled(check, item.value, repetitions, each)
                checks.append(check)
        return checks

    def _spanned(self, fields: dict[str, Any]) -> list[str]:
        """The connections on each of which the check runs: its table's, or those that both its sides span."""
        if "table" in fields:
            return self.names.connections_of(fields["table"])
        source = self.names.connections_of(fields.get("source"))
        target = self.names.connections_of(fields.get("target"))
        return source if source == target else []

    def _with_all_tables(self, fields: dict[str, Any]) -> dict[str, Any]:
        """In a list, or on one side of a comparison, a table of many connections stands for all of them."""
        for name in fields.keys() & TAKE_MANY_TABLES:
            given = as_list(fields[name])
            if any(map(self.names.connections_of, given)):
                tables: list[Any] = []
                for each in given:
                    tables += self.names.on_each_connection(each) or [each]
                fields = fields | {name: tables}
        return fields

    def _class(self, kind: str, item: YamlItem) -> type[Check]:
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
                lacking = sorted(found.__abstractmethods__)
                if lacking:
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


def _filled(item: YamlItem, repetitions: tuple[Repetition, ...]) -> YamlItem:
    for repetition in repetitions:
        item = item.with_value(repetition.fill(item.value))
    return item


def _labelled(
    check: Check, written: dict[str, Any], repetitions: tuple[Repetition, ...], connection: str | None
) -> Check:
    """Each repeat gets a name and an id of its own, since history goes by them."""
    changes = {}
    for field, text in {"name": check.title, "id": check.id}.items():
        template = written.get(field)
        labels = [repetition.label(str(template)) for repetition in repetitions]
        if connection and (template or connection not in str(text)):
            labels.append(connection)
        label = ", ".join(filter(None, labels))
        if text and label:
            changes[field] = f"{text}: {label}"
    return check.model_copy(update=changes)
