"""Time per pixel and peak memory of each descriptor, up to 8,000 x 8,000. Exits 1 on a missed target.

Memory is the growth of a fresh process's resident set, the image included, as Linux reports it.
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import texcost
from benchmarks.photographs import photograph
from benchmarks.timing import best_times
from texcost.descriptors.base import Descriptor
from texcost.descriptors.catalogue import DESCRIPTORS

SIZES = (1000, 2000, 4000, 8000)
MOST_GROWTH = 1.5
"""Of the time per pixel, from the least size to the largest. The slack is for outgrowing the caches."""
MOST_MEMORY = 6
"""Times the decoded image."""


def resident_bytes(field: str, process: Path = Path("/proc/self")) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+) kB", (process / "status").read_text())[0])


def measure(descriptor: Descriptor, source: str | Path, colour: bool) -> tuple[list[float], float]:
    """Nanoseconds per pixel at each size, and the peak memory as a multiple of the largest image."""
    texcost.describe(photograph(source, SIZES[0], colour=colour), descriptor)
    at_rest = resident_bytes("VmRSS")
    nanoseconds = []
    for size in SIZES:
        task = partial(texcost.describe, photograph(source, size, colour=colour), descriptor)
        nanoseconds.append(1e9 * best_times(task, rounds=1 if size > 2000 else 3)[0] / size**2)
        del task
    return nanoseconds, (resident_bytes("VmHWM") - at_rest) / (SIZES[-1] ** 2 * (3 if colour else 1))


def option_sets(name: str) -> list[Descriptor]:
    """The defaults, and the options that between them call every kernel."""
    kind = DESCRIPTORS[name]
    return list(dict.fromkeys([kind.model_validate({}), *kind.warm_up_variants()]))


def main() -> None:
    names = [name for name in DESCRIPTORS if name != "pretrained"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="a photograph (default: one of scikit-image's)")
    parser.add_argument("--descriptors", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    source = arguments.file or "immunohistochemistry"

    print("ns per pixel at".ljust(20) + "".join(f"{size:8}" for size in SIZES) + "  growth  memory")
    met = True
    with ProcessPoolExecutor(max_workers=1, max_tasks_per_child=1) as processes:
        for descriptor in (chosen for name in arguments.descriptors for chosen in option_sets(name)):
            for colour in False, True:
                nanoseconds, memory = processes.submit(measure, descriptor, source, colour).result()
                growth = nanoseconds[-1] / nanoseconds[0]
                print(
                    f"{descriptor.name:14}{'colour' if colour else 'gray':6}"
                    + "".join(f"{value:8.2f}" for value in nanoseconds)
                    + f"{growth:7.2f}x{memory:7.2f}x  {descriptor.model_dump(exclude_defaults=True) or ''}",
                    flush=True,
                )
                met &= growth <= MOST_GROWTH and memory < MOST_MEMORY
    print(
        f"Targets: growth at most {MOST_GROWTH}x, memory under {MOST_MEMORY}x. {'Met' if met else 'Missed'}."
    )
    raise SystemExit(0 if met else 1)


if __name__ == "__main__":
    main()
