"""Keeps a demo's folder up to date, without harming anything that the user put there."""

import atexit
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from dvkit.errors import DvkitError

SUITE = "dvkit.yml"


@contextmanager
def opened(folder: str | Path | None, name: str) -> Iterator["Ledger"]:
    """The folder's ledger of that name. Without a folder, a temporary one lasts as long as the process."""
    if folder is None:
        folder = tempfile.mkdtemp(prefix="dvkit-demo-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        yield Ledger(Path(folder), name)
    except OSError as error:
        raise DvkitError(f"Cannot build the demo in {folder}: {error}. Choose another folder.") from None


class Ledger:
    """Remembers what the demo wrote to each file, and the recipe that its data was made from."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self.path = folder / name
        try:
            self.recipe, self.digests = json.loads(self.path.read_bytes())
        except (FileNotFoundError, ValueError):
            self.recipe, self.digests = "", {}

    def refuse_strangers(self, names: list[str]) -> None:
        for name in names:
            if (self.folder / name).exists() and name not in self.digests:
                raise DvkitError(
                    f"{self.folder / name} exists and is not the demo's, so it was left alone. "
                    "Choose an empty or a new folder."
                )

    def copy(self, project: Path, names: list[str]) -> None:
        """Those of the project's files that the user has not edited."""
        for name in names:
            if not self._is_edited(name):
                self._write(name, (project / name).read_bytes())

    def renew(self, names: list[str], last_day: date, scripts: list[Path], make: Callable[..., None]) -> None:
        """If the day or a script has changed, `make` is given a path to write for each name."""
        recipe = f"{last_day} {_digest(b''.join(script.read_bytes() for script in scripts))}"
        if recipe == self.recipe and all((self.folder / name).exists() for name in names):
            return
        if edited := next(filter(self._is_edited, names), None):
            raise DvkitError(
                f"The demo's data is out of date, but {self.folder / edited} has been changed since it was "
                "built. Move or delete that file, or choose another folder."
            )
        with tempfile.TemporaryDirectory() as scratch:
            make(*(Path(scratch, name) for name in names))
            self._save(recipe="")
            for name in names:
                self._write(name, Path(scratch, name).read_bytes())
        self._save(recipe)

    def _is_edited(self, name: str) -> bool:
        path = self.folder / name
        return path.exists() and _digest(path.read_bytes()) != self.digests[name]

    def _write(self, name: str, content: bytes) -> None:
        path, digest = self.folder / name, _digest(content)
        if path.exists() and self.digests[name] == digest:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # whoever still has the old database open keeps reading the old one
        self.digests[name] = digest
        self._save(self.recipe)
        path.write_bytes(content)

    def _save(self, recipe: str) -> None:
        self.recipe = recipe
        self.path.write_text(json.dumps([recipe, self.digests], indent=1), "utf-8")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
