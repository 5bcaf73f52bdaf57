"""The inputs of the benchmark. Each is made once, when first needed, in a folder of its own.

| In the folder | What it is |
|---|---|
| `program` | The executable, or a link to it |
| `crash` | The core to time, or a folder of cores |
| `earlier` | Another crash of the same build, to warm the cache |
| `debug` | Separate debuginfo, if there is any outside the system's folder |
"""

import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate, ParamSpec

from .making import PROGRAMS, TEST_PROGRAMS, compile_c, crash, run

COMPRESSORS = {"zstd": "-3", "xz": "-0", "lz4": "-1", "gzip": "-1"}
JIT_TABLES = ["gdb", "libgcc", "llvm", "libunwind-table"]
BUGS = 4

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class Workloads:
    root: Path

    def get(
        self,
        recipe: Callable[Concatenate[Path, Arguments], None],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Path:
        """The folder that the recipe has filled. It is named after the call."""
        words = [each.name if isinstance(each, Path) else str(each) for each in arguments]
        words += [f"{name}-{value}" for name, value in options.items()]
        folder = self.root / "-".join([recipe.__name__, *words])
        if not (folder / "complete").exists():
            print(f"making {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            recipe(folder, *arguments, **options)
            (folder / "complete").touch()
        return folder


def build_server(folder: Path) -> Path:
    program = compile_c(folder / "program", PROGRAMS / "server.c")
    crash(folder / "earlier", program, "threads=1", "bug=1")
    return program


def server(folder: Path, /, **sizes: int) -> None:
    options = [f"{name}={size}" for name, size in {"threads": 3, **sizes}.items()]
    crash(folder / "crash", build_server(folder), *options)


def compress(core: Path, tool: str, output: Path) -> None:
    run("sh", "-c", f'{tool} {COMPRESSORS[tool]} < "$0" > "$1"', core, output)


def compressed(folder: Path, heap: int) -> None:
    server(folder, threads=8, heap=heap)
    compress(folder / "crash", "zstd", folder / "packed")
    (folder / "packed").replace(folder / "crash")


def archived(folder: Path, original: Path) -> None:
    """Has only the original's `crash`, as systemd-coredump would store it."""
    compress(original / "crash", "zstd", folder / "crash")


def every_form(folder: Path, heap: int) -> None:
    """Adds `crash.TOOL` for each compressor, and `crash.gcore`."""
    server(folder, heap=heap)
    for tool in COMPRESSORS:
        compress(folder / "crash", tool, folder / f"crash.{tool}")
    script = ["-ex", "run", "-ex", "generate-core-file crash.gcore"]
    command = ["./program", "threads=3", f"heap={heap}"]
    run("gdb", "-nx", "-batch", "-readnever", *script, "--args", *command, folder=folder)


def batch(folder: Path, count: int) -> None:
    """Beyond the first 100, the cores are sparse copies."""
    program = build_server(folder)
    cores = folder / "crash"
    cores.mkdir()
    first = cores / "0"
    first.mkdir()
    for index in range(100):
        crash(first / f"crash-{index}", program, "threads=4", f"bug={index % BUGS}")
    for copy in range(1, count // 100):
        run("cp", "--recursive", "--sparse=always", first, cores / str(copy))


def modules(folder: Path, count: int) -> None:
    """The libraries differ only in their build-ids, which is enough to make each one new work."""
    marker = bytes(range(100, 120))
    flags = ["-shared", "-fPIC", f"-Wl,--build-id=0x{marker.hex()}"]
    library = compile_c(folder / "relay.so", PROGRAMS / "relay.c", *flags).read_bytes()
    for index in range(count):
        (folder / f"{index}.so").write_bytes(library.replace(marker, b"%020d" % index))
    server(folder, modules=count)


def jit(folder: Path, registry: str, count: int) -> None:
    """Adds `perf.map`, whose last line covers all the generated code."""
    program = compile_c(folder / "program", TEST_PROGRAMS / "jit_runtime.c")
    procedure = compile_c(folder / "procedure.o", TEST_PROGRAMS / "jit_procedure.c", "-c")
    crash(folder / "crash", program, registry, str(count), "whole", procedure)
    lines = [f"{index * 7919 % count * 32:x} 20 JS:*handler{index}\n" for index in range(count)]
    (folder / "perf.map").write_text("".join(lines) + f"{1 << 46:x} {1 << 46:x} generated\n")


def moved(folder: Path, files: int) -> None:
    """The program has left its place for `tree`, where a tenth of the files are other programs.

    `renamed` has the same files, but the program has another name.
    """
    server(folder)
    other = compile_c(
        folder / "other", PROGRAMS / "relay.c", "-shared", "-s", "-Wl,-N", "-nostdlib"
    )
    binary = other.read_bytes()
    for index in range(files):
        path = folder / f"tree/{index // 1000}/{index // 20}/file{index}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"// A source file.\n" * 20 if index % 10 else binary)
    run("cp", "--recursive", "--link", folder / "tree", folder / "renamed")
    os.link(folder / "program", folder / "renamed/0/0/another-name")
    (folder / "program").rename(folder / "tree/0/0/program")


def erase_unwind_tables(binary: Path) -> None:
    pattern = r"\] \.eh_frame(?:_hdr)? +\w+ +\w+ (\w+) (\w+)"
    with binary.open("r+b") as file:
        for offset, size in re.findall(pattern, run("readelf", "--wide", "--sections", binary)):
            file.seek(int(offset, 16))
            file.write(bytes(int(size, 16)))


def sysroot(folder: Path, original: Path, tables: bool) -> None:
    """Has only `root`, with a copy of each binary that the original's core names."""
    notes = run("eu-readelf", "--notes", original / "crash")
    for name in set(re.findall(r"^ +\w+-\w+ 0+ \d+ +(/.*)$", notes, re.MULTILINE)):
        if not os.path.isfile(name):
            continue
        content = Path(name).read_bytes()
        if content.startswith(b"\x7fELF"):
            copy = folder / "root" / name.lstrip("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
            if not tables:
                erase_unwind_tables(copy)
