"""Starts and stops a Jupyter kernel on this very interpreter, whatever kernels are installed."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

LONGEST_SOCKET_FOLDER = 80


@dataclass(frozen=True)
class Kernel:
    manager: Any
    folder: Path
    """Private to this report. The kernel leaves its log and the run here."""

    def kill(self) -> None:
        """Without waiting, so that it dies while the page is written."""
        self.manager.provisioner.process.kill()

    def last_words(self) -> str:
        lines = (self.folder / "log").read_text(errors="replace").strip().splitlines()
        return lines[-1] if lines else ""


@contextmanager
def started_kernel() -> Iterator[Kernel]:
    """Returns at once, so that the caller can do its own loading while the kernel boots."""
    from jupyter_client.kernelspec import KernelSpec
    from jupyter_client.manager import KernelManager

    with TemporaryDirectory(prefix="dvkit-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        manager = KernelManager(
            connection_file=str(folder / "kernel.json"),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
        )
        if os.name == "posix" and len(os.fsencode(name)) < LONGEST_SOCKET_FOLDER:
            # Unlike ports, sockets in a private folder are closed to other users and never taken.
            manager.transport, manager.ip = "ipc", str(folder / "socket")
        argv = [
            sys.executable,
            "-P",
            str(Path(__file__).with_name("kernel_main.py")),
            "-f",
            "{connection_file}",
        ]
        manager._kernel_spec = KernelSpec(argv=argv, language="python")
        with (folder / "log").open("wb") as log:
            # No start-up script of the user's runs, and no temporary file outlives a killed kernel.
            environment = os.environ | {"IPYTHONDIR": name, "TMPDIR": name}
            manager.start_kernel(env=environment, stdout=subprocess.DEVNULL, stderr=log)
        interrupted = False
        try:
            yield Kernel(manager, folder)
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            # A polite end interrupts the cell first, which cancels its queries.
            manager.shutdown_kernel(now=not interrupted)
