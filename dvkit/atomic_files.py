"""Atomic file writes, and temporary folders that are removed with their owner."""

import os
import weakref
from collections.abc import Iterable
from pathlib import Path

from dvkit.errors import DvkitError


def write_file(path: Path, content: str | bytes | Iterable[str], mode: int | None = None) -> None:
    """Write to a temporary file and rename it, so that no reader sees half a file.

    `mode` gives the file's permissions, in place of the usual ones.
    """
    pieces: Iterable[str | bytes] = [content] if isinstance(content, str | bytes) else content

    def write_to(target: Path) -> None:
        with target.open("wb") as file:
            for piece in pieces:
                file.write(piece.encode(errors="replace") if isinstance(piece, str) else piece)

    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        if path.exists() and not path.is_file():
            # A device or a pipe, such as /dev/stdout, must not be replaced.
            write_to(path)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if mode is not None:
                partial.touch(mode)
                partial.chmod(mode)
            write_to(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise DvkitError(f"Cannot write {path}: {error.strerror}.") from None


def scratch_folder(owner: object) -> Path:
    """A folder that is removed when `owner` is collected. `TemporaryDirectory` would warn at that."""
    from shutil import rmtree
    from tempfile import mkdtemp

    folder = Path(mkdtemp(prefix="dvkit-"))
    weakref.finalize(owner, rmtree, folder, ignore_errors=True)
    return folder
