"""Fails if a source file includes a header of a layer that it must not depend on."""

import re
import sys
from pathlib import Path

# Each layer may include from itself and from those before it.
LAYERS = [
    *("base", "arch", "core", "files", "debuginfo", "image", "process", "unwind", "runtime"),
    *("report", "stored", "output", "cli"),
]
# These read and write reports, and know nothing of cores.
NARROW = {"output": {"base", "report", "output"}, "stored": {"base", "report", "stored"}}
PLAIN_ENUMS = "unwind/outcome.h"


def violations(source: Path, path: Path) -> list[str]:
    layer = path.relative_to(source).parts[0]
    allowed = NARROW.get(layer, set(LAYERS[: LAYERS.index(layer) + 1]))
    found = []
    for header in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        other = header.split("/")[0]
        if other not in allowed and not (layer in NARROW and header == PLAIN_ENUMS):
            found.append(f"{path}: {layer} must not include {header}")
        elif other != layer and header.endswith("/private.h"):
            found.append(f"{path}: {header} is private to {other}")
    return found


def main() -> int:
    source = Path(__file__).resolve().parent.parent / "src"
    found = [line for path in sorted(source.rglob("*.[ch]")) for line in violations(source, path)]
    for line in found:
        print(line, file=sys.stderr)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
