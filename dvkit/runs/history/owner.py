"""Tells apart suites that get the same name from their files, such as two called `checks/dvkit.yml`.

History notes which suite last ran under a name. A suite in the same place is that suite, however it was
edited. One in another place is taken for it only if it has its checks and reads its data.
"""

import filecmp
import re
import socket
from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dvkit.errors import DvkitError
from dvkit.runs.history.address import Address
from dvkit.runs.history.keys import Keys, digest

if TYPE_CHECKING:
    from dvkit.runs.suite import Suite

NOTE = "owner"
_LOGIN = re.compile(r"(?<=://)[^/]*@")


@dataclass(frozen=True)
class _Traits:
    """What is noted of a suite. The `machine` is None where the history moves with the suite's folder."""

    machine: str | None
    path: str
    checks: list[str]
    servers: dict[str, str]
    """For each connection to a server, a hash of its address."""
    databases: dict[str, str]
    """For each connection to a file, its path."""
    files: dict[str, str]
    """For each table that is a file, its path."""


class Owner:
    """A suite file's claim to the rows that a history keeps under its name."""

    def __init__(self, suite: "Suite", address: Address, keys: Keys) -> None:
        assert suite.path
        self._suite = suite
        self._path = suite.path.resolve()
        self._address = address
        self._keys = keys
        self._holds_history = bool(address.file and address.file.resolve().is_relative_to(self._path.parent))

    def note(self) -> dict[str, Any]:
        return asdict(self._traits)

    def verify(self, note: dict[str, Any]) -> None:
        """Refuse a history in which another suite has left this note. A stated name is taken at its word."""
        if self._suite.has_default_name and not self._continues(_Traits(**note)):
            raise self._refusal(f"the suite that last ran from {note['path']}")

    def verify_by_results(self, stored_keys: Collection[str], run_keys: Collection[str]) -> None:
        """Earlier releases left no note. There, the last whole run must have a check in common with this."""
        if not self._suite.has_default_name or self._holds_history or not stored_keys:
            return
        if {*run_keys, *self._traits.checks}.isdisjoint(stored_keys):
            raise self._refusal("a suite with other checks")

    def _continues(self, last: _Traits) -> bool:
        own = self._traits
        if (last.machine, last.path) == (own.machine, own.path):
            return True
        if _differing(last.servers, own.servers):
            return False
        kept = set(last.checks) & set(own.checks)
        last_path = self._path.parent / last.path
        if last.machine not in (None, own.machine) or not last_path.exists():
            # Moved or cloned afresh, and perhaps edited on the way.
            return 2 * len(kept) > len(last.checks)
        # Both files are there, so this one must be a copy whose run loses nothing of the other's.
        return (
            len(kept) == len(last.checks)
            and not _differing(last.databases, own.databases)
            and all(_are_copies(*paths) for paths in _differing(last.files, own.files))
        )

    @cached_property
    def _traits(self) -> _Traits:
        servers: dict[str, str] = {}
        databases: dict[str, str] = {}
        files: dict[str, str] = {}
        for check in self._suite.selected_from or self._suite.checks:
            for table in check.tables:
                if table.file:
                    files[table.name] = str(table.file)
                elif table.connection:
                    address = table.connection.address
                    if "://" in address and not address.startswith("sqlite"):
                        servers[table.connection.name] = digest(_LOGIN.sub("", address))
                    else:
                        databases[table.connection.name] = address
        machine = None if self._holds_history else digest(socket.gethostname())
        path = self._path.name if self._holds_history else str(self._path)
        return _Traits(machine, path, self._keys.definitions, servers, databases, files)

    def _refusal(self, other: str) -> DvkitError:
        name = self._suite.name
        return DvkitError(
            f"In the history {self._address}, the name {name} belongs to {other}. "
            f"Give {self._path} a name: of its own or, if it is that same suite, add name: {name}."
        )


def _differing(last: dict[str, str], own: dict[str, str]) -> list[tuple[str, str]]:
    return [(last[name], own[name]) for name in last.keys() & own.keys() if last[name] != own[name]]


def _are_copies(one: str, other: str) -> bool:
    return Path(one).is_file() and Path(other).is_file() and filecmp.cmp(one, other, shallow=False)
