"""Recipes that build the programs in this folder and make real cores of them."""

import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).resolve().parent
COMPILERS = ["gcc", "clang"]


def kernel_writes_cores():
    """Whether a crash leaves its core in the working directory."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    allowed = resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
    return allowed and pattern.startswith("core") and "/" not in pattern


needs_kernel_cores = pytest.mark.skipif(
    not kernel_writes_cores(), reason="core_pattern sends cores elsewhere"
)


def need(tool):
    """The path of a tool. Without it the test is skipped, or fails in CI, which installs all."""
    found = shutil.which(str(tool))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")
    return found


def run(*command, **options):
    """Runs a tool that must succeed, and returns its output."""
    need(command[0])
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


def build(output, *sources, cc="gcc", flags=("-O2", "-g"), link=()):
    """Compiles sources, named relative to this folder."""
    output.parent.mkdir(parents=True, exist_ok=True)
    paths = [PROGRAMS / source for source in sources]
    common = ["-pthread", "-Wl,--build-id", "-I", PROGRAMS]
    run(cc, *flags, *common, "-o", output, *paths, *link, cwd=output.parent)
    return output


def allow_cores(dump_filter=0x33):
    hard = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))
    resource.setrlimit(resource.RLIMIT_STACK, (8 << 20, 8 << 20))
    Path("/proc/self/coredump_filter").write_text(hex(dump_filter))


def crash(folder, *command, env=None, name="crash.core", dump_filter=0x33, handled=0):
    """Runs a command in `folder` until it dies, and returns its core.

    Where the kernel's cores go elsewhere, gdb writes it, after letting the program have the
    `handled` signals that it survives. The program's output is left in `name`.out.
    """
    folder.mkdir(parents=True, exist_ok=True)
    core = folder / name
    before = set(folder.glob("core*"))
    if not kernel_writes_cores():
        steps = ["run", *["continue"] * handled, f"generate-core-file {core}"]
        script = [word for step in steps for word in ("-ex", step)]
        command = [need("gdb"), "-nx", "-batch", *script, "--args", *command]
    with open(folder / f"{name}.out", "wb") as output:
        subprocess.run(
            command,
            cwd=folder,
            env={"PATH": os.defpath, **(env or {})},
            preexec_fn=lambda: allow_cores(dump_filter),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            timeout=300,
        )
    for written in set(folder.glob("core*")) - before:
        written.rename(core)
    assert core.exists(), f"{command} left no core"
    return core


def marked_line(source, mark):
    """The number of the line that ends in the comment `// at: MARK`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    pattern = re.compile(rf"(//|#) at: {re.escape(mark)}$")
    (number,) = (number for number, text in enumerate(lines, 1) if pattern.search(text))
    return number
