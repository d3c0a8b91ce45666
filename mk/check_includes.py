"""Checks the direction of includes against layers.txt. Run it at the top of the tree."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LAYERS = Path("mk/layers.txt")
PROCESSES = {"collector", "worker", "server"}
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


@dataclass
class Layer:
    rank: int
    entry_points: list[str]


def read_layers() -> dict[Path, Layer]:
    """The folders that one pattern matches share a rank, so they cannot include each other."""
    layers: dict[Path, Layer] = {}
    for rank, line in enumerate(LAYERS.read_text().splitlines()):
        if line and not line.startswith("#"):
            pattern, *entry_points = line.split()
            for folder in filter(Path.is_dir, Path().glob(pattern)):
                layers.setdefault(folder, Layer(rank, entry_points))
    return layers


def process_of(folder: Path) -> str | None:
    return next((part for part in folder.parts[1:2] if part in PROCESSES), None)


def find_header(source: Path, name: str) -> Path | None:
    """Returns None for one that the build generates."""
    places = Path(source.parts[0]), Path("include"), source.parent
    return next((place / name for place in places if (place / name).exists()), None)


def find_faults(source: Path, layers: dict[Path, Layer]) -> Iterator[str]:
    own = layers.get(source.parent)
    if not own:
        yield f"its folder is not in {LAYERS}"
        return
    for name in INCLUDE.findall(source.read_text()):
        header = find_header(source, name)
        if not header or header.parent == source.parent or header.parent not in layers:
            continue
        processes = {process_of(source.parent), process_of(header.parent)} - {None}
        if layers[header.parent].rank >= own.rank:
            yield f"includes {name}, whose folder does not come before its own in {LAYERS}"
        elif len(processes) > 1 and name not in own.entry_points:
            yield f"includes {name}, which is of another process"


def main() -> int:
    layers = read_layers()
    sources = [source for top in ("bpf", "daemon", "include")
               for source in sorted(Path(top).rglob("*.[ch]"))]
    faults = [f"{source}: {fault}" for source in sources for fault in find_faults(source, layers)]
    print(*faults, sep="\n", end="\n" if faults else "", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
