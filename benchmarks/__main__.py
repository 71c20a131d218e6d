"""Run the named benchmarks, or all of them, one after another: `python -m benchmarks [NAME ...]`."""

import pkgutil
import subprocess
import sys
from pathlib import Path

# `engines` needs further drivers, so `make bench-engines` runs it.
LEFT_OUT = ("__main__", "common", "rivals", "engines")


def main(names):
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    every = [module.name for module in modules if module.name not in LEFT_OUT]
    broken = []
    for name in names or every:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            broken.append(name)
    return f"Did not finish: {', '.join(broken)}" if broken else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
