"""A program, its library and their core, for tests that then move or change the files."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import cores

CHAIN = ["store_inline", "store_hidden", "enter_library", "call_library", "main"]
LIBRARY = "liblayers.so"


def build_library(path, cc="gcc", flags=("-O2", "-g"), link=()):
    return cores.build(
        path, "layers_library.c", cc=cc, flags=(*flags, "-fPIC"), link=("-shared", *link)
    )


def build_id(path):
    return re.search(r"Build ID: (\w+)", cores.run("readelf", "-n", path))[1]


def in_layout(folder, path, suffix=".debug"):
    """Where a .build-id tree in `folder` keeps a file of that build."""
    digits = build_id(path)
    return folder / ".build-id" / digits[:2] / (digits[2:] + suffix)


def put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return target


def split(binary, debug_file):
    """Moves the debuginfo and symbols of a binary to a file of their own."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    cores.run("objcopy", "--only-keep-debug", binary, debug_file)
    cores.run("strip", binary)
    return debug_file


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


@dataclass
class Crash:
    program: Path
    library: Path
    core: Path


def crash(folder, cc="gcc", flags=("-O2", "-g"), link=()):
    library = build_library(folder / LIBRARY, cc, flags, link)
    finding = (f"-L{folder}", "-llayers", f"-Wl,-rpath,{folder}")
    program = cores.build(folder / "layers", "layers.c", cc=cc, flags=flags, link=(*finding, *link))
    return Crash(program, library, cores.crash(folder, program))
