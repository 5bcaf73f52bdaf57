"""Looks into ELF files, and names their addresses with corewalk's code and with LLVM's."""

import json
import random
import re
import subprocess
from pathlib import Path

import cores
from product import COREWALK

LOCATE = Path(COREWALK).parent / "tests/drivers/locate"


def section(path, name):
    """Its address, offset and size."""
    row = rf" {re.escape(name)} +\w+ +(\w+) (\w+) (\w+)"
    return [int(word, 16) for word in re.search(row, cores.run("readelf", "-SW", path)).groups()]


def symbol(path, name):
    """Its addresses."""
    start, size = re.search(rf"^(\w+) (\w+) . {name}$", cores.run("nm", "-S", path), re.M).groups()
    return range(int(start, 16), int(start, 16) + int(size, 16))


def sample_code(path, count=1500):
    """Seeded addresses inside functions, which leaves out the padding between them."""
    rows = re.findall(r"^(\w+) (\w+) [tTW] ", cores.run("nm", "-S", path), re.M)
    spans = [(int(start, 16) & ~1, int(size, 16)) for start, size in rows if int(size, 16)]
    chance = random.Random(1)
    chosen = chance.choices(spans, [size for _, size in spans], k=count)
    return sorted({start + chance.randrange(size) for start, size in chosen})


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def locate(path, addresses, *arguments):
    """For each address its levels, as (function, file, line); and the note on the debuginfo."""
    done = subprocess.run(
        [LOCATE, path, *arguments],
        input=as_input(addresses),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    rows = [row.split("\t")[1:] for row in done.stdout.split("\n")[:-1]]
    return [
        list(zip(row[::3], row[1::3], map(int, row[2::3]), strict=True)) for row in rows
    ], done.stderr


def llvm_locate(path, addresses):
    tool = ["llvm-symbolizer-19", "--output-style=JSON", "--functions=short", "--obj", path]
    answers = cores.run(*tool, input=as_input(addresses)).splitlines()
    return [
        [(level["FunctionName"], level["FileName"], level["Line"]) for level in levels]
        for levels in (json.loads(answer)["Symbol"] for answer in answers)
    ]


def libdw_version():
    """Of the library that corewalk is linked with: 188 for 0.188."""
    path = re.search(r"libdw\S* => (\S+)", cores.run("ldd", LOCATE))[1]
    return int(re.search(r"-0\.(\d+)", Path(path).resolve().name)[1])
