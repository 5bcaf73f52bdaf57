"""corewalk beside eu-stack and gdb, each asked for all frames, inlined calls and lines."""

import json
import math
import re
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import real_programs, workloads
from .making import Failure, Word
from .table import ALL_AS_JSON, MISSED, Bench, Table, cost, search_options
from .timing import LIMIT_SECONDS, Job, Timing

HEADINGS = ["eu-stack", "gdb", "Cold", "Warm", "Cold gain", "Warm gain", "Same frames"]
LEAST_AGREEMENT = 0.97
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

# A thread, a pc and its line.
Frame = tuple[int, int, int | None]


def debug_path(folder: Path) -> str:
    return f"/usr/lib/debug:{folder / 'debug'}"


def eu_stack(bench: Bench, folder: Path) -> list[Word]:
    return [
        *(bench.peers / "bin/eu-stack", "--inlines", "--source", "-n", "0"),
        *(f"--debuginfo-path={debug_path(folder)}", "-e", (folder / "program").resolve(), "--core"),
    ]


def gdb(bench: Bench, folder: Path) -> list[Word]:
    return [
        *(bench.peers / "bin/gdb", "-nx", "-batch", "-iex", "set auto-load off"),
        *("-iex", f"set debug-file-directory {debug_path(folder)}"),
        *("-ex", "thread apply all backtrace -frame-arguments none"),
        (folder / "program").resolve(),
    ]


def peer_job(words: list[Word], crash: Path, evidence: str, limit: int) -> Job:
    """A peer reads neither folders nor compressed cores, so it gets the usual shell around it."""
    peer = shlex.join(map(str, words))
    command = [*words, crash]
    if crash.is_dir():
        command = ["sh", "-c", f'find "$0" -type f -print0 | xargs -0 -n1 -P$(nproc) {peer}', crash]
    else:
        with crash.open("rb") as file:
            if file.read(len(ZSTD_MAGIC)) == ZSTD_MAGIC:
                command = ["sh", "-c", f'zstd -qdfo plain "$0" && {peer} plain; rm plain', crash]
    # eu-stack fails if it loses any stack, and xargs then gives 123.
    return Job(command, evidence, statuses=(0, 1, 123), limit=limit)


def our_job(bench: Bench, folder: Path, core: str) -> Job:
    many = ["triage", "--format", "ndjson", "--max-frames", "0"]
    mode = many if (folder / core).is_dir() else ALL_AS_JSON
    return bench.job(*mode, *search_options(folder), folder / core)


def frames_of_eu_stack(output: Path) -> set[Frame]:
    """Only those with a name, since it ends some stacks with a word that is no address."""
    pattern = r"^TID (\d+):|^#\d+ +(0x\w+) +\S.*(?:\n +[^:\n]+:(\d+))?"
    frames: set[Frame] = set()
    thread = 0
    for tid, pc, line in re.findall(pattern, output.read_text(errors="replace"), re.MULTILINE):
        if tid:
            thread = int(tid)
        else:
            frames.add((thread, int(pc, 16), int(line or 0) or None))
    return frames


def our_frames(output: Path, many: bool) -> set[Frame]:
    """Has each frame also without its line, since knowing more than the peer is no fault."""
    text = output.read_text()
    return {
        (thread["tid"], int(frame["pc"], 16), line)
        for report in (text.splitlines() if many else [text])
        for thread in json.loads(report)["threads"]
        for frame in thread["frames"]
        for line in (frame["line"], None)
    }


def gain(peer: Timing, ours: Timing, target: float) -> str:
    ratio = peer.seconds / ours.seconds
    return f"{ratio:.1f}x of {target}x{MISSED if ratio < target else ''}"


def compare(bench: Bench, make: Callable[[], Path], targets: tuple[float, float]) -> list[str]:
    timer, folder = bench.timer, make()
    crash = folder / "crash"
    job = our_job(bench, folder, "crash")
    # Brings the files into memory, so that no peer waits for the disk.
    timer.empty_cache()
    timer.once(job)
    first = timer.repeated(peer_job(eu_stack(bench, folder), crash, "TID", LIMIT_SECONDS))
    if crash.is_dir():
        # Peers that run side by side mix their output, so a sample is read in turn.
        loop = ["find", crash, "-name", "*0", "-type", "f", "-exec", *eu_stack(bench, folder)]
        timer.once(Job([*loop, "{}", ";"]))
    expected = frames_of_eu_stack(timer.output)
    if not expected:
        raise Failure("eu-stack found no frames to compare with")
    # Only the faster peer counts, so gdb is stopped once it has clearly lost.
    limit = min(math.ceil(first.seconds) + 1, LIMIT_SECONDS)
    second = timer.repeated(peer_job(gdb(bench, folder), crash, "#1", limit))
    fastest = min(first, second, key=lambda timing: timing.seconds)

    def agreement() -> float:
        return len(expected & our_frames(timer.output, crash.is_dir())) / len(expected)

    cold = timer.cold(job, fewest=3)
    cold_agreement = agreement()
    warm = timer.warm(job, our_job(bench, folder, "earlier"), fewest=3)
    share = min(cold_agreement, agreement())
    return [
        *map(cost, (first, second, cold, warm)),
        *(gain(fastest, ours, target) for ours, target in zip((cold, warm), targets, strict=True)),
        f"{share:.0%}{MISSED if share < LEAST_AGREEMENT else ''}",
    ]


def standard(bench: Bench) -> Table:
    get = bench.workloads.get
    rows: dict[str, tuple[Callable[[], Path], tuple[float, float]]] = {
        "small": (lambda: get(workloads.server), (2.5, 10)),
        "python": (lambda: get(real_programs.python, 16), (4, 15)),
        "threads": (lambda: get(workloads.server, threads=2000), (20, 25)),
        "maps": (lambda: get(workloads.server, mappings=40_000), (3, 6)),
        "java": (lambda: get(real_programs.java), (3, 20)),
        "ceph": (lambda: get(real_programs.ceph), (3, 20)),
        "compressed": (lambda: get(workloads.compressed, 2000), (1.3, 1.3)),
        "batch": (lambda: get(workloads.batch, 100), (20, 20)),
    }
    measures = {name: partial(compare, bench, *row) for name, row in rows.items()}
    return Table("standard", ["Workload", *HEADINGS], {**measures})


def programs(bench: Bench) -> Table:
    get = bench.workloads.get
    rows: dict[str, Callable[[], Path]] = {
        "googletest, g++": lambda: get(real_programs.googletest, "g++"),
        "googletest, clang++": lambda: get(real_programs.googletest, "clang++"),
        "rust": lambda: get(real_programs.rust),
        "go": lambda: get(real_programs.go),
        "node": lambda: get(real_programs.node),
        "clang": lambda: get(real_programs.clang),
    }
    measures = {name: partial(compare, bench, make, (3, 10)) for name, make in rows.items()}
    return Table("programs", ["Program", *HEADINGS], {**measures})
