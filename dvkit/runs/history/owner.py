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
from typing import Any

from dvkit.errors import DvkitError
from dvkit.runs.history.database import HistoryAddress
from dvkit.runs.history.keys import Keys, digest

OWNER_NOTE = "owner"
_LOGIN = re.compile(r"(?<=://)[^/]*@")


@dataclass(frozen=True)
class _Fingerprint:
    """What history notes of a suite. The names of the fields are part of the stored format."""

    machine: str | None
    """A hash of the host's name, or None where the history moves with the suite's folder."""
    path: str
    checks: list[str]
    servers: dict[str, str]
    """For each connection to a server, a hash of its address."""
    databases: dict[str, str]
    """For each connection to a file, its path."""
    files: dict[str, str]
    """For each table that is a file, its path."""


@dataclass(frozen=True)
class Owner:
    """A suite file's claim to the rows that a history keeps under its name."""

    name: str
    suite_file: Path
    has_default_name: bool
    """A name that the file states is trusted. Only one taken from its path can belong to another suite."""
    address: HistoryAddress
    keys: Keys

    def note(self) -> dict[str, Any]:
        """What to store, so that the next run can be compared with this one."""
        return asdict(self._fingerprint)

    def verify(self, note: dict[str, Any]) -> None:
        """Refuse the history if another suite left this note."""
        if self.has_default_name and not self._is_same_suite(_Fingerprint(**note)):
            raise self._refusal(f"the suite that last ran from {note['path']}")

    def verify_by_results(self, stored_keys: Collection[str], run_keys: Collection[str]) -> None:
        """Earlier releases left no note. There, the last whole run must have a check in common with this."""
        if not self.has_default_name or self._folder_holds_history or not stored_keys:
            return
        if {*run_keys, *self._fingerprint.checks}.isdisjoint(stored_keys):
            raise self._refusal("a suite with other checks")

    def _is_same_suite(self, last: _Fingerprint) -> bool:
        own = self._fingerprint
        if last.machine == own.machine and last.path == own.path:
            return True
        if _differences(last.servers, own.servers):
            return False
        shared_checks = set(last.checks) & set(own.checks)
        last_path = self._path.parent / last.path
        if last.machine not in (None, own.machine) or not last_path.exists():
            # It was moved or cloned afresh, and perhaps edited on the way.
            return len(shared_checks) > len(last.checks) / 2
        # Both files are there, so this one must be a copy whose run loses nothing of the other's.
        return (
            len(shared_checks) == len(last.checks)
            and not _differences(last.databases, own.databases)
            and all(_are_copies(*paths) for paths in _differences(last.files, own.files))
        )

    @cached_property
    def _path(self) -> Path:
        return self.suite_file.resolve()

    @cached_property
    def _folder_holds_history(self) -> bool:
        return self.address.is_inside(self._path.parent)

    @cached_property
    def _fingerprint(self) -> _Fingerprint:
        servers: dict[str, str] = {}
        databases: dict[str, str] = {}
        files: dict[str, str] = {}
        tables = [table for check in self.keys.checks for table in check.tables]
        for table in tables:
            if table.file:
                files[table.name] = str(table.file)
            elif table.connection:
                address = table.connection.address
                if "://" in address and not address.startswith("sqlite"):
                    servers[table.connection.name] = digest(_LOGIN.sub("", address))
                else:
                    databases[table.connection.name] = address
        machine = None if self._folder_holds_history else digest(socket.gethostname())
        path = self._path.name if self._folder_holds_history else str(self._path)
        return _Fingerprint(machine, path, self.keys.definitions, servers, databases, files)

    def _refusal(self, other: str) -> DvkitError:
        return DvkitError(
            f"In the history {self.address}, the name {self.name} belongs to {other}. "
            f"Give {self._path} a name: of its own or, if it is that same suite, add name: {self.name}."
        )


def _differences(last: dict[str, str], own: dict[str, str]) -> list[tuple[str, str]]:
    """The pairs of values that differ, among the names that both have."""
    return [(last[name], own[name]) for name in last.keys() & own.keys() if last[name] != own[name]]


def _are_copies(one: str, other: str) -> bool:
    return Path(one).is_file() and Path(other).is_file() and filecmp.cmp(one, other, shallow=False)
