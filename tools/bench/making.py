"""The steps from which workloads are made."""

import os
import resource
import subprocess
from collections.abc import Mapping
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
TEST_PROGRAMS = PROGRAMS.parents[2] / "tests/cores"

Word = str | Path


class Failure(Exception):
    """A row cannot be measured, or what was measured is not the work that was meant."""


def run(*command: Word, folder: Path | None = None) -> str:
    """Runs a tool that must succeed, and returns its output."""
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise Failure(f"{command[0]} is not installed") from None
    if done.returncode:
        raise Failure(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def compile_c(output: Path, source: Path, *flags: str) -> Path:
    run("gcc", "-O2", "-g", "-pthread", "-Wl,--build-id", *flags, "-o", output, source)
    return output


def allow_cores() -> None:
    ceiling = resource.getrlimit(resource.RLIMIT_CORE)[1]
    resource.setrlimit(resource.RLIMIT_CORE, (ceiling, ceiling))


def crash(core: Path, *command: Word, env: Mapping[str, str] | None = None) -> None:
    """Runs a command that dies in the folder of `core`, and gives its core that name."""
    done = subprocess.run(
        command,
        cwd=core.parent,
        env={"PATH": os.defpath, **(env or {})},
        preexec_fn=allow_cores,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    written = next(core.parent.glob("core*"), None)
    if not written:
        raise Failure(
            f"{command[0]} left no core in its folder (status {done.returncode}, "
            f"{done.stderr[-200:]!r}); `corewalk doctor` says where cores go"
        )
    written.rename(core)
