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

MAX_SOCKET_FOLDER_BYTES = 80
"""The whole path of a Unix socket may have only about 100."""


@dataclass(frozen=True)
class Kernel:
    """A kernel that is starting or running."""

    manager: Any
    """Its `jupyter_client.KernelManager`."""
    folder: Path
    """A temporary folder for this report alone. The kernel leaves its log and the results there."""

    def kill(self) -> None:
        """Kill it without waiting, so that it ends while the page is written."""
        self.manager.provisioner.process.kill()

    def last_log_line(self) -> str:
        lines = (self.folder / "log").read_text(errors="replace").strip().splitlines()
        return lines[-1] if lines else ""


@contextmanager
def started_kernel() -> Iterator[Kernel]:
    """Yields at once, so that the caller can do its own loading while the kernel boots."""
    with TemporaryDirectory(prefix="dvkit-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        manager = _kernel_manager(folder)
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
            # An orderly shutdown interrupts the cell first, which cancels its queries.
            manager.shutdown_kernel(now=not interrupted)


def _kernel_manager(folder: Path) -> Any:
    from jupyter_client.kernelspec import KernelSpec
    from jupyter_client.manager import KernelManager

    manager = KernelManager(
        connection_file=str(folder / "kernel.json"),
        client_class="jupyter_client.asynchronous.AsyncKernelClient",
    )
    if os.name == "posix" and len(os.fsencode(folder)) < MAX_SOCKET_FOLDER_BYTES:
        # Unlike ports, sockets in a private folder are closed to other users and never taken.
        manager.transport = "ipc"
        manager.ip = str(folder / "socket")
    script = Path(__file__).with_name("kernel_main.py")
    # -P keeps the script's folder off the import path, where its modules would hide others of the same name.
    command = [sys.executable, "-P", str(script), "-f", "{connection_file}"]
    manager._kernel_spec = KernelSpec(argv=command, language="python")
    return manager
