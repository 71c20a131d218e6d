"""The program that a report's kernel runs. It alters its interpreter, so nothing may import it."""

import gc
import signal
import sys

if __name__ == "__main__":
    gc.set_threshold(100_000, 20, 100)
    # Nobody will debug or press Tab here, and these are slow to load.
    sys.modules.update(dict.fromkeys(["debugpy", "jedi"]))  # type: ignore[arg-type]
    from ipykernel.kernelapp import IPKernelApp

    app = IPKernelApp.instance()
    app.initialize([*sys.argv[1:], "--HistoryManager.enabled=False"])
    # The command is still loading papermill, so this costs no time.
    import dvkit.reports.recorder  # noqa: F401

    # A service manager signals the kernel too. Interrupting the cell cancels its queries; dying would not.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    app.start()
