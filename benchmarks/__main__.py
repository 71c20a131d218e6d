"""Run the named benchmarks, or all of them, one after another: `python -m benchmarks [NAME ...]`."""

import subprocess
import sys
from pathlib import Path


def main(names):
    scripts = sorted(Path(__file__).parent.glob("[!_]*.py"))
    every = [script.stem for script in scripts if '== "__main__"' in script.read_text("utf-8")]
    broken = []
    for name in names or [*every, "sizes"]:
        print(f"\n## {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            broken.append(name)
    return f"Did not finish: {', '.join(broken)}" if broken else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
