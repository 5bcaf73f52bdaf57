"""corewalk beside eu-stack and gdb, each asked for all frames, inlined calls and lines."""

import json
import math
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import real_programs, workloads
from .making import Failure, Word
from .table import ALL_AS_JSON, Bench, Table, cost, judged, search_options
from .timing import LIMIT_SECONDS, Job, Timing

HEADINGS = ["eu-stack", "gdb", "Cold", "Warm", "Cold gain", "Warm gain", "Same frames"]
LEAST_AGREEMENT = 0.97
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

# A thread, a pc and its line.
Frame = tuple[int, int, int | None]


@dataclass(frozen=True)
class Targets:
    cold_gain: float
    warm_gain: float
    is_leaner: bool = False  # than eu-stack
    cold_mib: float = math.inf
    warm_mib: float = math.inf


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
    """Leaves out what it finds beyond a Go thread's first frame: a stub, and a nameless word."""
    pattern = r"^TID (\d+):|^#\d+ +(0x\w+) +(?!runtime\.clone)\S.*(?:\n +[^:\n]+:(\d+))?"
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
    return judged(f"{ratio:.1f}x of {target}x", ratio >= target)


def compare(bench: Bench, make: Callable[[], Path], targets: Targets) -> list[str]:
    timer, folder = bench.timer, make()
    crash = folder / "crash"
    job = our_job(bench, folder, "crash")
    # Brings the files into memory, so that no peer waits for the disk.
    timer.empty_cache()
    timer.once(job)
    first = timer.repeated(peer_job(eu_stack(bench, folder), crash, "TID", LIMIT_SECONDS))
    if crash.is_dir():
        # Peers that run side by side mix their output, so a sample is read in turn.
        sample: list[Word] = ["find", crash, "-name", "crash-?"]
        timer.once(Job([*sample, "-exec", *eu_stack(bench, folder), "{}", ";"]))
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
    cold_mib = first.peak_mib if targets.is_leaner else targets.cold_mib
    return [
        cost(first),
        cost(second),
        judged(cost(cold), cold.peak_mib < cold_mib),
        judged(cost(warm), warm.peak_mib < targets.warm_mib),
        gain(fastest, cold, targets.cold_gain),
        gain(fastest, warm, targets.warm_gain),
        judged(f"{share:.0%}", share >= LEAST_AGREEMENT),
    ]


def standard(bench: Bench) -> Table:
    get = bench.workloads.get
    rows: dict[str, tuple[Callable[[], Path], Targets]] = {
        "small": (lambda: get(workloads.server), Targets(2.5, 10)),
        "python": (lambda: get(real_programs.python, 16), Targets(4, 15)),
        "threads": (lambda: get(workloads.server, threads=2000), Targets(20, 25, is_leaner=True)),
        "maps": (lambda: get(workloads.server, mappings=40_000), Targets(3, 6)),
        "java": (lambda: get(real_programs.java), Targets(3, 20, is_leaner=True)),
        "ceph": (lambda: get(real_programs.ceph), Targets(3, 20, is_leaner=True, warm_mib=200)),
        "compressed": (lambda: get(workloads.compressed, 2000), Targets(1.3, 1.3, cold_mib=100)),
        "batch": (lambda: get(workloads.batch, 100), Targets(20, 20)),
    }
    return Table(
        "standard",
        ["Workload", *HEADINGS],
        {name: partial(compare, bench, *row) for name, row in rows.items()},
    )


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
    return Table(
        "programs",
        ["Program", *HEADINGS],
        {name: partial(compare, bench, make, Targets(3, 10)) for name, make in rows.items()},
    )
