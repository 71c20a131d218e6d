"""Keeps a demo's folder up to date, without harming anything that the user put there."""

import atexit
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

from dvkit.errors import DvkitError

SUITE = "dvkit.yml"


@contextmanager
def open_demo_folder(folder: str | Path | None, state_name: str) -> Iterator["DemoFolder"]:
    """Without a folder, a temporary one lasts as long as the process."""
    if folder is None:
        folder = tempfile.mkdtemp(prefix="dvkit-demo-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        yield DemoFolder(Path(folder), state_name)
    except OSError as error:
        raise DvkitError(f"Cannot build the demo in {folder}: {error}. Choose another folder.") from None


class DemoFolder:
    """A folder with a state file, which tells the demo's files from those that the user made or edited."""

    def __init__(self, folder: Path, state_name: str) -> None:
        self.folder = folder
        self.state_file = folder / state_name
        self.fingerprint = ""
        """The day and the scripts from which the data was made; empty while it is incomplete."""
        self.digests: dict[str, str] = {}
        """The hash of each file as the demo wrote it."""
        with suppress(FileNotFoundError, ValueError):
            self.fingerprint, self.digests = json.loads(self.state_file.read_bytes())

    def refuse_foreign_files(self, names: list[str]) -> None:
        for name in names:
            if (self.folder / name).exists() and name not in self.digests:
                raise DvkitError(
                    f"{self.folder / name} exists and is not the demo's, so it was left alone. "
                    "Choose an empty or a new folder."
                )

    def copy(self, project: Path, names: list[str]) -> None:
        """Copy those of the project's files that the user has not edited."""
        for name in names:
            if not self._is_edited(name):
                self._write(name, (project / name).read_bytes())

    def rebuild_if_stale(
        self, names: list[str], last_day: date, scripts: list[Path], make: Callable[..., None]
    ) -> None:
        """If the day or a script has changed, `make` is given a path to write for each name."""
        sql = b"".join(script.read_bytes() for script in scripts)
        fingerprint = f"{last_day} {_digest(sql)}"
        if fingerprint == self.fingerprint and all((self.folder / name).exists() for name in names):
            return
        edited = next(filter(self._is_edited, names), None)
        if edited:
            raise DvkitError(
                f"The demo's data is out of date, but {self.folder / edited} has been changed since it was "
                "built. Move or delete that file, or choose another folder."
            )
        with tempfile.TemporaryDirectory() as scratch:
            make(*(Path(scratch, name) for name in names))
            self._save(fingerprint="")
            for name in names:
                self._write(name, Path(scratch, name).read_bytes())
        self._save(fingerprint)

    def _is_edited(self, name: str) -> bool:
        path = self.folder / name
        return path.exists() and _digest(path.read_bytes()) != self.digests[name]

    def _write(self, name: str, content: bytes) -> None:
        path = self.folder / name
        digest = _digest(content)
        if path.exists() and self.digests[name] == digest:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        # Removed first, so that whoever still has the old database open keeps reading the old one.
        path.unlink(missing_ok=True)
        self.digests[name] = digest
        self._save(self.fingerprint)
        path.write_bytes(content)

    def _save(self, fingerprint: str) -> None:
        self.fingerprint = fingerprint
        self.state_file.write_text(json.dumps([fingerprint, self.digests], indent=1), "utf-8")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
