"""Writes files whole or not at all, and lends folders for scratch."""

import os
import weakref
from collections.abc import Iterable
from pathlib import Path

from dvkit.errors import DvkitError


def write_file(path: Path, content: str | bytes | Iterable[str]) -> None:
    """A reader, or a crash, never meets half a file, and a failed write leaves the old one."""
    pieces: Iterable[str | bytes] = [content] if isinstance(content, str | bytes) else content

    def fill(target: Path) -> None:
        with target.open("wb") as file:
            file.writelines(
                each.encode(errors="replace") if isinstance(each, str) else each for each in pieces
            )

    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        if path.exists() and not path.is_file():
            fill(path)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            fill(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise DvkitError(f"Cannot write {path}: {error.strerror}.") from None


def scratch_folder(owner: object) -> Path:
    """It lasts as long as its owner. A `TemporaryDirectory` would end so too, but with a warning."""
    from shutil import rmtree
    from tempfile import mkdtemp

    folder = Path(mkdtemp(prefix="dvkit-"))
    weakref.finalize(owner, rmtree, folder, ignore_errors=True)
    return folder
