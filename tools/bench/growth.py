"""Each dimension at two sizes, to check that time and memory grow no faster than the job."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import real_programs, workloads
from .features import INLINED, stored
from .table import ALL_AS_JSON, Bench, Table, cost, judged
from .timing import Job

FACTOR = 10
# Leaves room for noise, for sorting, and for a job that outgrows the processor's caches.
MOST_GROWTH = 15


def grow(bench: Bench, size: int, make: Callable[[int], Job]) -> list[str]:
    usual, large = (bench.timer.settled(make(count)) for count in (size, size * FACTOR))
    ratios = large.seconds / usual.seconds, large.peak_mib / usual.peak_mib
    verdicts = [judged(f"{ratio:.1f}x", ratio <= MOST_GROWTH) for ratio in ratios]
    return [f"{size:,}", cost(usual), cost(large), *verdicts]


def growth(bench: Bench) -> Table:
    get = bench.workloads.get

    def report(folder: Path, evidence: str = INLINED) -> Job:
        return bench.job(*ALL_AS_JSON, folder / "crash", evidence=evidence)

    def text(folder: Path) -> Job:
        return bench.job("--max-frames", "0", folder / "crash", evidence=INLINED)

    def triage(count: int) -> Job:
        return bench.job("triage", get(workloads.batch, count) / "crash", evidence=INLINED)

    def regroup(count: int) -> Job:
        cores = get(workloads.batch, count) / "crash"
        reports = stored(bench, "triage", "--format", "ndjson", cores)
        return bench.job("triage", reports, evidence=INLINED)

    def search(count: int) -> Job:
        folder = get(workloads.moved, count)
        return bench.job("--search", folder / "renamed", folder / "crash", evidence=INLINED)

    rows: dict[str, tuple[int, Callable[[int], Job]]] = {
        "Threads": (1000, lambda n: report(get(workloads.server, threads=n))),
        "Threads, as text": (1000, lambda n: text(get(workloads.server, threads=n))),
        "Python threads": (100, lambda n: report(get(real_programs.python, n), "nest")),
        "Depth": (10_000, lambda n: report(get(workloads.server, depth=n))),
        "Depth, as text": (10_000, lambda n: text(get(workloads.server, depth=n))),
        "Mappings": (6000, lambda n: report(get(workloads.server, mappings=n))),
        "Modules on the stack": (200, lambda n: report(get(workloads.modules, n))),
        "MiB of heap": (200, lambda n: report(get(workloads.server, heap=n))),
        "MiB of heap, zstd": (200, lambda n: report(get(workloads.compressed, n))),
        "JIT procedures": (100_000, lambda n: report(get(workloads.jit, "libgcc", n), '"enter"')),
        "Files to search": (10_000, search),
        "Cores": (1000, triage),
        "Stored reports": (1000, regroup),
    }
    return Table(
        "growth",
        ["Dimension", "Size", "At that size", "At ten times", "Time grows", "Memory grows"],
        {name: partial(grow, bench, *row) for name, row in rows.items()},
    )
