"""Every feature at its usual size and at ten times that: `python -m benchmarks.sizes [AREA ...]`."""

import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.common import race, work_folder


def timings(area, size):
    with tempfile.TemporaryDirectory(dir=work_folder("scratch")) as folder:
        cases = import_module(f"benchmarks.sizes.{area}").cases(Path(folder), size)
        # The first round at the usual size also warms the caches for the larger one.
        return race(cases, rounds=1, warm_up=size == 1)


def main(areas):
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    for area in areas or [module.name for module in modules if module.name != "__main__"]:
        usual, tenfold = timings(area, 1), timings(area, 10)
        for (name, small), large in zip(usual.items(), tenfold.values(), strict=True):
            times = f"{small.seconds:.2f} s, then {large.seconds:.2f} s = {large.seconds / small.seconds:.1f}"
            print(f"{name}: {times}; {small.megabytes:.0f} MB, then {large.megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
